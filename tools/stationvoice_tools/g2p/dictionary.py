"""Pronouncing dictionaries, for languages other than Korean."""

import itertools
import re
from pathlib import Path

from stationvoice.errors import StationVoiceError
from stationvoice_tools.g2p.normalisation import PronunciationError, normalise
from stationvoice_tools.g2p.phones import Phones
from stationvoice_tools.g2p.rules import MAX_VARIANTS
from stationvoice_tools.io.tables import read_text

type Lexicon = dict[str, list[Phones]]  # the pronunciations of each case-folded word


def read_lexicon(path: Path) -> Lexicon:
    """Read a pronouncing dictionary in the format of `parse_lexicon`."""
    return parse_lexicon(read_text(path), path)


def parse_lexicon(text: str, path: Path) -> Lexicon:
    """Parse lines of a word and its phones. `path` is only for error messages.

    A variant repeats the word, or numbers it as CMUdict does: `A(2) EY`.
    """
    lexicon: Lexicon = {}
    for number, line in enumerate(text.splitlines(), start=1):
        if not line.strip() or line.lstrip().startswith(("#", ";;;")):
            continue
        word, *phones = line.split(" #")[0].split()
        if not phones:
            raise StationVoiceError(f"{path}, line {number}: '{word}' has no phones")
        variants = lexicon.setdefault(normalise(re.sub(r"\(\d+\)$", "", word)).casefold(), [])
        if tuple(phones) not in variants:
            variants.append(tuple(phones))
    if not lexicon:
        raise StationVoiceError(f"{path} has no words")
    return lexicon


def look_up(text: str, lexicon: Lexicon) -> list[list[Phones]]:
    """The pronunciations of each word of `text`. Raises `PronunciationError` for an unknown word."""
    words = []
    for token in normalise(text).casefold().split():
        word = token if token in lexicon else token.strip(".,!?;:\"'")
        if word in lexicon:
            words.append(lexicon[word])
        elif word:
            raise PronunciationError(f"'{word}' is not in the lexicon")
    if not words:
        raise PronunciationError(f"'{text}' has nothing to pronounce")
    return words


def pronounce_phrase(text: str, lexicon: Lexicon) -> list[Phones]:
    """Up to `MAX_VARIANTS` pronunciations of the whole of `text`."""
    combinations = itertools.islice(itertools.product(*look_up(text, lexicon)), MAX_VARIANTS)
    return [tuple(itertools.chain(*combination)) for combination in combinations]
