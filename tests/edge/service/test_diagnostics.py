"""`diag` against a service in a process of its own."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.edge.service.conftest import digest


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
