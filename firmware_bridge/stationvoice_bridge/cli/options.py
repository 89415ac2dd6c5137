"""The options of `diag`."""

import argparse
import contextlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from stationvoice_bridge.protocol.messages import DURATION_MS, LOG_LINES, TIMEOUT_MS
from stationvoice_bridge.transport.port import PortSettings

_ANY_MS = range(1, 10**9)


def add_diag_options(diag: argparse.ArgumentParser) -> None:
    """Add the port options and the subcommands to the parser of `diag`."""

    def add_common(parser: argparse.ArgumentParser, **default: Any) -> None:
        add = parser.add_argument
        add("--port", help="a device such as /dev/ttyUSB0 or COM3, or a pyserial URL", **default)
        add("--baud", type=int, metavar="N", help=f"default: {PortSettings.baud}", **default)
        add("--parity", choices=("none", "even", "odd"), **default)
        add("--stop-bits", type=int, choices=(1, 2), **default)
        add("--key", type=Path, metavar="FILE", help="the service key (default: where `key` writes it)", **default)
        add("--json", dest="as_json", action="store_true", help="print JSON", **default)

    add_common(diag)
    diag.set_defaults(baud=PortSettings.baud, parity=PortSettings.parity, stop_bits=PortSettings.stop_bits)
    actions = diag.add_subparsers(title="commands", dest="action", metavar="COMMAND", required=True)

    def action(name: str, summary: str) -> argparse.ArgumentParser:
        parser = actions.add_parser(name, help=summary, description=summary)
        add_common(parser, default=argparse.SUPPRESS)  # they may come after the command too
        return parser

    action("status", "versions, bundle, faults, counters and latency")
    listen = action("listen", "listen once, as the controller would")
    listen.add_argument("--timeout", type=_seconds(TIMEOUT_MS), default=8.0, metavar="SECONDS", help="default: 8")
    listen.add_argument("--codes", type=_codes, metavar="A,B", help="only these may be the result")
    listen.add_argument("--sentence", action="store_true", help="a whole request instead of one name")
    listen.add_argument("--barge-in", action="store_true", help="listen over a prompt (the board needs echo_channel)")
    level = action("level", "each input channel's level, noise floor and clipping")
    level.add_argument("--seconds", type=_seconds(_ANY_MS), help="default: until Ctrl-C on a terminal, otherwise 1")
    action("selftest", "test the bundle and the microphone")
    add_bench_options(action("bench", "time the bundle in use, on the board itself"), DURATION_MS)
    log = action("log", "the end of the service's log")
    log.add_argument("--lines", type=_lines, default=50, metavar="N", help="default: 50")
    action("vocabulary", "every code and name")
    action("get", "the tunable settings")
    change = action("set", "change a tunable setting (needs the key)")
    change.add_argument("name")
    change.add_argument("value", help="a number, or `default`")
    record = action("record", "fetch a test recording (needs the key)")
    record.add_argument("output", type=Path, metavar="OUT.wav")
    record.add_argument("--seconds", type=_seconds(DURATION_MS), default=3.0, help="default: 3")
    update = action("update", "send a bundle, or what differs in it (needs the key)")
    update.add_argument("bundle", type=Path, metavar="NEW.svb")
    action("rollback", "go back to the bundle before (needs the key)")


def add_bench_options(bench: argparse.ArgumentParser, milliseconds: range = _ANY_MS) -> None:
    """Add `--seconds`, limited to the range `milliseconds`, to the parser of `bench` or `diag bench`."""
    bench.add_argument("--seconds", type=_seconds(milliseconds), default=9.0, help="how long to run (default: 9)")


def _seconds(milliseconds: range) -> Callable[[str], float]:
    """Make an argparse type that reads seconds, and checks them against a range in milliseconds."""
    least, most = milliseconds[0] / 1000, milliseconds[-1] / 1000

    def parse(text: str) -> float:
        with contextlib.suppress(ValueError):
            if least <= (seconds := float(text)) <= most:
                return seconds
        raise argparse.ArgumentTypeError(f"'{text}' is not a time in seconds, from {least:g} to {most:,.0f}")

    return parse


def _lines(text: str) -> int:
    if not text.isdecimal() or int(text) not in LOG_LINES:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number from {LOG_LINES[0]} to {LOG_LINES[-1]}")
    return int(text)


def _codes(text: str) -> list[str]:
    return [code.strip() for code in text.split(",")]
