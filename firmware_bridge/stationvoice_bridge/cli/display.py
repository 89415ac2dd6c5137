"""How results and reports are printed, on the board and on the laptop alike."""

import json
from typing import Any

from stationvoice_bridge.protocol.messages import Message


def print_json(value: Any) -> None:
    """Print one line of JSON, with Hangul unescaped."""
    print(json.dumps(value, ensure_ascii=False))


def show(report: Message, as_json: bool, text: str | None = None) -> None:
    """Print `report` as JSON if `as_json`; otherwise print `text`, or without it a line for each field."""
    if as_json:
        print_json(report)
    elif text is None:
        print(*(f"{name:16}{_plain(value)}" for name, value in report.items()), sep="\n")
    else:
        print(text)


def describe_result(result: Message) -> str:
    """Format a recognition result, in the form of `Result.as_dict`, as one line for a person to read."""
    if result["status"] == "rejected":
        return f"rejected\t{result['reason']}"
    if "slots" in result:
        shown = result["candidates"][: len(result["slots"]) if result["status"] == "accepted" else None]
        choices = {
            slot: [f"{c['name']} {c['confidence']:.2f}" for c in shown if c["kind"] == slot] for slot in result["slots"]
        }
        slots = ", ".join(f"{slot} {' or '.join(values)}" for slot, values in choices.items())
        return f"{result['status']}\t{result['text']}\t{slots}"
    shown = result["candidates"][: 1 if result["status"] == "accepted" else None]
    return f"{result['status']}\t" + ", ".join(f"{c['name']} [{c['code']}] {c['confidence']:.2f}" for c in shown)


def describe_partial(text: str) -> str:
    """Format the text of a `partial` as one line for a person to read."""
    return f"partial\t{text or '(withdrawn)'}"


def _plain(value: object) -> str:
    if isinstance(value, dict):
        value = [f"{name} {_plain(part)}" for name, part in value.items()]
    if isinstance(value, list):
        return ", ".join(map(_plain, value)) or "none"
    return "unknown" if value is None else str(value)
