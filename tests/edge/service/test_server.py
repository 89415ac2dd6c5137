"""The main loop: ports that fail, the heartbeat, and systemd."""

import contextlib
import os
import socket
import subprocess
import threading

import pytest
import serial

from benchmarks.harness import stress
from benchmarks.harness.rig import ScriptedSource, eventually, service_process, serving
from stationvoice_bridge import Controller, Ending
from stationvoice_bridge.transport.frames import Frame, Kind
from stationvoice_bridge.transport.null_modem import NullModem
from tests.conftest import NAMES, command_line


def test_a_hung_service_stops_its_heartbeat(rig):
    release = threading.Event()
    rig.server._tasks.put(lambda: release.wait(20))
    try:
        assert rig.controller.listen().ending is Ending.LINK_RESET
    finally:
        release.set()
    assert rig.controller.wait_until_up(10)


def test_a_hung_audio_library_starves_the_watchdog(tmp_path, small_bundle, monkeypatch):
    script = ScriptedSource()
    script.hung = True
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(tmp_path / "notify"))
        monkeypatch.setenv("NOTIFY_SOCKET", str(tmp_path / "notify"))
        with serving(tmp_path, small_bundle, script, port="loop://"):
            assert systemd.recv(99) == b"READY=1"
            systemd.settimeout(1.5)
            with pytest.raises(TimeoutError):
                systemd.recv(99)


def test_listens_on_a_bad_line_with_restarts(tmp_path, small_bundle, say):
    clips = {f"{i:04}": say(NAMES[i]) for i in range(4)}
    endings = stress.exchanges(250, tmp_path, small_bundle, clips)
    assert endings["result"] > 180 and endings["cancelled"] and endings["link_reset"]


def test_a_port_that_is_absent_at_first_and_unplugged_later(tmp_path, small_bundle):
    path, notices = tmp_path / "by-id", []
    with serving(tmp_path, small_bundle, ScriptedSource(), port=str(path)):
        for _ in range(2):
            with NullModem() as cable, Controller(cable.controller, on_notice=notices.append) as controller:
                path.unlink(missing_ok=True)
                path.symlink_to(cable.board)
                controller.hello()
                eventually(lambda: not controller.faults)
                lost = controller.request("status")["link"]["ports_lost"]
    assert lost == 1
    assert [(notice["fault"], notice["active"]) for notice in notices[-2:]] == [
        ("port_lost", True),
        ("port_lost", False),
    ]


def test_a_service_port_that_nobody_reads_does_not_hold_up_a_sale(tmp_path, small_bundle, say):
    script, (outer, inner) = ScriptedSource(), os.openpty()
    script.clip = say("부산")
    with (
        NullModem() as cable,
        serving(tmp_path, small_bundle, script, port=cable.board, service_port=os.ttyname(inner)),
        Controller(cable.controller) as controller,
    ):
        controller.hello()
        with pytest.raises(serial.SerialTimeoutException):
            serial.Serial(os.ttyname(inner), write_timeout=0.2).write(bytes(1 << 20))
        os.write(outer, Frame(Kind.CONNECT, 1, 0).encode())
        assert [controller.listen().result["status"] for _ in range(3)] == ["accepted"] * 3
    os.close(outer)
    os.close(inner)


def test_pyserial_urls(tmp_path, small_bundle):
    def relay():
        ends = [listener.accept()[0] for _ in range(2)]
        for source, target in (ends, ends[::-1]):
            threading.Thread(target=carry, args=(source, target), daemon=True).start()

    def carry(source, target):
        with contextlib.suppress(OSError), source:
            while data := source.recv(4096):
                target.sendall(data)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=relay, daemon=True).start()
        url = f"socket://127.0.0.1:{listener.getsockname()[1]}"
        with serving(tmp_path, small_bundle, ScriptedSource(), port=url), Controller(url) as controller:
            assert controller.hello()["protocol"] == 1


def test_systemd_hears_ready_then_the_watchdog_and_a_stop_is_clean(tmp_path, small_bundle, corpus):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd, NullModem() as cable:
        systemd.bind(str(tmp_path / "notify"))
        systemd.settimeout(20)
        environment = {**os.environ, "NOTIFY_SOCKET": str(tmp_path / "notify")}
        options = ("--port", cable.board, "--bundle", small_bundle, "--audio", corpus / "test-51-1.wav")
        with service_process(*options, env=environment) as process:
            assert [systemd.recv(99) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]
            process.terminate()
            assert process.wait(10) == 0


def test_a_bundle_that_does_not_load_never_says_ready(tmp_path, small_bundle):
    (tmp_path / "b.svb").write_bytes(small_bundle.read_bytes()[:-9])
    done = subprocess.run(
        command_line("serve", "--port", "loop://", "--bundle", tmp_path / "b.svb"), capture_output=True
    )
    assert done.returncode == 1
    assert b"truncated" in done.stderr and b"ready" not in done.stderr
