from hypothesis import given
from hypothesis import strategies as st

from stationvoice_bridge.protocol.messages import pack, unpack


@given(st.binary(max_size=40))
def test_any_payload_is_a_message_or_nothing(data):
    for payload in (data, pack({"op": "ping", "id": 1, "x": 0})[:-1] + data):
        assert unpack(payload) is None or {"op", "id"} <= set(unpack(payload))
