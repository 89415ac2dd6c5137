"""The `diag` command: a technician's view of a board, over its serial port."""

import contextlib
import itertools
import sys
import time
from pathlib import Path
from typing import Any

from stationvoice_bridge.atomic import check_destination, write_atomically
from stationvoice_bridge.cli.display import describe_partial, describe_result, show
from stationvoice_bridge.client.controller import Controller
from stationvoice_bridge.client.technician import Technician
from stationvoice_bridge.errors import BridgeError
from stationvoice_bridge.protocol.keys import default_key_path
from stationvoice_bridge.protocol.messages import MAX_BUNDLE_BYTES, Message
from stationvoice_bridge.transport.port import PortSettings

_METER_SECONDS = 0.2
_METER_WIDTH, _METER_RANGE_DB = 20, 80  # a line must fit 80 columns, or it could not be redrawn


def diag(
    action: str,
    port: str | None,
    baud: int,
    parity: Any,
    stop_bits: Any,
    key: Path | None,
    as_json: bool,
    **options: Any,
) -> int:
    """Connect to a board, run the subcommand `action` with its `options`, and return the exit status."""
    if port is None:
        raise BridgeError("diag needs --port")
    try:
        settings = PortSettings(baud, parity, stop_bits)
    except ValueError as error:
        raise BridgeError(str(error)) from None
    with Controller(port, settings) as controller:
        if action != "status":  # status skips the version check, so that it can show another protocol's number
            controller.hello()
        return getattr(_Actions(Technician(controller, key or default_key_path()), as_json), action)(**options) or 0


class _Actions:
    """One method for each subcommand, under the same name. It may return an exit status."""

    def __init__(self, technician: Technician, as_json: bool) -> None:
        self._technician, self._as_json = technician, as_json
        self._request = technician.controller.request
        self._last_percent = -1

    def status(self) -> None:
        self._show(self._request("status"))

    def selftest(self) -> int:
        self._show(report := self._request("selftest"))
        return 0 if report["passed"] else 1

    def bench(self, seconds: float) -> None:
        print(f"timing the board for {seconds:g} s", file=sys.stderr)
        self._show(self._request("bench", milliseconds=round(1000 * seconds)))

    def listen(self, timeout: float, codes: list[str] | None, sentence: bool, barge_in: bool) -> int:
        def show_progress(progress: str) -> None:
            print(progress, file=sys.stderr)

        outcome = self._technician.controller.listen(
            timeout,
            codes,
            sentence=sentence,
            barge_in=barge_in,
            on_progress=show_progress,
            on_partial=lambda text: show_progress(describe_partial(text)),
        )
        result = outcome.result
        if result is None:
            if outcome.ending != "timeout":
                raise BridgeError(f"the listen ended without a result: {outcome.ending}")
            result = {"status": "rejected", "reason": "no_speech", "confidence": 0.0, "candidates": []}
            result |= {"text": "", "slots": {}} if sentence else {}
        self._show(result, describe_result(result))
        return 0

    def level(self, seconds: float | None) -> int:
        live = sys.stdout.isatty() and not self._as_json
        if seconds is None and not live:
            seconds = 1.0
        level: Message = {}
        drawn = ""
        with contextlib.suppress(KeyboardInterrupt):
            for _ in itertools.count() if seconds is None else range(max(1, round(seconds / _METER_SECONDS))):
                time.sleep(_METER_SECONDS)
                level = self._request("level")
                if live:
                    erase = "\r" + "\x1b[A" * drawn.count("\n") + "\x1b[J"  # up to the first line, and clear below
                    print(erase + (drawn := _meter(level)), end="", flush=True)
        self._show(level, "" if live else _meter(level))
        return 0 if level.get("verdict") not in ("dead", "missing") else 1

    def log(self, lines: int) -> None:
        reply = self._request("log", lines=lines)
        self._show(reply, "\n".join(reply["lines"]))

    def vocabulary(self) -> None:
        entries = list(self._technician.vocabulary())
        self._show({"entries": entries}, "\n".join(f"{e['code']}\t{e['name']}\t{e['kind']}" for e in entries))

    def get(self) -> None:
        self._show(self._request("get"))

    def set(self, name: str, value: str) -> None:
        self._show(self._technician.signed("set", name=name, value=value))

    def record(self, output: Path, seconds: float) -> None:
        check_destination(output)
        print(f"recording for {seconds:g} s", file=sys.stderr)
        write_atomically(output, self._technician.record(seconds, self._progress), mode=0o600)
        self._show({"file": str(output)})

    def update(self, bundle: Path) -> None:
        with bundle.open("rb") as file:
            data = file.read(MAX_BUNDLE_BYTES + 1)
        if b"stationvoice bundle" not in data[:32] or len(data) > MAX_BUNDLE_BYTES:  # spare a long wait for a refusal
            raise BridgeError(f"{bundle} is not a stationvoice bundle")
        self._show(self._technician.update(data, self._progress))

    def rollback(self) -> None:
        self._show(self._technician.signed("rollback"))

    def _progress(self, done: int, total: int) -> None:
        """Show a running percentage on a terminal, or else print a line every 10%."""
        percent = 100 * done // total
        if sys.stderr.isatty():
            print(f"\r{percent:3}%", end="\n" * (done == total), file=sys.stderr, flush=True)
        elif percent // 10 != self._last_percent // 10:
            print(f"{percent}%", file=sys.stderr)
        self._last_percent = percent

    def _show(self, reply: Message, text: str | None = None) -> None:
        show(reply, self._as_json, text)


def _meter(level: Message) -> str:
    """Format a reply to `level` as a bar meter: a line for each channel, with the passenger's marked among several."""
    if level.get("level_db") is None:
        return f"microphone: {level.get('verdict')}"
    if len(channels := level.get("channels", ())) < 2:  # an older board does not send them
        return f"{_bar(level)}  {level['verdict']}"
    lines = [f"{'>' if i == level['channel'] else ' '} {i} {_bar(readings)}" for i, readings in enumerate(channels)]
    return "\n".join([*lines, f"the passenger's channel is {level['channel']}: {level['verdict']}"])


def _bar(readings: Message) -> str:
    bar = "#" * round(_METER_WIDTH * min(1, max(0, 1 + readings["level_db"] / _METER_RANGE_DB)))
    return (
        f"{bar:.<{_METER_WIDTH}} {readings['level_db']:4.0f} dB  floor {readings['floor_db']:4.0f}  "
        f"peak {readings['peak_db']:4.0f}  clipped {readings['clipped']:.1%}"
    )
