"""The `inspect` subcommand."""

import msgspec

from stationvoice.bundle.format import BUNDLE, locate
from stationvoice.cli.loading import announcing_compiles
from stationvoice.recognizer import Recognizer
from stationvoice_bridge.cli.display import print_json


def inspect(bundle: str | None, names: bool, as_json: bool) -> None:
    """Self-test a bundle, and print its facts or its names."""
    stored = BUNDLE.open(locate(bundle))
    with announcing_compiles():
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
