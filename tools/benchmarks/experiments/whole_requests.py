"""Whole requests from end to end, in wordings that the domain was not written for. The speech is synthetic."""

import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.experiments import transcription
from benchmarks.harness import command_line, tasks, tickets
from stationvoice import Recognizer, Result, Status
from stationvoice.bundle.format import SHIPPED, locate
from stationvoice_tools.corpus.audio import read_mono
from stationvoice_tools.evaluation.scoring import Rate


def with_domain(name: str) -> Recognizer:
    """A shipped bundle, able to take sentences. Only the default one ships with the ticketing domain."""
    if name == SHIPPED[0]:
        return Recognizer.load(name)
    with tempfile.TemporaryDirectory() as folder:
        stations, path = locate(name).with_name("korail.tsv"), Path(folder) / "bundle.svb"
        command_line.run("vocab", stations, "--bundle", name, "--domain", "ticketing", "-o", path)
        return Recognizer.load(path)


def outcomes(results: Sequence[Result], asked: Sequence[tickets.Ticket]) -> list[str]:
    """The shares of requests right, slots right, requests rightly accepted, and requests wrongly accepted."""
    right = np.array([result.slots == ticket.slots for result, ticket in zip(results, asked, strict=True)])
    accepted = np.array([result.status is Status.ACCEPTED for result in results])
    slots = [
        (result.slots or {}).get(s) == value
        for result, t in zip(results, asked, strict=True)
        for s, value in t.slots.items()
    ]
    return [
        tasks.percent(Rate.of(flags), interval=True) for flags in (right, slots, accepted & right, accepted & ~right)
    ]


def timed(recognizer: Recognizer, clips: Sequence[tasks.Clip], sentence: bool) -> tuple[list[Result], str]:
    """The results, and the CPU in ms for each second of audio."""
    started = time.process_time()
    results = [recognizer.recognize(samples, rate, sentence=sentence) for _, samples, rate in clips]
    return results, f"{1000 * (time.process_time() - started) / sum(len(s) / rate for _, s, rate in clips):.1f}"


def main() -> None:
    parser = tasks.parser(__doc__)
    parser.add_argument("--part", choices=("tune", "report"), default="report")
    options = parser.parse_args()
    data, asked = options.data, tickets.tickets(options.part)
    recognizers = {name: with_domain(name) for name in SHIPPED}
    voices = {voice: tickets.spoken(data, options.part, voice) for voice in ("spliced", "eSpeak")}
    default, rows = recognizers[SHIPPED[0]], []
    rows.append(["typed", *outcomes([default.understand(ticket.text) for ticket in asked], asked), "", ""])
    for name, recognizer in recognizers.items():
        timed(recognizer, voices["spliced"][:10], sentence=True)  # loads the kernels
        for_names = timed(recognizer, tasks.clips(data / "tasks/talk-words")[:400], sentence=False)[1]
        for voice, clips in voices.items():
            results, cpu = timed(recognizer, clips, sentence=True)
            rows.append([f"`{name}`, {voice}", *outcomes(results, asked), cpu, for_names])
    header = [
        "Every slot right",
        "Slots right",
        "Accepted, right",
        "Accepted, wrong",
        "CPU, ms for each second",
        "… for names",
    ]
    tasks.print_table([f"{len(asked)} requests", *header], rows)

    sentences = transcription.everyday(data)[options.part == "report" :: 2]
    talks = [u for own in tickets.talks(data, options.part).values() for u in own][::3]
    others = {
        "everyday sentences, typed": [default.understand(text) for text in sentences],
        "sentences of real talks, spoken": [
            default.recognize(read_mono(u.path, 16000, 15), 16000, sentence=True) for u in talks
        ],
    }
    tasks.print_table(
        ["Not a request", "Count", *Status],
        (
            [name, len(results), *(f"{np.mean([r.status is s for r in results]):.2%}" for s in Status)]
            for name, results in others.items()
        ),
    )


if __name__ == "__main__":
    main()
