"""`adapt` on a stand-in site: real words through one test room, a cheap microphone's filter, and one test noise.

The tuning tasks' speakers give the adaptation data, and the reporting tasks' speakers test the result.
"""

import tempfile
import time
from pathlib import Path

import numpy as np
import scipy.signal
import soundfile

from benchmarks.harness import tasks
from stationvoice.bundle.format import BUNDLE, SHIPPED, locate
from stationvoice_tools.corpus import audio
from stationvoice_tools.corpus.audio import faded
from stationvoice_tools.corpus.manifest import Corpus, read_manifest
from stationvoice_tools.evaluation.scoring import run_clips, summarise
from stationvoice_tools.io.tables import write_table
from stationvoice_tools.site.adapt import adapted

_RATE, _BAND_HZ, _SNR_DB = 16000, (300, 5000), 15.0


class Site:
    """A simulated room, noise and microphone."""

    def __init__(self, data: Path, part: str) -> None:
        room = audio.read_rooms(data / "rooms" / part, _RATE)[0]
        self._noise = audio.read_sounds(data / "noise" / part, _RATE)[0]
        self._room, self._random = room / np.linalg.norm(room), np.random.default_rng(0)
        self._filter = scipy.signal.butter(2, _BAND_HZ, "band", fs=_RATE, output="sos")

    def hear(self, samples: np.ndarray) -> np.ndarray:
        """A clean clip as it would be recorded at the site."""
        wet = audio.convolve(np.pad(faded(samples, _RATE), (_RATE // 10, _RATE // 4)), self._room)
        noise = audio.excerpt(self._noise, len(wet), self._random)
        heard = scipy.signal.sosfilt(self._filter, audio.add_noise(wet, noise, audio.speech_power(wet, _RATE), _SNR_DB))
        return (0.5 * heard / np.abs(heard).max()).astype(np.float32)


def main() -> None:
    parser = tasks.parser(__doc__)
    parser.add_argument("--bundles", nargs="+", default=SHIPPED)
    parser.add_argument("--tune", action="store_true", help="a training room and noise, and only the held-out figures")
    options = parser.parse_args()
    site, scratch = Site(options.data, "train" if options.tune else "test"), tempfile.TemporaryDirectory()
    folder = Path(scratch.name)
    rows, seconds = list[tuple[str, str, str]](), 0.0
    for task in (options.data / "tasks" / name for name in tasks.TUNING):
        for utterance, (text, samples, _) in zip(read_manifest(task / "test.tsv"), tasks.clips(task), strict=True):
            rows.append((f"{len(rows)}.flac", utterance.speaker, text))
            soundfile.write(folder / rows[-1][0], site.hear(samples), _RATE)
            seconds += len(samples) / _RATE
    write_table(folder / "site.tsv", ("path", "speaker", "text"), rows)
    print(f"{len(rows)} words, {seconds / 60:.1f} minutes of speech")
    reporting = [] if options.tune else [options.data / "tasks" / name for name in tasks.REPORTING[:2]]
    passengers = [[(text, site.hear(samples), _RATE) for text, samples, _ in tasks.clips(task)] for task in reporting]

    def row(name: str) -> list[str]:
        old, started = BUNDLE.read(locate(name)), time.process_time()
        done = adapted(old, Corpus("site"), read_manifest(folder / "site.tsv"), folder)
        cells = [
            f"`{name}`",
            f"{time.process_time() - started:.0f} s",
            f"{done.before.accuracy.rate:.1%} → {done.after.accuracy.rate:.1%}",
        ]
        errors, wrong, total = np.zeros(2), np.zeros(2), 0
        for task, clips in zip(reporting, passengers, strict=True):
            pair = [
                summarise(run_clips(tasks.recognizer(b.model, tasks.stations(task)), clips)) for b in (old, done.bundle)
            ]
            cells.append(" → ".join(tasks.percent(summary.accuracy) for summary in pair))
            errors += [summary.accuracy.total - summary.accuracy.count for summary in pair]
            wrong += [summary.accepted_wrong.count + summary.impostors_accepted.count for summary in pair]
            total += len(clips)
        if reporting:
            cells += [f"{1 - errors[1] / errors[0]:.0%}", " → ".join(f"{count / total:.1%}" for count in wrong)]
        return cells

    with scratch:
        header = [
            "Bundle",
            "CPU",
            "Its own held-out speakers",
            *tasks.REPORTING[:2],
            "Errors removed",
            "Wrongly accepted",
        ]
        tasks.print_table(header, map(row, options.bundles))


if __name__ == "__main__":
    main()
