"""The rules, on constructed log odds."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from stationvoice.endpoint.detector import DELAYS
from stationvoice.endpoint.endpointer import Endpointer, EndpointSettings, Segment


def run(*tracks, guard=0):
    """Each track is what one of the detector's delays says of each step. Gives each segment, and when it was found."""
    endpointer, found = Endpointer(EndpointSettings(), guard, now=0), []
    tracks = [np.pad(track, (max(DELAYS), 60), constant_values=-9) for track in (tracks * 3)[:3]]
    for now in range(max(DELAYS), len(tracks[0])):
        if segment := endpointer.step(np.array([t[now - delay] for t, delay in zip(tracks, DELAYS, strict=True)])):
            found.append((segment, endpointer.now))
    return endpointer, found


def track(*lengths, odds=4.0):
    """Quiet and active stretches in turn."""
    return np.concatenate([np.full(length, odds if i % 2 else -9.0) for i, length in enumerate(lengths)])


def test_a_pause_ends_a_segment_and_a_shorter_gap_does_not():
    assert run(track(10, 20, 8, 20, 30, 15))[1] == [(Segment(10, 58), 70), (Segment(88, 103), 115)]


def test_a_click_is_no_onset():
    assert run(track(10, 3))[1] == []


def test_speech_that_only_the_late_estimate_finds():
    _, found = run(track(30), track(30), track(10, 20))
    assert [segment for segment, _ in found] == [Segment(10, 30)]


def test_a_revised_estimate_lowers_the_nearness():
    endpointer, [(segment, _)] = run(track(10, 20), track(10, 20), track(10, 20, odds=-1.0))
    assert endpointer.nearness(segment) == -1


def test_a_short_gap_parts_a_prompt_from_the_passenger():
    assert [segment for segment, _ in run(track(0, 20, 10, 20), guard=25)[1]] == [Segment(0, 20), Segment(30, 50)]


@given(st.lists(st.tuples(st.integers(15, 60), st.integers(4, 60)), max_size=6))
def test_every_stretch_between_pauses_is_found_once(stretches):
    lengths = [1, 0, *(length for pair in stretches for length in pair)]
    ends = np.cumsum(lengths).tolist()
    assert [segment for segment, _ in run(track(*lengths))[1]] == list(zip(ends[2::2], ends[3::2], strict=True))
