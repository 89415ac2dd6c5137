"""A ticket machine in the terminal. It drives a real service through the Python client, as a controller would."""

import contextlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence

from stationvoice import samples
from stationvoice.service.health import READY
from stationvoice_bridge import BridgeError, Controller, Ending
from stationvoice_bridge.cli.display import describe_partial, describe_result
from stationvoice_bridge.protocol.messages import Message
from stationvoice_bridge.transport.null_modem import NullModem
lazy from stationvoice.kernels.jit import COMPILING  # brings in numba, which `--port` should not wait for

_TRIES = 3
_ADVICE = {
    "clipped": "조금 떨어져서 말씀해 주세요. (A little further from the microphone, please.)",
    "too_quiet": "조금 더 크게 말씀해 주세요. (A little louder, please.)",
    "too_noisy": "마이크 가까이에서 말씀해 주세요. (Closer to the microphone, please.)",
    "too_long": "역 이름만 말씀해 주세요. (Just the station's name, please.)",
    "too_early": "안내가 끝난 뒤에 말씀해 주세요. (After the prompt has ended, please.)",
    "not_offered": "지금은 고르실 수 없습니다. (That cannot be chosen now.)",
}
_ASK_AGAIN = "다시 말씀해 주세요. (Please say it again.)"


def demo(port: str | None, microphone: bool) -> int:
    """Sell one ticket, through the board on `port` or a service of its own. Return 0 if one was sold, or else 1."""
    with contextlib.ExitStack() as cleanup:
        if port is None:
            print("Starting the service" + ("." if microphone else ", with synthetic speech as the passenger."))
            port = cleanup.enter_context(_own_service(microphone))
        controller = cleanup.enter_context(Controller(port))
        hello = controller.hello()
        print(f"board    hello: protocol {hello['protocol']}, {hello['names']} names, vocabulary {hello['vocabulary']}")
        if destination := _sell(controller):
            print(f"machine  ┃ 승차권 TICKET ┃ → {destination['name']} ({destination['code']}) ┃")
            return 0
        print("machine  화면에서 골라 주세요. (Please use the touch screen.)")
        return 1


def _sell(controller: Controller) -> Message | None:
    """Ask for a destination and have it confirmed. Return its candidate, or `None` if there is no sale."""
    for _ in range(_TRIES):
        candidates = _ask(controller, "어디로 가시나요? (Where to?)")
        if candidates and candidates[0]["code"] == "CANCEL":
            break
        for station in (candidate for candidate in candidates if candidate["kind"] == "station"):
            prompt = f"{station['name']}, 맞습니까? (Is that right?)"
            answer = _ask(controller, prompt, ["YES", "NO", "CANCEL"], sure=True)
            if answer and answer[0]["code"] != "NO":
                return station if answer[0]["code"] == "YES" else None
    return None


def _ask(controller: Controller, prompt: str, codes: Sequence[str] | None = None, sure: bool = False) -> list[Message]:
    """Show a prompt, listen, and return the candidates worth acting on: if `sure`, only an accepted one."""
    print(f"machine  {prompt}")
    outcome = controller.listen(codes=codes, on_progress=_show, on_partial=lambda text: _show(describe_partial(text)))
    if outcome.ending is not Ending.RESULT or outcome.result is None:
        _show(outcome.ending)
        return []
    result = outcome.result
    _show(describe_result(result))
    if result["status"] == "accepted" or (result["status"] == "confirm" and not sure):
        return result["candidates"][: 1 if result["status"] == "accepted" else None]
    print(f"machine  {_ADVICE.get(result['reason'], _ASK_AGAIN)}")
    return []


def _show(message: str) -> None:
    print(f"board    {message.expandtabs(1)}")


@contextlib.contextmanager
def _own_service(microphone: bool) -> Iterator[str]:
    """Run a service with default settings on a pair of pseudo-terminals, and yield the controller's port."""
    with NullModem() as cable, tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, "-m", "stationvoice", "serve", "--port", cable.board]
        command += [] if microphone else ["--audio", str(samples.STATION), str(samples.YES)]
        places = dict.fromkeys(("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"), scratch)
        environment = {**os.environ, **places}
        with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, encoding="utf-8") as service:
            try:
                _wait_until_ready(service.stderr or (), notice=COMPILING)
                yield cable.controller
            finally:
                service.terminate()


def _wait_until_ready(log: Iterable[str], notice: str) -> None:
    """Read the service's log until it is ready, and print `notice` if it logs that."""
    line = ""
    for line in log:
        if f" {READY} " in line:
            return
        if notice in line:
            print(notice)
    raise BridgeError(f"the service did not start: {line.strip()}")
