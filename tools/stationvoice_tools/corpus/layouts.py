"""Readers for public corpus layouts: Kaldi data folders, LibriSpeech and Zeroth, Common Voice, and KsponSpeech."""

import dataclasses
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from stationvoice.errors import StationVoiceError
from stationvoice_tools.corpus.manifest import Utterance, read_manifest, seconds
from stationvoice_tools.g2p.normalisation import normalise
from stationvoice_tools.io.tables import read_text

# Commands of a wav.scp that only decode one file. None is ever run: that file is read directly.
_DECODING = re.compile(r"(?:\S*/)?(?:cat|flac(?: -[cds]+| --decode| --stdout| --silent)+|sph2pipe -f wav(?: -p)?|sox)")
_CONVERTING = re.compile(r"(?: ?-[trb] \w+| ?-e [\w-]+)*(?: ?-)?")
_KALDI_MARKS = re.compile(r"<(?:noise|sil|spn)>|\[(?:noise|laughter|vocalized-noise)\]|!sil", re.I)


def read_corpus(path: Path, transcribed: bool = True) -> list[Utterance]:
    """The utterances of a manifest or a corpus, whose layout is detected from its files."""
    if not path.is_dir():
        found = list(_kspon_script(path)) if path.suffix == ".trn" else _table(path, transcribed)
    elif (path / "wav.scp").exists():
        found = list(_kaldi(path))
    elif (path / "clips").is_dir():
        found = _table(path / "train.tsv", transcribed)
    elif (path / "manifest.tsv").exists():
        found = read_manifest(path / "manifest.tsv", transcribed)
    else:
        found = list(_librispeech(path)) or list(_kspon_files(path))
    if not found:
        raise StationVoiceError(f"{path} holds no corpus: no manifest.tsv, wav.scp, clips/, *.trans.txt or *.pcm")
    return found


def _table(path: Path, transcribed: bool) -> list[Utterance]:
    """Read a manifest. Common Voice's tables are manifests whose audio is in clips/."""
    found = read_manifest(path, transcribed)
    if (path.parent / "clips").is_dir() and not found[0].path.exists():
        return [dataclasses.replace(u, path=u.path.parent / "clips" / u.path.name) for u in found]
    return found


def _keyed(path: Path) -> Iterator[tuple[str, str, str]]:
    """Yield each line's first word, the rest of it, and its file and row for messages."""
    for number, line in enumerate(read_text(path).splitlines(), start=1):
        if words := line.split(maxsplit=1):
            yield words[0], "".join(words[1:]).strip(), f"{path}, row {number}"


def _kaldi(folder: Path) -> Iterator[Utterance]:
    recordings = {key: _kaldi_audio(value, folder, source) for key, value, source in _keyed(folder / "wav.scp")}
    speakers, segments = (
        {key: value for key, value, _ in _keyed(folder / name)} if (folder / name).exists() else {}
        for name in ("utt2spk", "segments")
    )
    for key, text, source in _keyed(folder / "text"):
        recording, *times = segments.get(key, key).split() or [""]
        if recording not in recordings or len(times) != (2 if segments else 0):
            raise StationVoiceError(f"{source}: {key} has no {'good segment' if segments else 'line in wav.scp'}")
        start, end = (seconds(time, source) if time != "-1" else None for time in times or ("0", "-1"))
        fault = "a word is marked unknown" if "<unk>" in text.casefold() else ""
        text = normalise(_KALDI_MARKS.sub(" ", text))
        yield Utterance(recordings[recording], speakers.get(key, ""), text, start or 0.0, end, source, fault)


def _kaldi_audio(entry: str, folder: Path, source: str) -> Path:
    if entry.endswith("|"):
        command = _DECODING.match(entry)
        try:
            file, *rest = shlex.split(entry[command.end() : -1]) if command else []
        except ValueError:
            file, rest = "-", []
        if file.startswith("-") or not _CONVERTING.fullmatch(" ".join(rest)):
            raise StationVoiceError(f"{source}: commands are not run, and this one does more than decode one file")
        entry = file
    # Kaldi's paths start where its scripts were run, which is some way above the data folder.
    return next((top / entry for top in (folder, *folder.resolve().parents) if (top / entry).exists()), folder / entry)


def _librispeech(folder: Path) -> Iterator[Utterance]:
    """An utterance's name starts with its speaker: 19-198-0001 in LibriSpeech, and 104_003_0019 in Zeroth."""
    for script in sorted(folder.rglob("[!.]*.trans.txt")):
        for key, text, source in _keyed(script):
            yield Utterance(script.parent / f"{key}.flac", re.split("[-_]", key)[0], normalise(text), 0.0, None, source)


def _kspon_files(folder: Path) -> Iterator[Utterance]:
    for audio in sorted(folder.rglob("[!.]*.pcm")):
        script = audio.with_suffix(".txt")
        utterance = _kspon(audio, read_text(script) if script.exists() else "", str(script))
        yield utterance if script.exists() else dataclasses.replace(utterance, fault="there is no such transcript")


def _kspon_script(path: Path) -> Iterator[Utterance]:
    """Lines of `path :: text`. The audio is beside the script, or beside its folder."""
    for name, text, source in _keyed(path):
        places = path.parent / name, path.resolve().parent.parent / name
        yield _kspon(places[not places[0].exists()], text.removeprefix("::"), source)


def _kspon(audio: Path, text: str, source: str) -> Utterance:
    """Strip KsponSpeech's markup.

    It writes (spelling)/(as said); b/ l/ n/ o/ for noises; u/ for a lost word; / + * after fillers and broken words.
    """
    fault = "a word is marked unintelligible" if re.search(r"\bu/", text) else ""
    text = re.sub(r"\([^()]*\)/?\(([^()]*)\)", r"\1", text)
    text = re.sub(r"(?<![A-Za-z])[blnou]/|[/+*]", "", text)
    return Utterance(audio, "", normalise(text), 0.0, None, source, fault)
