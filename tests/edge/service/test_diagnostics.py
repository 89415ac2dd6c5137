"""`diag` against a service in a process of its own."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks.harness.rig import hiss, serving
from stationvoice.service.settings import Settings
from stationvoice_bridge.transport.null_modem import NullModem
from tests.edge.service.conftest import digest
from tests.edge.service.scenes import MultichannelSource


def test_the_commands_that_need_no_key(run, board, small_bundle, corpus):
    with board.start():
        heard = board.diag("listen")
        from_file = json.loads(run("recognize", corpus / "test-51-1.wav", "--bundle", small_bundle, "--json").out)
        assert list(heard) == list(from_file)[1:]
        assert heard["candidates"][0] == {**from_file["candidates"][0], "confidence": heard["confidence"]}
        assert board.diag("listen", "--codes", "YES,NO")["reason"] == "not_offered"
        status = board.diag("status")
        assert (status["listens"], status["reasons"]) == ({"accepted": 1, "rejected": 1}, {"not_offered": 1})
        assert board.diag("listen", "--codes", "YES, 0001")["candidates"][0]["code"] == "0001"
        assert status["sha256"] == digest(small_bundle) and status["latency_ms"]["p50"] >= Settings().long_pause_ms
        assert status["waited_for_more"] == 0
        assert run("diag", "--port", board.port, "listen").err == "listening\nspeech\npartial\t부산\n"
        assert "needs the setting echo_channel" in board.diag("listen", "--barge-in")
        level = board.diag("level")
        assert (level["verdict"], level["floor_db"]) == ("ok", pytest.approx(-80, abs=2))
        assert board.diag("selftest")["passed"]
        assert {"kind": "station", "code": "0001", "name": "부산"} in board.diag("vocabulary")["entries"]
        for command, shown in (("status", "uptime_s"), ("level", "floor"), ("vocabulary", "0001\t부산\tstation")):
            assert shown in run("diag", "--port", board.port, command).out
    with board.start():
        log = "\n".join(board.diag("log")["lines"])
    assert log.count("ready on") == 2 and "not_offered" in log and "부산" not in log


def test_level_shows_each_channel_and_judges_the_passengers(run, tmp_path, small_bundle, monkeypatch):
    script = MultichannelSource(3)
    script.play(script.compose(9, {0: [(0, hiss(9, 2.0))], 2: [(0, hiss(9, 0.01))]}).clip(-1, 1))
    with NullModem() as cable, serving(tmp_path, small_bundle, script, port=cable.board, channel=2):
        command = ("diag", "--port", cable.controller, "level", "--seconds", 0.4)
        level, lines = json.loads(run(*command, "--json").out), run(*command).out.splitlines()
        monkeypatch.setattr("sys.stdout.isatty", lambda: True)
        live = run(*command).out
    loud, quiet, passengers = level.pop("channels")
    assert level == {**passengers, "channel": 2, "verdict": "ok"}
    assert list(passengers) == ["level_db", "floor_db", "peak_db", "clipped"]
    assert [quiet["level_db"], passengers["level_db"]] == pytest.approx([-54, -40], abs=1)
    assert loud["clipped"] > 0.1 and passengers["clipped"] == 0
    assert [line[:3] for line in lines[:3]] == ["  0", "  1", "> 2"] and "-40 dB" in lines[2]
    assert lines[3:] == ["the passenger's channel is 2: ok"]
    assert live == "\r\x1b[J{0}\r\x1b[A\x1b[A\x1b[A\x1b[J{0}\n".format("\n".join(lines))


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
