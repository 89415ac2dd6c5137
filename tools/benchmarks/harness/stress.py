"""Listens over a damaging line, with cancels and with restarts of both ends. Each has a known right answer."""

import collections
import contextlib
import random
import threading
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np

from benchmarks.harness.rig import ScriptedSource, damaging, serving
from stationvoice_bridge import Controller, Ending, PortSettings
from stationvoice_bridge.transport.null_modem import NullModem

_BAUD = 3_000_000  # a pseudo-terminal ignores it, and repeats come sooner


def exchanges(
    count: int,
    folder: Path,
    bundle: Path,
    clips: Mapping[str, np.ndarray],
    damage: float = 0.002,
    restart_share: float = 0.02,
) -> collections.Counter[str]:
    """Run `count` listens, and count how they ended. Assert that no result is altered, stale or late.

    `clips` maps station codes to audio. `damage` is each byte's chance of a fault, and `restart_share` the share of
    listens during which each end restarts.
    """
    chance, endings, expected = random.Random(0), collections.Counter[str](), dict[str, object]()
    with NullModem(damaging(damage)) as cable, contextlib.ExitStack() as board, contextlib.ExitStack() as machine:

        def restart_board() -> None:
            board.close()
            board.enter_context(serving(folder, bundle, script, port=cable.board, baud=_BAUD))

        def restart_controller() -> Controller:
            machine.close()
            return machine.enter_context(Controller(cable.controller, PortSettings(_BAUD)))

        def cancel() -> None:
            cancelled.append(controller.cancel())

        script, code, cancelled = ScriptedSource(), "", list[bool]()
        interruption: Callable[[], object]
        restart_board()
        controller = restart_controller()
        for _ in range(count):
            code = chance.choice([other for other in clips if other != code])  # so a stale result is a wrong one
            script.clip = clips[code]
            cancelled.clear()
            fate = chance.random()
            if fate < restart_share:
                interruption = restart_board
            elif fate < 2 * restart_share:
                interruption = controller.close
            elif fate < 0.2:
                interruption = cancel
            else:
                interruption = bool  # does nothing
            (timer := threading.Timer(chance.uniform(0, 0.012), interruption)).start()
            outcome = controller.listen()
            timer.join()
            if interruption == controller.close:
                controller = restart_controller()

            endings[outcome.ending.value] += 1
            assert (outcome.ending is Ending.CANCELLED) == (cancelled == [True])
            assert (outcome.ending is Ending.RESULT) == (outcome.result is not None)
            if outcome.result:
                assert outcome.result["candidates"][0]["code"] == code
                best = {**outcome.result["candidates"][0], "confidence": None}
                assert expected.setdefault(code, best) == best
    return endings
