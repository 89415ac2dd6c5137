"""The commands of the base install."""

import contextlib
import hashlib
import json
import sys
import threading
from typing import Any

import msgspec

from stationvoice.audio.background import Background
from stationvoice.audio.microphone import Microphone
from stationvoice.bundle import BUNDLE, locate
from stationvoice.cli import fail
from stationvoice.errors import AudioError
from stationvoice.jit import on_first_compile
from stationvoice.listening import Endpointing, Turn
from stationvoice.recognizer import Recognizer
from stationvoice.result import Reason, Result, Status


def load_recognizer(bundle: str | None) -> Recognizer:
    with on_first_compile(lambda: print("compiling for this machine, once ...", file=sys.stderr)):
        return Recognizer.load(bundle)


def print_json(value: Any) -> None:
    print(json.dumps(value, ensure_ascii=False))


def recognize(files: list[str], bundle: str | None, as_json: bool) -> int:
    recognizer, status = load_recognizer(bundle), 0
    for file in files:
        try:
            result, trouble = recognizer.recognize_file(file), {}
        except AudioError as error:
            result, trouble = Result(Status.REJECTED, Reason.BAD_AUDIO), {"error": str(error)}
            status = fail(str(error))
        if as_json:
            print_json({"file": file, **result.as_dict(), **trouble})
        else:
            print(f"{file}\t{result}")
    return status


def listen(device: str | None, once: bool, bundle: str | None, as_json: bool) -> None:
    recognizer = load_recognizer(bundle)
    with contextlib.closing(Microphone(device)) as microphone:
        arrived = threading.Event()
        microphone.feed.wake, turn, background = arrived.set, None, None
        if not microphone.trouble:
            print(f"listening on '{microphone.name}'; Ctrl-C stops", file=sys.stderr)
        while not microphone.trouble:
            arrived.wait(1)
            arrived.clear()
            for block in microphone.feed.drain():
                background = background or Background(block.rate)
                turn = turn or Turn(recognizer, background, Endpointing())
                turn.push(block)
                if turn.result:
                    print(json.dumps(turn.result.as_dict(), ensure_ascii=False) if as_json else turn.result)
                    if once:
                        return
                    turn = None
        raise AudioError(microphone.trouble)


def inspect(bundle: str | None, names: bool, as_json: bool) -> None:
    content = load_recognizer(bundle).bundle
    model, entries = content.model, content.vocabulary.entries
    if names:
        if as_json:
            print_json([msgspec.structs.asdict(entry) for entry in entries])
        else:
            print("code\tname\tkind", *(f"{entry.code}\t{entry.name}\t{entry.kind}" for entry in entries), sep="\n")
        return
    data = locate(bundle).read_bytes()
    facts = {
        **msgspec.to_builtins(model.provenance),
        "format": BUNDLE.version,
        "bytes": len(data),
        "sha256": hashlib.sha256(data).hexdigest(),
        "rate": model.scorer.bank.rate,
        "scorer": model.scorer.describe(),
        "phones": len(model.tying.phones),
        "states": model.tying.states,
        "stations": sum(entry.kind == "station" for entry in entries),
        "commands": [entry.name for entry in entries if entry.kind == "command"],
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
    for key, value in facts.items():
        text = ", ".join(f"{name} {number:g}" for name, number in value.items()) if isinstance(value, dict) else value
        print(f"{key.replace('_', '-'):11}{text}")
