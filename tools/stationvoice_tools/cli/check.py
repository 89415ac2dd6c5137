"""The `check` subcommand, which finds a corpus's problems before the hours of training."""

import collections
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np

from stationvoice.errors import StationVoiceError
from stationvoice_tools.align.transcribed import transcribe
from stationvoice_tools.corpus.audio import is_clipped, read_recording
from stationvoice_tools.corpus.layouts import read_corpus
from stationvoice_tools.corpus.manifest import Corpus, Utterance
from stationvoice_tools.corpus.recordings import MAX_SECONDS, check_audio
from stationvoice_tools.g2p.dictionary import Lexicon, read_lexicon
from stationvoice_tools.io.tables import write_table
from stationvoice_tools.training.recipe import Recipe, read_recipe

_SHOWN = 5  # of each kind
_HEADER = ("problem", "where", "detail")
_IN_FLIGHT = 256  # utterances


class Finding(NamedTuple):
    """One problem, and the row where it is."""

    kind: str
    source: str
    detail: str


def check(corpus: Path, tests: list[Path], data: Path | None, output: Path | None) -> int:
    """Print the problems of a corpus or of a recipe's corpora, and list them in `output`. Returns the exit status."""
    recipe = read_recipe(corpus, data) if corpus.suffix == ".toml" else Recipe((Corpus(str(corpus)),))
    if output and output.exists() and not output.read_bytes().startswith("\t".join(_HEADER).encode()):
        raise StationVoiceError(f"{output} would be overwritten, and is not a list of problems: choose another name")
    lexicon = read_lexicon(Path(recipe.lexicon)) if recipe.lexicon else None
    training = [utterance for part in recipe.corpus for utterance in read_corpus(Path(part.manifest))]
    testing = [utterance for path in tests for utterance in read_corpus(path)]
    findings, seconds = list(_overlaps(training, testing)), 0.0
    with ThreadPoolExecutor(os.process_cpu_count()) as pool:
        for length, found in pool.map(lambda u: _examine(u, recipe, lexicon), training, buffersize=_IN_FLIGHT):
            seconds += length
            findings += found
    speakers = len({utterance.speaker for utterance in training} - {""}) or "unnamed"
    print(f"{len(training):,} utterances, {seconds / 3600:.2f} hours, {speakers} speakers")
    for kind, count in collections.Counter(finding.kind for finding in findings).items():
        print(f"{kind}: {count:,}")
        for _, source, detail in [finding for finding in findings if finding.kind == kind][:_SHOWN]:
            print(f"  {source}: {detail}")
    if output:
        write_table(output, _HEADER, findings)
    print(f"{len(findings):,} problems" + (f", listed in {output}" if output else "") if findings else "no problems")
    return 1 if findings else 0


def _overlaps(training: list[Utterance], testing: list[Utterance]) -> Iterator[Finding]:
    speakers, files = {u.speaker for u in training} - {""}, {u.path.resolve() for u in training} if testing else set()
    for speaker, utterance in {u.speaker: u for u in reversed(testing) if u.speaker in speakers}.items():
        yield Finding("speakers shared with the test", utterance.source, f"{speaker} is in the training data too")
    for utterance in testing:
        if utterance.path.resolve() in files:
            yield Finding("recordings shared with the test", utterance.source, str(utterance.path))


def _examine(utterance: Utterance, recipe: Recipe, lexicon: Lexicon | None) -> tuple[float, list[Finding]]:
    """An utterance's length in seconds, and its problems."""
    found, seconds = [], 0.0
    try:
        transcribe(utterance, lexicon)
    except StationVoiceError as error:
        found.append(("text that cannot be read out", str(error)))
    try:
        channels, rate = read_recording(utterance.path, MAX_SECONDS + 1, utterance.start, utterance.end)
        check_audio(np.abs(channels).max(axis=1), rate)
        seconds = len(channels) / rate
        if rate < recipe.features.rate:
            found.append(("wrong rates", f"{rate} Hz, and the model is to hear {recipe.features.rate} Hz"))
        if is_clipped(channels):
            found.append(("clipping", str(utterance.path)))
    except StationVoiceError as error:
        found.append(("audio that cannot be used" if utterance.path.exists() else "missing files", str(error)))
    return seconds, [Finding(kind, utterance.source, detail) for kind, detail in found]
