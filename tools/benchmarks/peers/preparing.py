"""The files that PocketSphinx and Whisper need for a list of names. Making them is not timed."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
lazy import ctranslate2
lazy import tokenizers
lazy import transformers

from stationvoice_tools.g2p.phones import phones_of
from stationvoice_tools.stations.names import main_name, pronounce

# The nearest English phones; where two are near, the one that did better on the tuning tasks. A key that begins
# with ^ is for the start of a name, where lax stops are voiceless.
_ENGLISH_PHONES = {
    "g": "G", "gg": "K", "k": "K", "d": "D", "dd": "T", "t": "T", "b": "B", "bb": "P", "p": "P",
    "z": "JH", "zz": "JH", "c": "CH", "s": "Z", "ss": "S", "h": "HH", "n": "N", "m": "M", "r": "D",
    "^g": "K", "^d": "T", "^b": "P", "^z": "CH",
    "a": "AA", "v": "OW", "o": "OW", "u": "UW", "y": "IH", "i": "IY", "e": "EH", "j": "Y", "w": "W",
    "gq": "K", "dq": "T", "bq": "P", "nq": "N", "mq": "M", "nx": "NG", "l": "L",
}  # fmt: skip
_WHISPER_PROMPT = ("<|startoftranscript|>", "<|ko|>", "<|transcribe|>", "<|notimestamps|>")
_WHISPER_ENDINGS = ("<|endoftext|>", ".", "?", "!", ",")


def write_sphinx_dictionary(path: Path, names: Sequence[str]) -> Path:
    """Write every pronunciation that the rules give, in English phones. A name's word is its index."""
    lines = []
    for number, name in enumerate(names):
        ways = dict.fromkeys(_in_english(phones_of(spoken)) for spoken in pronounce(name))
        lines += [f"{number}{f'({nth})' if nth > 1 else ''} {way}\n" for nth, way in enumerate(ways, 1)]
    path.write_text("".join(lines))
    return path


def _in_english(phones: Sequence[str]) -> str:
    """A phone that is not in the table is two that are, such as a glide and a vowel."""
    parts = [part for phone in phones for part in ([phone] if phone in _ENGLISH_PHONES else phone)]
    if f"^{parts[0]}" in _ENGLISH_PHONES:
        parts[0] = f"^{parts[0]}"
    return " ".join(_ENGLISH_PHONES[part] for part in parts)


def convert_whisper(source: str, folder: Path) -> Path:
    """Convert a model, given as a Hugging Face name or a folder, to CTranslate2's int8 format."""
    transformers.logging.disable_progress_bar()
    converter = ctranslate2.converters.TransformersConverter(source, copy_files=["tokenizer.json"])
    converter.convert(str(folder), quantization="int8")
    np.save(folder / "mel_filters.npy", transformers.WhisperFeatureExtractor.from_pretrained(source).mel_filters)
    return folder


def write_whisper_spellings(path: Path, names: Sequence[str], model: Path) -> Path:
    """Write the prompt, the endings, and each name's tokens with and without a leading space."""
    tokenizer = tokenizers.Tokenizer.from_file(str(model / "tokenizer.json"))
    prompt, endings = ([*map(tokenizer.token_to_id, tokens)] for tokens in (_WHISPER_PROMPT, _WHISPER_ENDINGS))
    ways = [
        (name, tokenizer.encode(space + main_name(name), add_special_tokens=False).ids)
        for name in names
        for space in ("", " ")
    ]
    path.write_text(json.dumps([prompt, endings, ways]), "utf-8")
    return path
