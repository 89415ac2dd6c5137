from types import SimpleNamespace

import pytest

from stationvoice.cli import demo
from stationvoice.kernels.jit import COMPILING
from stationvoice_bridge import BridgeError, Ending
from stationvoice_bridge.client.controller import Outcome


def test_the_demo_sells_a_ticket(run):
    status, out, _ = run("demo")
    assert status == 0 and "TICKET ┃ → 오이도 (M1762)" in out
    assert "board    partial 오이도\nboard    accepted 오이도" in out


def test_the_demo_tells_an_early_passenger_to_wait_for_the_prompt(capsys):
    early = Outcome(Ending.RESULT, {"status": "rejected", "reason": "too_early", "confidence": 0, "candidates": []})
    assert demo._sell(SimpleNamespace(listen=lambda **_: early)) is None
    assert capsys.readouterr().out.count("After the prompt has ended") == 3


def test_the_demo_passes_on_the_compile_notice_and_no_other_line(capsys):
    log = [f"12:00 INFO {COMPILING}\n", "12:01 INFO done compiling\n", "12:01 INFO ready on /dev/pts/3\n"]
    demo._wait_until_ready(log, COMPILING)
    assert capsys.readouterr().out == f"{COMPILING}\n"
    with pytest.raises(BridgeError, match="did not start: 12:01 INFO done"):
        demo._wait_until_ready(log[:2], COMPILING)
