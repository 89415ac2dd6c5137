from hypothesis import given
from hypothesis import strategies as st

from stationvoice_bridge.transport.frames import MAX_PAYLOAD, MAX_WIRE_BYTES, Frame, FrameParser, Kind

ids = st.integers(0, 2**32 - 1)
payloads = st.binary(max_size=MAX_PAYLOAD) | st.integers(235, MAX_PAYLOAD).map(lambda size: b"\xff" * size)
frames = st.builds(Frame, st.sampled_from(Kind), ids, ids, st.integers(0, 255), payloads)


@given(st.lists(st.tuples(st.binary(max_size=700), frames), max_size=4), st.integers(1, 900))
def test_frames_come_through_any_garbage_in_any_chunks(sent, chunk):
    line, parser = b"".join(garbage + frame.encode() for garbage, frame in sent), FrameParser()
    assert [f for i in range(0, len(line), chunk) for f in parser.feed(line[i : i + chunk])] == [f for _, f in sent]
    assert all(len(frame.encode()) <= MAX_WIRE_BYTES for _, frame in sent)


@given(frames, st.data())
def test_a_damaged_frame_is_dropped(frame, data):
    wire = bytearray(frame.encode())
    wire[data.draw(st.integers(1, len(wire) - 2))] ^= data.draw(st.integers(1, 255))
    assert FrameParser().feed(bytes(wire)) in ([], [frame])
