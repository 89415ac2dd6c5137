import json

import pytest

from benchmarks.harness.rig import ScriptedSource, eventually, serving
from stationvoice.bundle.format import locate
from stationvoice.service.store import BundleStore
from stationvoice_bridge.client.technician import Technician
from stationvoice_bridge.protocol.keys import default_key_path
from stationvoice_bridge.transport.null_modem import NullModem
from tests.conftest import ROOT
from tests.edge.service.conftest import digest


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


def test_a_new_vocabulary_sends_little(run, tmp_path):
    names = (ROOT / "models/korail.tsv").read_text("utf-8") + "9999\t새터\n"
    (tmp_path / "s.tsv").write_text(names, "utf-8")
    run("vocab", tmp_path / "s.tsv", "-o", tmp_path / "b.svb")
    run("key", tmp_path / "key")
    with NullModem() as cable, serving(tmp_path, None, ScriptedSource(), port=cable.board):
        options = ("--port", cable.controller, "--key", tmp_path / "key", "--json")
        out = run("diag", *options, "update", tmp_path / "b.svb").out
    assert json.loads(out)["bytes_sent"] < 70_000  # the names and the units, of 8.9 MB
