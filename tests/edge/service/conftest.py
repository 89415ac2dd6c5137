"""A real service on pseudo-terminals: `rig` runs it in this process, and `board` as a process of its own."""

import contextlib
import hashlib
import json
from types import SimpleNamespace

import pytest

from benchmarks.harness.rig import ScriptedSource, service_process, serving
from stationvoice_bridge import Controller, LinkReset
from stationvoice_bridge.transport.null_modem import NullModem
from tests.conftest import write_table


def digest(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


@pytest.fixture
def other_bundle(run, small_bundle, tmp_path):
    stations = write_table(tmp_path / "other.tsv", ["code", "name"], [("77", "부산"), ("78", "대구")])
    assert run("vocab", stations, "--bundle", small_bundle, "-o", tmp_path / "other.svb").status == 0
    return tmp_path / "other.svb"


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
