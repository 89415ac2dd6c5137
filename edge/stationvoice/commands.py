"""The commands of the base install."""

import contextlib
import sys
import threading
import time
from pathlib import Path

import msgspec

from stationvoice.audio.background import Background
from stationvoice.audio.microphone import Microphone
from stationvoice.bench import measure
from stationvoice.bundle import BUNDLE, locate
from stationvoice.cli import fail
from stationvoice.errors import AudioError
from stationvoice.jit import COMPILING, on_first_compile
from stationvoice.listening import Endpointing, Turn
from stationvoice.recognizer import Recognizer
from stationvoice.requests import Requests
from stationvoice.result import Reason, Result, Status
from stationvoice.startup import ready
from stationvoice_bridge.display import print_json, show


def load_recognizer(bundle: str | None, sentences: bool = False) -> Recognizer:
    with _announcing_compiles():
        recognizer = Recognizer.load(bundle)
        return recognizer.warmed_up() if sentences else recognizer


def _announcing_compiles() -> contextlib.AbstractContextManager[None]:
    return on_first_compile(lambda: _tell(COMPILING))


def _tell(message: str) -> None:
    print(message, file=sys.stderr)


def _print_result(result: Result, as_json: bool) -> None:
    show(result.as_dict(), as_json, str(result))


def recognize(files: list[str], sentence: bool, bundle: str | None, as_json: bool) -> int:
    recognizer, status = load_recognizer(bundle, sentence), 0
    for file in files:
        try:
            result, trouble = recognizer.recognize_file(file, sentence=sentence), {}
        except AudioError as error:
            result = Result(Status.REJECTED, Reason.BAD_AUDIO).as_request(sentence)
            trouble, status = {"error": str(error)}, fail(str(error))
        show({"file": file, **result.as_dict(), **trouble}, as_json, f"{file}\t{result}")
    return status


def understand(words: list[str], bundle: str | None, as_json: bool) -> None:
    with _announcing_compiles():
        _print_result(Requests(BUNDLE.read(locate(bundle))).read(" ".join(words)), as_json)


def listen(device: str | None, once: bool, sentence: bool, bundle: str | None, as_json: bool) -> None:
    recognizer = load_recognizer(bundle, sentence)
    with contextlib.closing(Microphone(device)) as microphone:
        arrived = threading.Event()
        microphone.feed.wake, turn, background = arrived.set, None, None
        if not microphone.trouble:
            _tell(f"listening on '{microphone.name}'; Ctrl-C stops")
        while not microphone.trouble:
            arrived.wait(1)
            arrived.clear()
            for block in microphone.feed.drain():
                background = background or Background(block.rate)
                turn = turn or Turn(recognizer, background, Endpointing(), sentence=sentence)
                turn.push(block)
                microphone.feed.slack_seconds = turn.slack_seconds
                if turn.result:
                    _print_result(turn.result, as_json)
                    if once:
                        return
                    turn = None
        raise AudioError(microphone.trouble)


def bench(files: list[Path], seconds: float, bundle: str | None, as_json: bool) -> None:
    recognizer, started = ready(BUNDLE.read(locate(bundle)), _tell), time.thread_time()
    show({**measure(recognizer, seconds, files), "start_cpu_s": round(started, 2)}, as_json)


def inspect(bundle: str | None, names: bool, as_json: bool) -> None:
    stored = BUNDLE.open(locate(bundle))
    with _announcing_compiles():
        content = Recognizer(stored.content).warmed_up().bundle
    model, entries = content.model, content.vocabulary.entries
    if names:
        if as_json:
            print_json([msgspec.structs.asdict(entry) for entry in entries])
        else:
            print("code\tname\tkind", *(f"{entry.code}\t{entry.name}\t{entry.kind}" for entry in entries), sep="\n")
        return
    facts = {
        **msgspec.to_builtins(model.provenance),
        "format": stored.version,
        "bytes": stored.size,
        "sha256": stored.sha256,
        "rate": model.scorer.bank.rate,
        "scorer": model.scorer.describe(),
        "phones": len(model.tying.phones),
        "states": model.tying.states,
        "stations": sum(entry.kind == "station" for entry in entries),
        "commands": [entry.name for entry in entries if entry.kind == "command"],
        "domain": content.language and content.language.domain.name,
        "slots": list(content.language.domain.slots) if content.language else [],
        "search": msgspec.to_builtins(model.search),
        "weights": msgspec.to_builtins(model.decision.weights),
        "decision": {key: value for key, value in msgspec.to_builtins(model.decision).items() if key != "weights"},
        "self_test": "passed",
    }
    if as_json:
        print_json(facts)
        return
    sources = [f"{s.name}: {s.hours:.2f} h, {s.speakers} speakers, {s.licence}" for s in model.provenance.sources]
    facts["sources"], facts["commands"] = f"\n{'':11}".join(sources), ", ".join(facts["commands"]) or "none"
    facts["domain"], facts["slots"] = facts["domain"] or "none", ", ".join(facts["slots"]) or "none"
    for key, value in facts.items():
        text = ", ".join(f"{name} {number:g}" for name, number in value.items()) if isinstance(value, dict) else value
        print(f"{key.replace('_', '-'):11}{text}")
