"""Jeong, Kim and Lee's experiment: correcting a recogniser that knows nothing of the domain.

That recogniser is ours, under the general trigram of `transcription`. The requests are synthetic.
"""

import re
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.experiments import transcription
from benchmarks.experiments.noisy_channel import NoisyChannel
from benchmarks.harness import tasks, tickets
from stationvoice import Recognizer
from stationvoice.decoder.continuous import ContinuousDecoder
from stationvoice_tools.evaluation.calibration import scores_of
from stationvoice_tools.io.tables import read_table
from stationvoice_tools.lm.domain_file import read_domain
from stationvoice_tools.lm.edit_distance import edit_distance
from stationvoice_tools.lm.examples import sample_requests, written

_DOMAIN = Path(__file__).parents[3] / "models/ticketing.toml"


def hear(recognizer: Recognizer, data: Path, part: str, rounds: int) -> list[tuple[tickets.Ticket, str]]:
    """Each synthetic request, with the general recogniser's transcript of it."""
    model = recognizer.bundle.model
    network = transcription.network(model, transcription.general_grammar(data), spell_unknown=True)
    decoder, clips = ContinuousDecoder(network, transcription.GENERAL), tickets.spoken(data, part, "spliced", rounds)
    scored = (scores_of(recognizer, samples, rate) for _, samples, rate in clips)
    texts = (decoder.text(decoder.decode(scores).best[0].units) for scores in scored if scores is not None)
    tidied = (" ".join(text.replace("…", "").split()) for text in texts)
    return list(zip(tickets.tickets(part, rounds), tidied, strict=True))


def baseline(recognizer: Recognizer) -> NoisyChannel:
    """The noisy channel, trained on the same generated requests and recorded errors as the domain."""
    source, random = read_domain(_DOMAIN), np.random.default_rng(0)
    names = [entry.name for entry in recognizer.bundle.vocabulary.entries if re.fullmatch("[가-힣]+", entry.name)]
    requests = (
        written(
            [said._replace(text=random.choice(names)) if said.word_class == "<station>" else said for said in request]
        )
        for request in sample_requests(source, 6000)
    )
    assert source.errors
    rows = read_table(source.errors, {"said": (), "heard": ()}, ("said", "heard"))
    return NoisyChannel(requests, [(row.cells["said"], row.cells["heard"]) for row in rows])


def main() -> None:
    parser = tasks.parser(__doc__)
    parser.add_argument("--part", choices=("tune", "report"), default="report")
    parser.add_argument("--write-errors", metavar="FILE", type=Path, help="record the errors on the tuning requests")
    options = parser.parse_args()
    recognizer = Recognizer.load()
    if options.write_errors:
        rows = (f"{ticket.text}\t{text}\n" for ticket, text in hear(recognizer, options.data, "tune", rounds=3))
        options.write_errors.write_text("said\theard\n" + "".join(rows), "utf-8")
        return
    heard = hear(recognizer, options.data, options.part, rounds=2)
    names = sum(len(ticket.names) for ticket, _ in heard)

    def row(label: str, correct: Callable[[str], str]) -> list[str]:
        def bare(text: str) -> str:
            return text.replace(" ", "")

        made = [(ticket, bare(text), bare(correct(text))) for ticket, text in heard]
        errors = sum(edit_distance(bare(t.text), after) for t, _, after in made)
        syllables = errors / sum(len(bare(t.text)) for t, _ in heard)
        lost = sum(name not in after for t, _, after in made for name in t.names)
        kept = [name in after for t, before, after in made for name in t.names if name in before]
        changed = np.mean([bare(correct(t.text)) != bare(t.text) for t, _ in heard])
        return [
            label,
            f"{syllables:.1%}",
            f"{lost / names:.1%}",
            f"{len(kept) - sum(kept)} of {len(kept)}",
            f"{changed:.1%}",
        ]

    ways: dict[str, Callable[[str], str]] = {
        "none": str,
        "noisy channel": baseline(recognizer).correct,
        "semantic": lambda text: recognizer.requests.understander.corrector.recover(text).text,
    }
    header = ["Correction", "Syllable errors", "Station errors", "Right stations damaged", "Right texts changed"]
    tasks.print_table(header, (row(*way) for way in ways.items()))


if __name__ == "__main__":
    main()
