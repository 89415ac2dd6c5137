"""`evaluate --live`."""

from collections.abc import Iterator
from pathlib import Path

import msgspec

from stationvoice.audio.channels import main_channel
from stationvoice.audio.convert import Resampler
from stationvoice.audio.sources import RATE
from stationvoice.cli.loading import announcing_compiles, load_recognizer
from stationvoice.endpoint.warm_up import warm_up_listening
from stationvoice.errors import StationVoiceError
from stationvoice.service.settings import Settings, SettingsFile
from stationvoice_bridge.cli.display import print_json
from stationvoice_tools.cli.clips import read_clips
from stationvoice_tools.corpus.audio import read_rooms, read_sounds
from stationvoice_tools.corpus.layouts import read_corpus
from stationvoice_tools.evaluation.conditions import Conditions
from stationvoice_tools.evaluation.scoring import AnswerKey
from stationvoice_tools.live.rooms import trimmed
from stationvoice_tools.live.scenes import Material, Word, compose, possible_kinds
from stationvoice_tools.live.trials import SceneSummary, run_scene, summarise_trials

_HEADINGS = ("first", "as file", "accepted", "wrong", "offered", "rejected", "early", "time-out", "partial", "result")


def evaluate_live(
    manifest: Path,
    bundle: str | None,
    as_json: bool,
    conditions: Conditions,
    scenes: str | None,
    count: int | None,
    bystanders: Path | None,
    answers: Path | None,
    settings: Path | None,
) -> int:
    """Print a row for each kind of scene. The exit status is 1 if any clip is unreadable."""
    service = SettingsFile(settings).read() if settings else Settings()
    recognizer = load_recognizer(bundle or service.bundle).with_thresholds(service.accept, service.confirm)
    unreadable: list[str] = []
    key = AnswerKey(recognizer.bundle.vocabulary.entries)
    material = read_material(manifest, key, conditions, bystanders, answers, unreadable)
    possible = possible_kinds(material)
    kinds = [kind.strip() for kind in scenes.split(",")] if scenes else possible
    if unknown := [kind for kind in kinds if kind not in possible]:
        raise StationVoiceError(f"there is no scene '{unknown[0]}' for these clips: choose from {', '.join(possible)}")
    with announcing_compiles():
        warm_up_listening()
    summaries, numbers = {}, range(count or len(material.names))
    if not as_json:
        print(f"{f'{len(numbers)} of each scene':19}" + "".join(f"{heading:>9}" for heading in _HEADINGS))
    for kind in kinds:
        trials = [run_scene(recognizer, compose(kind, material, number), service.endpointing) for number in numbers]
        summaries[kind] = summarise_trials(trials)
        if not as_json:
            print(f"{kind:19}" + "".join(f"{cell:>9}" for cell in _cells(summaries[kind])))
    if as_json:
        print_json({"scenes": msgspec.to_builtins(summaries), "unreadable": unreadable})
    return 1 if unreadable else 0


def read_material(
    manifest: Path,
    key: AnswerKey,
    conditions: Conditions,
    bystanders: Path | None,
    answers: Path | None,
    unreadable: list[str],
) -> Material:
    """Read all that scenes are made of. Clips that cannot be read are added to `unreadable`."""

    def words(path: Path | None, transcribed: bool = True) -> Iterator[Word]:
        utterances = read_corpus(path, transcribed) if path else []
        for utterance, channels, rate in read_clips(utterances, Conditions(), unreadable):
            samples = Resampler(rate, RATE).push(main_channel(channels), last=True)
            if len(samples) >= RATE // 10 and 0 < abs(samples).max() < 1e6:
                yield Word(trimmed(samples), utterance.text, utterance.speaker, key.codes(utterance.text))

    clips, replies = list(words(manifest)), list(words(answers))
    names = [word for word in clips if word.codes]
    if all(word.codes & names[0].codes for word in names):
        raise StationVoiceError(f"--live needs clips of two or more of this bundle's names, and {manifest} has fewer")
    return Material(
        names,
        read_rooms(conditions.rooms, RATE),
        read_sounds(conditions.noise, RATE),
        conditions.snr,
        [*(word for word in clips if not word.codes), *words(bystanders, transcribed=False)],
        [word for word in replies if "YES" in word.codes],
        [word for word in replies if "NO" in word.codes],
    )


def _cells(summary: SceneSummary) -> list[str]:
    *rates, partial_ms, result_ms = msgspec.structs.astuple(summary)
    shares = ["" if rate.rate is None else f"{rate.rate:.1%}" for rate in rates]
    return shares + ["" if ms is None else f"{ms} ms" for ms in (partial_ms, result_ms)]
