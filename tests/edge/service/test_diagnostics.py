"""`diag`, the service key, and updates."""

import contextlib
import hashlib
import json
import os
import re
import signal
import subprocess
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest
import soundfile

from benchmarks.harness.rig import ScriptedSource, eventually, service_process, serving
from stationvoice.bundle.format import locate
from stationvoice.service.store import BundleStore
from stationvoice_bridge import Controller, LinkReset, Refused
from stationvoice_bridge.client.technician import Technician
from stationvoice_bridge.protocol import requests
from stationvoice_bridge.protocol.keys import default_key_path, read_key, signature
from stationvoice_bridge.protocol.messages import pack
from stationvoice_bridge.transport.null_modem import NullModem
from tests.conftest import ROOT, write_table


def digest(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


@pytest.fixture
def other_bundle(run, small_bundle, tmp_path):
    stations = write_table(tmp_path / "other.tsv", ["code", "name"], [("77", "부산"), ("78", "대구")])
    assert run("vocab", stations, "--bundle", small_bundle, "-o", tmp_path / "other.svb").status == 0
    return tmp_path / "other.svb"


@pytest.fixture
def board(run, small_bundle, corpus):
    """`stationvoice serve`, with a controller on its first port, and `diag` for the second."""
    assert run("key").status == 0
    notices = []
    with (
        NullModem() as main,
        NullModem() as second,
        Controller(main.controller, on_notice=notices.append) as controller,
    ):
        ports = ("--port", main.board, "--service-port", second.board)

        def diag(*arguments):
            status, out, err = run("diag", "--port", second.controller, *arguments, "--json")
            return json.loads(out) if status == 0 else err or out

        @contextlib.contextmanager
        def start():
            with service_process(*ports, "--bundle", small_bundle, "--audio", corpus / "test-51-1.wav") as process:
                with contextlib.suppress(LinkReset):  # the controller learns of a restart here
                    controller.ping()
                yield process

        yield SimpleNamespace(start=start, diag=diag, controller=controller, notices=notices, port=second.controller)


def test_looking(run, board, small_bundle, corpus):
    with board.start():
        heard = board.diag("listen")
        from_file = json.loads(run("recognize", corpus / "test-51-1.wav", "--bundle", small_bundle, "--json").out)
        assert list(heard) == list(from_file)[1:]
        assert heard["candidates"][0] == {**from_file["candidates"][0], "confidence": heard["confidence"]}
        assert board.diag("listen", "--codes", "YES,NO")["reason"] == "not_offered"
        status = board.diag("status")
        assert (status["listens"], status["reasons"]) == ({"accepted": 1, "rejected": 1}, {"not_offered": 1})
        assert board.diag("listen", "--codes", "YES, 0001")["candidates"][0]["code"] == "0001"
        assert status["sha256"] == digest(small_bundle) and status["latency_ms"]["p95"] >= 260
        level = board.diag("level")
        assert (level["verdict"], level["floor_db"]) == ("ok", pytest.approx(-80, abs=2))
        assert board.diag("selftest")["passed"]
        assert {"kind": "station", "code": "0001", "name": "부산"} in board.diag("vocabulary")["entries"]
        for command, shown in (("status", "uptime_s"), ("level", "floor"), ("vocabulary", "0001\t부산\tstation")):
            assert shown in run("diag", "--port", board.port, command).out
    with board.start():
        log = "\n".join(board.diag("log")["lines"])
    assert log.count("ready on") == 2 and "not_offered" in log and "부산" not in log


def test_bench_times_the_board_and_gives_way_to_a_sale(board):
    with board.start():
        report = board.diag("bench", "--seconds", 0.3)
        assert report["names"] == board.controller.hello()["names"] and report["memory_mb"] > 50
        assert 0 < report["name"]["p50_ms"] <= report["name"]["p95_ms"]
        with ThreadPoolExecutor() as pool:
            timing = pool.submit(board.diag, "bench")
            while not timing.done():
                assert board.controller.listen().result["candidates"][0]["name"] == "부산"
            assert "gives way to a sale: try again after it (busy)" in timing.result()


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
            return controller.request("status")["memory_mb"], log.count("compiling for this machine")

    cold = {**os.environ, "XDG_CACHE_HOME": str(tmp_path)}
    (first, told), (second, told_in_all) = memory(), memory()
    assert (told, told_in_all) == (1, 1) and first < 1.15 * second


def test_settings_take_effect_and_last_and_keep_comments(board):
    path = default_key_path().with_name("settings.toml")
    path.write_text("# our hall echoes\npause_ms = 300  # measured\n")
    with board.start():
        assert board.diag("set", "accept", "1")["accept"] == 1
        assert board.diag("listen")["status"] == "confirm"
        assert "accept" in board.diag("set", "accept", "0.2")
        assert "not one of the tunable" in board.diag("set", "port", "1")
    with board.start():
        assert (board.diag("get")["accept"], board.diag("get")["pause_ms"]) == (1, 300)
        assert board.diag("set", "accept", "default")["accept"] < 1
    assert path.read_text() == "# our hall echoes\npause_ms = 300  # measured\n"


def test_a_recording_reaches_the_laptop_and_not_the_boards_disk(board, tmp_path, home):
    with board.start():
        before = set(home.rglob("*"))
        board.diag("record", tmp_path / "r.wav", "--seconds", 1)
        assert set(home.rglob("*")) == before
    samples, rate = soundfile.read(tmp_path / "r.wav")
    assert (len(samples), rate, samples.std()) == (16000, 16000, pytest.approx(1e-4, rel=0.2))


def test_a_recording_that_could_not_be_saved_is_not_made(board, tmp_path):
    with board.start():
        assert "in a folder that exists" in board.diag("record", tmp_path / "none" / "r.wav")
        assert "recording" not in "\n".join(board.diag("log")["lines"])


@pytest.mark.parametrize(
    ("arguments", "limits"),
    [
        ("bench --seconds 31", "from 0.1 to 30"),
        ("record r.wav --seconds 0.01", "from 0.1 to 30"),
        ("listen --timeout 5000", "from 0.1 to 600"),
        ("log --lines 501", "from 1 to 500"),
    ],
)
def test_limits_are_told_in_the_options_own_units(run, capsys, arguments, limits):
    with pytest.raises(SystemExit):
        run("diag", *arguments.split())
    assert limits in capsys.readouterr().err


def test_naming_the_default_bundle_keeps_its_updates(run, small_bundle, other_bundle):
    store, out = BundleStore(None), run("install", small_bundle, "--bundle", "standard").out
    assert store.load().sha256 == digest(small_bundle) and str(store.folder) in out
    assert BundleStore("lite").load().sha256 == digest(locate("lite"))

    store.folder.rename(store.folder.with_name("standard"))  # where earlier releases kept them
    run("install", other_bundle)
    assert BundleStore("standard").load().sha256 == digest(small_bundle)


def test_update_restart_and_rollback(board, small_bundle, other_bundle):
    with board.start():
        old = board.controller.hello()["vocabulary"]
        assert "no earlier bundle" in board.diag("rollback")
        assert board.diag("update", other_bundle)["sha256"] == digest(other_bundle)
        assert eventually(lambda: board.notices)[-1]["vocabulary"] != old
        assert board.controller.listen().result["candidates"][0]["code"] == "77"
    with board.start():
        assert board.diag("status")["sha256"] == digest(other_bundle)
        assert board.diag("rollback")["sha256"] == digest(small_bundle)
        assert board.controller.hello()["vocabulary"] == old


def test_a_bad_bundle_changes_nothing(run, board, small_bundle, tmp_path):
    (bad := tmp_path / "bad.svb").write_bytes(small_bundle.read_bytes()[:-1] + b"x")
    with board.start():
        assert "checksum" in board.diag("update", bad)
        assert "not a stationvoice bundle" in board.diag("update", ROOT / "README.md")
        assert "checksum" in run("install", bad, "--bundle", small_bundle).err
        assert board.diag("status")["sha256"] == digest(small_bundle)


def test_a_local_install_is_picked_up_and_a_damaged_one_falls_back(run, board, small_bundle, other_bundle):
    with board.start():
        assert run("install", other_bundle, "--bundle", small_bundle).status == 0
        eventually(lambda: board.controller.hello()["names"] == 6)
        next(BundleStore(str(small_bundle)).folder.glob("*.svb")).write_bytes(b"")
        assert "would not load" in board.diag("selftest")
    with board.start():
        status = board.diag("status")
        assert (status["sha256"], status["faults"]) == (digest(small_bundle), ["bundle_fallback"])
        board.diag("update", other_bundle)
        assert board.diag("status")["faults"] == []


def test_an_update_resumes_after_the_service_is_killed(board):
    class Interrupted(Exception):
        pass

    def kill_midway(done, total):
        totals.append(total)
        if done == 30:
            process.kill()
            raise Interrupted

    totals, bundle = [], locate("lite").read_bytes()
    with board.start() as process, pytest.raises(Interrupted):
        Technician(board.controller, default_key_path()).update(bundle, kill_midway)
    with board.start():
        reply = Technician(board.controller, default_key_path()).update(bundle, lambda _, total: totals.append(total))
    assert (totals[-1], reply["sha256"]) == (totals[0] - 30, digest(locate("lite")))


@pytest.mark.parametrize(("knows_pieces", "most_bytes"), [(True, 70_000), (False, 250_000)])
def test_a_new_vocabulary_sends_little(run, tmp_path, monkeypatch, knows_pieces, most_bytes):
    if not knows_pieces:  # a board of an earlier release
        monkeypatch.delitem(requests._BY_OP, "update_pieces")
    names = (ROOT / "models/korail.tsv").read_text("utf-8") + "9999\t새터\n"
    (tmp_path / "s.tsv").write_text(names, "utf-8")
    run("vocab", tmp_path / "s.tsv", "-o", tmp_path / "b.svb")
    run("key", tmp_path / "key")
    with NullModem() as cable, serving(tmp_path, None, ScriptedSource(), port=cable.board):
        out = run(
            "diag", "--port", cable.controller, "--key", tmp_path / "key", "--json", "update", tmp_path / "b.svb"
        ).out
    assert json.loads(out)["bytes_sent"] < most_bytes  # the names and the units, of 8.9 MB


KILLED_AT_A_STEP = """
import os, signal, sys
from stationvoice.service.store import BundleStore
store, data, left = BundleStore(sys.argv[1]), open(sys.argv[2], "rb").read(), int(sys.argv[3])

def before_each_change(event, arguments):
    global left
    if event in ("open", "os.rename", "os.remove") and (type(arguments[0]) is int or "bundles" in str(arguments[0])):
        left -= 1
        if left == 0:
            os.kill(os.getpid(), signal.SIGKILL)

sys.addaudithook(before_each_change)
store.install(data)
"""


def test_a_kill_at_any_step_of_a_switch_leaves_a_working_bundle(small_bundle, other_bundle):
    store, survivors, lite = BundleStore(str(small_bundle)), [], locate("lite")
    for step in range(1, 99):
        for path in (small_bundle, other_bundle):
            store.install(path.read_bytes())
        done = subprocess.run([sys.executable, "-c", KILLED_AT_A_STEP, small_bundle, lite, str(step)], check=False)
        loaded = store.load()
        assert not loaded.is_fallback
        survivors.append(loaded.sha256)
        if done.returncode != -signal.SIGKILL:
            break
    assert done.returncode == 0 and len(survivors) > 10
    assert list(dict.fromkeys(survivors)) == [digest(other_bundle), digest(lite)]


def test_wrong_replayed_and_missing_keys_change_nothing(run, tmp_path, small_bundle):
    def attempt(key, challenge, count=0):
        return controller.request("signed", body=body, mac=signature(key, challenge, count, body))

    def refused(error, action):
        with pytest.raises(Refused, match=error):
            action()
        assert controller.request("get")["pause_ms"] == 260

    def fresh():
        return controller.request("challenge")["challenge"]

    body = pack({"op": "set", "id": 0, "name": "pause_ms", "value": "500"})
    with (
        NullModem() as cable,
        serving(tmp_path, small_bundle, ScriptedSource(), port=cable.board),
        Controller(cable.controller) as controller,
    ):
        refused("no_key", lambda: attempt(b"", fresh()))
        run("key", tmp_path / "key")
        key = read_key(tmp_path / "key")
        assert (tmp_path / "key").stat().st_mode & 0o077 == 0
        assert "--rotate" in run("key", tmp_path / "key").err
        for op in ("rollback", "update_commit"):
            refused("wrong_key", lambda op=op: controller.request(op))
        refused("wrong_key", lambda: controller.request("record", milliseconds=100))
        refused("wrong_key", lambda: attempt(bytes(32), fresh()))

        assert attempt(key, challenge := fresh())["pause_ms"] == 500
        Technician(controller, tmp_path / "key").signed("set", name="pause_ms", value="default")
        refused("wrong_key", lambda: attempt(key, challenge))
        body = pack({"op": "set", "id": 0, "name": "onset_db", "value": "9"})
        attempt(key, challenge := fresh())
        refused("wrong_key", lambda: attempt(key, challenge))

        run("key", tmp_path / "key", "--rotate")
        refused("wrong_key", lambda: attempt(key, fresh()))
        technician = Technician(controller, tmp_path / "key")
        refused("update_begin first", lambda: technician.signed("update_commit"))
        technician.signed("update_begin", sha256=bytes(32), size=100)
        refused("past the end", lambda: technician.signed("update_block", block=0, data=zlib.compress(bytes(10**7))))
        squeezer = zlib.compressobj(zdict=b"other pieces")
        data = squeezer.compress(b"other pieces") + squeezer.flush()
        refused("those pieces", lambda: technician.signed("update_block", block=0, data=data, pieces=[0, 10**6]))
        refused("bad_request", lambda: technician.signed("update_pieces", blocks=list(range(33))))
        refused("not the bundle that was announced", lambda: technician.signed("update_commit"))
