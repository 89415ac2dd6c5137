"""Real clips in continuous noise, through endpointing, beside the same noisy clips as files. Faster than real time."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.harness import tasks
from stationvoice.audio.noise_tracker import NoiseTracker
from stationvoice.audio.sources import BLOCK_SECONDS, Block
from stationvoice.bundle.format import BUNDLE, locate
from stationvoice.endpoint.endpointer import Endpointer, EndpointSettings
from stationvoice.recognizer import Recognizer
from stationvoice.result import Result
from stationvoice_tools.corpus import audio
from stationvoice_tools.corpus.audio import faded

RATE = 16000
_HISTORY, _WAIT, _AFTER = 4 * RATE, RATE, 3 * RATE
_FILE_MARGIN = RATE * 3 // 10


def listen(recognizer: Recognizer, scene: np.ndarray, guard: float = 0.15) -> tuple[Endpointer, int]:
    """The request comes `_HISTORY` samples into the scene. Gives the turn, and the sample at which it ended."""
    noise_tracker, size = NoiseTracker(RATE), round(BLOCK_SECONDS * RATE)
    noise_tracker.add(scene[:_HISTORY])
    endpointer = Endpointer(recognizer, noise_tracker, EndpointSettings(), guard, timeout=2.0)
    for at in range(_HISTORY, len(scene), size):
        endpointer.push(Block(scene[at : at + size], RATE, False))
        if endpointer.over:
            break
    return endpointer, at + size


def scene(word: np.ndarray, start: int, noise: np.ndarray, snr: float, random: np.random.Generator) -> np.ndarray:
    """The SNR holds over the word itself."""
    stretch = audio.excerpt(noise, start + len(word) + _AFTER, random)
    gain = np.sqrt(audio.speech_power(word, RATE) / np.square(stretch[start : start + len(word)]).mean()) / 10 ** (
        snr / 20
    )
    return np.pad(word, (start, _AFTER)) + np.float32(gain) * stretch


def is_right(result: Result | None, text: str) -> bool:
    return bool(result and result.candidates and result.candidates[0].name == text)


def rows(recognizer: Recognizer, task: Path, noises: list[np.ndarray], step: int) -> Iterator[list[str]]:
    words = [(text, faded(s, rate)) for text, s, rate in tasks.in_vocabulary(task)[::step]]
    for snr in (20, 10):
        random, counts, waits = np.random.default_rng(0), np.zeros(5), 0
        delays = []
        for number, (text, word) in enumerate(words):
            start, noise = _HISTORY + _WAIT, noises[number % len(noises)]
            audio, end = scene(word, start, noise, snr, random), start + len(word)
            endpointer, ended = listen(recognizer, audio)
            files = (recognizer.recognize(audio[start - margin : end + margin], RATE) for margin in (0, _FILE_MARGIN))
            prompt = listen(recognizer, scene(word, _HISTORY - len(word) + RATE // 5, noise, snr, random))[0].result
            counts += [
                *(is_right(r, text) for r in (*files, endpointer.result, prompt)),
                bool(prompt and not is_right(prompt, text)),
            ]
            waits += endpointer.waited_for_more
            if endpointer.result and not endpointer.waited_for_more:
                delays.append(1000 * (ended - end) / RATE)
        shares = (f"{count / len(words):.1%}" for count in counts)
        yield [
            f"{task.name}, {snr} dB",
            *shares,
            f"{np.percentile(delays, 95):.0f} ms",
            f"{waits / len(words):.1%}",
        ]


def main() -> None:
    parser = tasks.parser(__doc__)
    parser.add_argument("--bundle")
    parser.add_argument("--tune", action="store_true", help="the tuning tasks, in training noise and babble")
    parser.add_argument("--step", type=int, default=1, help="take only every so many clips")
    options = parser.parse_args()
    model, noises = BUNDLE.read(locate(options.bundle)).model, audio.read_sounds(options.data / "noise/test", RATE)
    if options.tune:
        random, steady = np.random.default_rng(0), sorted((options.data / "noise/train").glob("[rh][ae][il]*"))[::4]
        voices = [audio.read_mono(path, RATE, 20) for path in (options.data / "speech/emotiontts").glob("*/*0.opus")]
        babble = np.sum(
            [audio.excerpt(v / v.std(), 20 * RATE, random) for v in random.permutation(np.array(voices, object))[:8]],
            axis=0,
        )
        noises = [babble] * 3 + [audio.read_sounds(path, RATE)[0] for path in steady]
    folders = [options.data / "tasks" / name for name in (tasks.TUNING if options.tune else tasks.REPORTING[:2])]
    header = [
        "Task",
        "File, cut tight",
        "File, with margins",
        "Stream",
        "Prompt's name",
        "Ended by noise",
        "Pause, p95",
        "Waited for more",
    ]
    tasks.print_table(
        header,
        (row for t in folders for row in rows(tasks.recognizer(model, tasks.stations(t)), t, noises, options.step)),
    )


if __name__ == "__main__":
    main()
