import pytest

from stationvoice.cli import demo
from stationvoice.kernels.jit import COMPILING
from stationvoice_bridge import BridgeError


def test_the_demo_sells_a_ticket(run):
    status, out, _ = run("demo")
    assert status == 0 and "TICKET ┃ → 오이도 (M1762)" in out


def test_the_demo_passes_on_the_compile_notice_and_no_other_line(capsys):
    log = [f"12:00 INFO {COMPILING}\n", "12:01 INFO done compiling\n", "12:01 INFO ready on /dev/pts/3\n"]
    demo._wait_until_ready(log, COMPILING)
    assert capsys.readouterr().out == f"{COMPILING}\n"
    with pytest.raises(BridgeError, match="did not start: 12:01 INFO done"):
        demo._wait_until_ready(log[:2], COMPILING)
