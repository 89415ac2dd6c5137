"""The `record` subcommand: a dialogue in the terminal that prompts one speaker."""

import contextlib
import re
from pathlib import Path

import filelock
from msgspec.structs import replace

from stationvoice import Reason, Recognizer
from stationvoice.audio.capture import channels_needed
from stationvoice.audio.microphone import Microphone
from stationvoice.audio.sources import FilePlayer, Source
from stationvoice.cli.loading import load_recognizer
from stationvoice.errors import StationVoiceError
from stationvoice_tools.g2p.normalisation import normalise
from stationvoice_tools.g2p.phones import phones_of
from stationvoice_tools.graph.lexicon import build_vocabulary
from stationvoice_tools.io.tables import Selection
from stationvoice_tools.site.prompts import Prompts
from stationvoice_tools.site.record import RecordingSession
from stationvoice_tools.stations.station_list import read_stations


def record(
    stations: Path,
    output: Path,
    speaker: str,
    count: int,
    bundle: str | None,
    device: str | None,
    channel: int | None,
    audio: list[Path] | None,
    columns: list[tuple[str, str]],
    where: list[tuple[str, str]],
    sheet: str | None,
) -> None:
    """Prompt `speaker` until they have `count` recordings in `output`. A second run resumes."""
    if not re.fullmatch(r"\w[\w-]{0,39}", speaker := normalise(speaker)):
        raise StationVoiceError("--speaker must be one word of letters and digits, up to 40")
    old = load_recognizer(bundle).bundle
    if old.model.provenance.language != "korean":
        raise StationVoiceError("record needs a Korean bundle")
    listed, _ = read_stations(stations, commands=True, derive_codes=True, selection=Selection(columns, where, sheet))
    recognizer = Recognizer(replace(old, vocabulary=build_vocabulary(old.model.tying, listed, None), language=None))
    forms = (station.korean_forms[0][0] for station in listed)
    prompts = Prompts({written: phones_of(spoken) for written, spoken in forms})
    (output / speaker).mkdir(parents=True, exist_ok=True)
    try:
        with filelock.FileLock(output / ".lock", blocking=False):
            channels = channels_needed(channel, None)
            source: Source = FilePlayer(audio, channels) if audio else Microphone(device, channels)
            with contextlib.closing(source):
                _prompt_for_names(RecordingSession(recognizer, source, output, speaker, channel), prompts, count)
    except filelock.Timeout:
        raise StationVoiceError(f"someone else is recording into {output}") from None


def _prompt_for_names(session: RecordingSession, prompts: Prompts, count: int) -> None:
    print("Press Enter, then say the name once, as you would to a ticket machine.")
    print("Before Enter, type r to record the last name again, s to skip this one, or q to stop.")
    skipped: list[str] = []
    while len(own := session.own) < count:
        name = prompts.next(own, session.others, skipped)
        if name is None or (answer := _ask(f"[{len(own) + 1}/{count}] {name}")) == "q":
            break
        if answer == "s":
            skipped.append(name)
        elif answer == "r" and own:
            print(f"again: {own[-1]}")
            _record_name(session, own[-1])
        elif not answer:
            _record_name(session, name)
    print(f"{session.manifest}: {len(own)} takes by {session.speaker}, {len(own) + len(session.others)} in all")


def _record_name(session: RecordingSession, name: str) -> None:
    recording = session.listen()
    if recording is None or recording.result.reason in (Reason.TOO_LONG, Reason.TOO_EARLY, Reason.LOST_AUDIO):
        print(f"  not kept: {recording.result.reason if recording else 'nothing was heard'}")
        return
    problem = session.problem_with(recording, name)
    if problem and _ask(f"  {problem}. Type k to keep it, or just Enter to drop it") != "k":
        return
    session.save(recording, name)
    print("  kept")


def _ask(prompt: str) -> str:
    """Read an answer. The same keys on a Korean layout count too, and the end of the input means `q`."""
    try:
        return input(f"{prompt} > ").strip().lower().translate(str.maketrans("ㄱㄴㅂㅏ", "rsqk"))
    except EOFError:
        return "q"
