import contextlib

import pytest

from stationvoice_bridge import BridgeError, Controller, Ending, LinkReset, PortSettings, Refused
from stationvoice_bridge.protocol.messages import pack, unpack
from stationvoice_bridge.transport.null_modem import NullModem
from stationvoice_bridge.transport.port import Port


@contextlib.contextmanager
def scripted_board(hello, *replies):
    """Yield a controller, and the requests that reach a board which answers each listen with `replies`."""
    requests = []

    def answer(event, session):
        if isinstance(event, bytes):
            requests.append(request := unpack(event))
            for reply in [{"op": "hello", "protocol": 1, **hello}] if request["op"] == "hello" else replies:
                port.send(pack({**reply, "id": request["id"]}), session)

    with NullModem() as cable:
        port = Port(cable.board, PortSettings(), is_controller=False, on_event=answer)
        port.start(must_open=True)
        with contextlib.closing(port), Controller(cable.controller) as controller:
            yield controller, requests


def test_partials_have_a_callback_of_their_own_and_unknown_ops_reach_neither():
    partials = [{"op": "partial", "text": text} for text in ("부산", "")]
    replies = [{"op": "listening"}, {"op": "speech"}, *partials, {"op": "new", "text": "?"}, {"op": "timeout"}]
    progress, texts = [], []
    with scripted_board({}, *replies) as (controller, _):
        assert controller.listen(on_progress=progress.append, on_partial=texts.append).ending is Ending.TIMED_OUT
        assert controller.listen(on_progress=progress.append).ending is Ending.TIMED_OUT
    assert (progress, texts) == (["listening", "speech"] * 2, ["부산", ""])


def test_barge_in_is_never_sent_to_a_board_that_would_ignore_it():
    with scripted_board({}, {"op": "timeout"}) as (controller, requests), pytest.raises(Refused, match="no barge_in"):
        controller.listen(barge_in=True)
    assert [request["op"] for request in requests] == ["hello"]


def test_barge_in_costs_one_hello_in_a_session():
    with scripted_board({"barge_in": True}, {"op": "timeout"}) as (controller, requests):
        for barge_in in (True, True, False):
            controller.listen(barge_in=barge_in)
    sent = [(request["op"], request.get("barge_in")) for request in requests]
    assert sent == [("hello", None), ("listen", True), ("listen", True), ("listen", None)]


def test_barge_in_without_a_board_ends_as_any_listen_does():
    with NullModem() as cable, Controller(cable.controller) as controller:
        assert controller.listen(barge_in=True).ending is Ending.LINK_RESET


def test_no_board_and_no_port():
    with NullModem() as cable, Controller(cable.controller) as controller, pytest.raises(LinkReset, match="baud"):
        controller.hello()
    with pytest.raises(BridgeError, match="cannot open the port /dev/nonesuch: there is no such device"):
        Controller("/dev/nonesuch")
    with NullModem() as cable, Controller(cable.controller), pytest.raises(BridgeError, match="another program"):
        Controller(cable.controller)
