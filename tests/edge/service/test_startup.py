"""The service stays small, after compiling and after updates."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.harness.rig import service_process
from stationvoice.bundle.format import locate
from stationvoice.kernels.jit import COMPILING
from stationvoice_bridge import Controller
from stationvoice_bridge.client.technician import Technician
from stationvoice_bridge.protocol.keys import default_key_path
from stationvoice_bridge.transport.null_modem import NullModem


@pytest.mark.native
def test_updates_and_self_tests_leave_no_memory_behind(run, corpus):
    run("key")
    with (
        NullModem() as cable,
        service_process("--port", cable.board, "--audio", corpus / "0-0.wav") as process,
        Controller(cable.controller) as controller,
    ):
        before = controller.request("status")["memory_mb"]
        Path(f"/proc/{process.pid}/clear_refs").write_text("5")  # forget the peak of a start that had to compile
        assert controller.request("selftest")["passed"]
        peak_kibibytes = int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[0])
        assert peak_kibibytes * 1024 / 1e6 < before + 14  # loading it takes three copies of the bundle, and this none
        for _ in range(3):
            assert controller.request("selftest")["passed"]
            Technician(controller, default_key_path()).update(locate(None).read_bytes(), lambda *_: None)
        assert controller.request("status")["memory_mb"] < before + 8  # one copy of the bundle is 9


@pytest.mark.native
def test_the_service_has_its_kernels_compiled_elsewhere(tmp_path, small_bundle, corpus):
    def memory():
        with (
            NullModem() as cable,
            service_process("--port", cable.board, "--bundle", small_bundle, "--audio", corpus / "0-0.wav", env=cold),
            Controller(cable.controller) as controller,
        ):
            log = "\n".join(controller.request("log")["lines"])
            return controller.request("status")["memory_mb"], log.count(COMPILING)

    cold = {**os.environ, "XDG_CACHE_HOME": str(tmp_path)}
    (first, told), (second, told_in_all) = memory(), memory()
    assert (told, told_in_all) == (1, 1) and first < 1.15 * second


@pytest.mark.native
def test_no_cached_kernel_brings_in_numbas_linear_algebra():
    """It would cost every start 20 MB."""
    script = (
        "import sys; from stationvoice.endpoint.warm_up import warm_up_listening; from stationvoice import Recognizer;"
        "warm_up_listening(); Recognizer.load().warmed_up(); print('numba.np.linalg' in sys.modules)"
    )
    answers = [subprocess.check_output([sys.executable, "-c", script], text=True) for _ in range(2)]
    assert answers[1] == "False\n"  # the first run may have had to compile
