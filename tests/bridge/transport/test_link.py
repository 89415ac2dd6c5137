import collections
import itertools
import random
import re

from hypothesis import given
from hypothesis import strategies as st

from benchmarks.harness.rig import damaging
from stationvoice_bridge.protocol.messages import pack
from stationvoice_bridge.transport.frames import MAX_PAYLOAD, Frame, Kind
from stationvoice_bridge.transport.link import MAX_MESSAGE, SILENCE_SECONDS, Change, Link
from tests.conftest import ROOT


@given(st.integers(0, 2**32), st.sampled_from([0.0002, 0.002]))
def test_messages_arrive_once_and_in_order_and_never_cross_a_restart(seed, damage):
    chance, line, serial = random.Random(seed), damaging(damage, seed), itertools.count()
    links, on_wire = [Link(True, 115200), Link(False, 115200)], [collections.deque(), collections.deque()]
    sent, received = collections.defaultdict(list), collections.defaultdict(list)
    for tick in range(1500):
        now, end = tick / 100, tick % 2
        if tick < 800 and chance.random() < 0.005:
            links[end] = Link(end == 0, 115200)
        link = links[end]
        while on_wire[end] and chance.random() < 0.8:  # bytes from before a restart may still be in a buffer
            link.receive(on_wire[end].popleft(), now)
            received[link._session, 1 - end] += [event for event in link.events() if isinstance(event, bytes)]
        if link.up and tick < 900 and chance.random() < 0.03:
            message = b"%d," % next(serial) * chance.choice([1, 10, 300 if damage < 0.001 else 20])
            link.send(message)
            sent[link._session, end].append(message)
        if data := link.outgoing(now):
            on_wire[1 - end].append(line(data))
    assert all(messages == sent[key][: len(messages)] for key, messages in received.items())
    session = links[0]._session
    assert links[0].up and session == links[1]._session
    assert [received[session, end] for end in (0, 1)] == [sent[session, end] for end in (0, 1)]


def connected():
    controller, board = Link(True, 9600), Link(False, 9600)
    board.receive(controller.outgoing(0), 0)
    controller.receive(board.outgoing(0), 0)
    assert controller.events() == board.events() == [Change.UP]
    return controller, board


def test_heartbeats_keep_an_idle_link_up_and_silence_ends_it():
    controller, board = connected()
    for now in range(1, 100):
        board.receive(controller.outgoing(now), now)
        controller.receive(board.outgoing(now), now)
    assert controller.events() == []
    controller.outgoing(99.01 + SILENCE_SECONDS)
    assert controller.events() == [Change.DOWN]


def test_an_endless_message_resets_the_link():
    controller, board = connected()
    for i in range(MAX_MESSAGE // MAX_PAYLOAD + 1):
        board.receive(Frame(Kind.MORE, *controller._session, i % 256, bytes(MAX_PAYLOAD)).encode(), 0)
    assert board.events() == [Change.DOWN]


def test_an_echoing_line_is_no_board():
    controller = Link(True, 9600)
    controller.receive(controller.outgoing(0), 0)
    assert not controller.up


def test_the_protocol_pages_bytes():
    page = (ROOT / "docs/protocol.md").read_text("utf-8")
    shown = re.findall(r"^(controller|board) .*\n((?: +(?:[0-9a-f]{2}\s)+)+)", page, re.M)
    controller, board = Link(True, 115200, lambda: 0x0A0B0C0D), Link(False, 115200, lambda: 0x11223344)
    candidate = {"kind": "station", "code": "0020", "name": "부산", "confidence": 0.98}
    result = {"status": "accepted", "reason": None, "confidence": 0.98, "candidates": [candidate]}
    listen = {"op": "listen", "id": 7, "timeout_ms": 5000, "codes": ["0001", "0020"]}
    said = [None, None, listen, {"op": "listening", "id": 7}, None, {"op": "result", "id": 7, **result}, None]
    assert len(shown) == len(said)
    for (sender, hexadecimal), message in zip(shown, said, strict=True):
        speaker, hearer = (controller, board) if sender == "controller" else (board, controller)
        if message:
            speaker.send(pack(message))
        wire = speaker.outgoing(0)
        assert wire.hex(" ") == " ".join(hexadecimal.split())
        hearer.receive(wire, 0)
