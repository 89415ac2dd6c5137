"""Every request has one handler, and those that need the service key get no further without it."""

import contextlib
import zlib

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from benchmarks.harness.rig import ScriptedSource, serving
from stationvoice.endpoint.endpointer import EndpointSettings
from stationvoice.service.dispatch import Dispatcher, handles
from stationvoice.service.updates import Updater
from stationvoice_bridge import Controller, Refused
from stationvoice_bridge.client.technician import Technician
from stationvoice_bridge.protocol import requests
from stationvoice_bridge.protocol.keys import read_key, signature
from stationvoice_bridge.protocol.messages import pack
from stationvoice_bridge.transport.null_modem import NullModem

junk = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.floats(width=32) | st.text(max_size=4) | st.binary(),
    lambda inner: st.lists(inner, max_size=3),
    max_leaves=4,
)
FIELDS = sorted({field for kind in requests.BY_OP.values() for field in kind.__struct_fields__} - {"id"})


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.sampled_from(sorted({*requests.BY_OP, "dance"} - {"listen", "cancel"})),
    st.dictionaries(st.sampled_from(FIELDS), junk),
)
def test_any_request_is_answered(rig, op, fields):
    with contextlib.suppress(Refused):
        assert isinstance(rig.controller.request(op, **fields), dict)


def test_wrong_replayed_and_missing_keys_change_nothing(run, tmp_path, small_bundle):
    def attempt(key, challenge, count=0):
        return controller.request("signed", body=body, mac=signature(key, challenge, count, body))

    def refused(error, action):
        with pytest.raises(Refused, match=error):
            action()
        assert controller.request("get")["pause_ms"] == EndpointSettings().pause_ms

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
        refused("sent unsigned", lambda: technician.signed("status"))
        refused("update_begin first", lambda: technician.signed("update_commit"))
        refused("update_begin first", lambda: technician.signed("update_block", block=0, data=b""))
        technician.signed("update_begin", sha256=bytes(32), size=100)
        refused("past the end", lambda: technician.signed("update_block", block=0, data=zlib.compress(bytes(10**7))))
        compressor = zlib.compressobj(zdict=b"other pieces")
        data = compressor.compress(b"other pieces") + compressor.flush()
        refused("those pieces", lambda: technician.signed("update_block", block=0, data=data, pieces=[0, 10**6]))
        refused("bad_request", lambda: technician.signed("update_pieces", blocks=list(range(33))))
        refused("not the bundle that was announced", lambda: technician.signed("update_commit"))


def test_a_request_with_no_handler_stops_the_service_from_starting(tmp_path, small_bundle, monkeypatch):
    monkeypatch.delattr(Updater, "_on_rollback")
    with (
        pytest.raises(TypeError, match=r"no handler: Rollback$"),
        serving(tmp_path, small_bundle, ScriptedSource(), port="loop://"),
    ):
        pass


def test_a_second_handler_for_a_request_is_an_error(tmp_path):
    class Rival:
        @handles(requests.Challenge)
        def on_challenge(self, client, request): ...

    with pytest.raises(TypeError, match="Challenge has two handlers"):
        Dispatcher(tmp_path / "key", None, [Rival()])
