"""The service on real pseudo-terminals, driven by the Python client."""

import contextlib
import os
import socket
import subprocess
import threading
from types import SimpleNamespace

import numpy as np
import pytest
import serial
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from benchmarks.harness import stress
from benchmarks.harness.rig import ScriptedSource, eventually, hiss, service_process, serving, throttled
from stationvoice_bridge import BridgeError, Controller, Ending, LinkReset, PortSettings, Refused
from stationvoice_bridge.protocol import requests
from stationvoice_bridge.transport.frames import Frame, Kind
from stationvoice_bridge.transport.null_modem import NullModem
from tests.conftest import NAMES, ROOT, command_line, write_table


@pytest.fixture
def rig(tmp_path, small_bundle):
    script, notices = ScriptedSource(), []
    with (
        NullModem() as main,
        NullModem() as second,
        serving(tmp_path, small_bundle, script, port=main.board, service_port=second.board) as server,
        Controller(main.controller, on_notice=notices.append) as controller,
        Controller(second.controller) as laptop,
    ):
        controller.hello()
        yield SimpleNamespace(script=script, server=server, controller=controller, laptop=laptop, notices=notices)


def test_a_sale(rig, say):
    rig.script.clip, progress = say("부산"), []
    outcome = rig.controller.listen(on_progress=progress.append)
    assert (outcome.ending, progress, outcome.result["status"]) == (Ending.RESULT, ["listening", "speech"], "accepted")
    assert outcome.result["candidates"][0]["code"] == "0001"
    assert rig.controller.hello()["names"] == len(NAMES) + 4
    assert 0 < rig.controller.ping() < 5


def test_a_name_outside_the_subset_is_rejected_and_carries_no_code(rig, say):
    rig.script.clip = say("부산")
    rejected = {"status": "rejected", "reason": "not_offered", "confidence": 0, "candidates": []}
    assert rig.controller.listen(codes=["0000", "0012", "YES"]).result == rejected
    assert rig.controller.listen(codes=["0001"]).result["status"] == "accepted"
    with pytest.raises(Refused, match=r"9999 \(unknown_code\)"):
        rig.controller.listen(codes=["0001", "9999"])


def test_a_subset_settles_namesakes(run, tmp_path, small_bundle, say):
    stations = write_table(tmp_path / "s.tsv", ["code", "name"], [("1", "판교(경기)"), ("2", "판교(충남)")])
    run("vocab", stations, "--bundle", small_bundle, "-o", tmp_path / "b.svb")
    script = ScriptedSource()
    script.clip = say("판교")
    with (
        NullModem(throttled(9600)) as cable,
        serving(tmp_path, tmp_path / "b.svb", script, port=cable.board, baud=9600),
        Controller(cable.controller, PortSettings(9600)) as controller,
    ):
        results = [controller.listen(codes=codes).result for codes in (None, ["2"])]
    assert [(r["status"], [c["code"] for c in r["candidates"]]) for r in results] == [
        ("confirm", ["1", "2"]),
        ("accepted", ["2"]),
    ]


def test_time_out_and_cancel(rig, say):
    rig.script.clip = hiss(1)
    assert rig.controller.listen(timeout=1).ending is Ending.TIMED_OUT
    rig.script.clip = say("부산")  # its result is already on the way when the cancel comes
    assert rig.controller.listen(on_progress=lambda _: rig.controller.cancel()).ending is Ending.CANCELLED
    assert not rig.controller.cancel()
    rig.script.clip = say("서울")
    assert rig.controller.listen().result["candidates"][0]["name"] == "서울"


def test_nothing_is_recognised_unasked(rig, say):
    rig.script.play(np.concatenate([say("부산"), hiss(1)]))
    rig.script.clip = hiss(1)
    assert rig.controller.listen(timeout=1).ending is Ending.TIMED_OUT


def test_diagnostics_give_way_to_a_sale(rig, say):
    def sell(progress):
        if progress == "listening":
            rig.script.clip = say("부산")
            sold.append(rig.controller.listen().result["status"])

    sold = []
    with pytest.raises(Refused, match="a sale has begun"):
        rig.laptop.listen(on_progress=sell)

    def meddle(progress):
        if progress == "listening":
            with pytest.raises(Refused, match="a sale is under way"):
                rig.laptop.listen()
            assert rig.laptop.request("selftest")["passed"]
            rig.script.play(np.concatenate([hiss(0.5), say("부산"), hiss(1)]))

    rig.script.clip = None
    assert [*sold, rig.controller.listen(on_progress=meddle).result["status"]] == ["accepted"] * 2


def test_a_dead_microphone_is_a_fault_until_it_hears_again(rig):
    rig.script.play(np.zeros(64000, np.float32))
    eventually(lambda: rig.controller.faults == {"microphone_dead"})
    assert rig.laptop.request("level")["verdict"] == "dead"
    rig.script.play(hiss(1))
    eventually(lambda: not rig.controller.faults)


junk = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.floats(width=32) | st.text(max_size=4) | st.binary(),
    lambda inner: st.lists(inner, max_size=3),
    max_leaves=4,
)
FIELDS = sorted({field for kind in requests._KINDS for field in kind.__struct_fields__} - {"id"})


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.sampled_from(sorted({*requests._BY_OP, "dance"} - {"listen", "cancel"})),
    st.dictionaries(st.sampled_from(FIELDS), junk),
)
def test_any_request_is_answered(rig, op, fields):
    with contextlib.suppress(Refused):
        assert isinstance(rig.controller.request(op, **fields), dict)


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


def test_no_board_and_no_port():
    with NullModem() as cable, Controller(cable.controller) as controller, pytest.raises(LinkReset, match="baud"):
        controller.hello()
    with pytest.raises(BridgeError, match="cannot open the port /dev/nonesuch: there is no such device"):
        Controller("/dev/nonesuch")
    with NullModem() as cable, Controller(cable.controller), pytest.raises(BridgeError, match="another program"):
        Controller(cable.controller)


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


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no port"),
        ("port = ", "line 1"),
        ("prot = 'x'", "prot"),
        ("baud = 300", "baud"),
        ("accept = 0.4", "accept"),
    ],
)
def test_bad_settings(run, tmp_path, text, cause):
    (tmp_path / "s.toml").write_text(text)
    status, _, err = run("serve", "--settings", tmp_path / "s.toml")
    assert status == 1 and cause in err


def test_a_bundle_that_does_not_load_never_says_ready(tmp_path, small_bundle):
    (tmp_path / "b.svb").write_bytes(small_bundle.read_bytes()[:-9])
    done = subprocess.run(
        command_line("serve", "--port", "loop://", "--bundle", tmp_path / "b.svb"), capture_output=True
    )
    assert done.returncode == 1
    assert b"truncated" in done.stderr and b"ready" not in done.stderr


def test_the_example_settings_name_every_setting(tmp_path):
    from stationvoice.service.settings import Settings, SettingsFile

    lines = (ROOT / "edge/deploy/settings.toml").read_text().splitlines()
    settings_lines = [line.removeprefix("# ") for line in lines if " = " in line]
    (tmp_path / "s.toml").write_text("\n".join(settings_lines))
    assert SettingsFile(tmp_path / "s.toml").read().endpointing == Settings().endpointing
    assert [line.split()[0] for line in settings_lines] == list(Settings.__struct_fields__)


def test_the_demo_sells_a_ticket(run):
    status, out, _ = run("demo")
    assert status == 0 and "TICKET ┃ → 오이도 (M1762)" in out
