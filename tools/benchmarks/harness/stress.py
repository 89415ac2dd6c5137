"""Listens over a damaging line, with cancels and with restarts of both ends. Each has a known right answer."""

import collections
import contextlib
import random
import threading

from benchmarks.harness.rig import ScriptedSource, damaging, serving
from stationvoice_bridge import Controller, Ending, PortSettings
from stationvoice_bridge.transport.null_modem import NullModem

_BAUD = 3_000_000  # a pseudo-terminal ignores it, and repeats come sooner


def exchanges(count, folder, bundle, clips, damage=0.002, restart_share=0.02):
    """`clips` maps codes to audio. Gives how the listens ended; asserts that no result is altered, stale or late."""
    chance, endings, expected = random.Random(0), collections.Counter(), {}
    with NullModem(damaging(damage)) as cable, contextlib.ExitStack() as board, contextlib.ExitStack() as machine:

        def restart_board():
            board.close()
            board.enter_context(serving(folder, bundle, script, port=cable.board, baud=_BAUD))

        def restart_controller():
            machine.close()
            return machine.enter_context(Controller(cable.controller, PortSettings(_BAUD)))

        script, code = ScriptedSource(), None
        restart_board()
        controller = restart_controller()
        for _ in range(count):
            code = chance.choice([other for other in clips if other != code])  # so a stale result is a wrong one
            script.clip, cancelled = clips[code], []
            fate = chance.random()
            if fate < restart_share:
                mischief = restart_board
            elif fate < 2 * restart_share:
                mischief = controller.close
            elif fate < 0.2:
                mischief = lambda c=controller, said=cancelled: said.append(c.cancel())  # noqa: E731
            else:
                mischief = bool
            (timer := threading.Timer(chance.uniform(0, 0.012), mischief)).start()
            outcome = controller.listen()
            timer.join()
            if mischief == controller.close:
                controller = restart_controller()

            endings[outcome.ending.value] += 1
            assert (outcome.ending is Ending.CANCELLED) == (cancelled == [True])
            assert (outcome.ending is Ending.RESULT) == (outcome.result is not None)
            if outcome.result:
                assert outcome.result["candidates"][0]["code"] == code
                best = {**outcome.result["candidates"][0], "confidence": None}
                assert expected.setdefault(code, best) == best
    return endings
