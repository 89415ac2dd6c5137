"""`evaluate --live`, and the scenes that it composes."""

import json

import numpy as np
import pytest
import soundfile

from benchmarks.harness.rig import RATE, hiss
from stationvoice import Candidate, Reason, Result, Status
from stationvoice_tools.corpus.audio import speech_power
from stationvoice_tools.live.rooms import reverberated, synthetic_hall, trimmed
from stationvoice_tools.live.scenes import KINDS, Material, Word, compose
from stationvoice_tools.live.trials import Trial, summarise_trials


@pytest.fixture
def hall(tmp_path):
    soundfile.write(tmp_path / "room.wav", 0.01 * synthetic_hall(np.random.default_rng(4)), RATE, "FLOAT")
    soundfile.write(tmp_path / "noise.wav", hiss(5, 0.05), RATE)
    return "--live", "--rooms", tmp_path / "room.wav", "--noise", tmp_path / "noise.wav"


@pytest.mark.parametrize("drr_db", [-12, 3, 15])
def test_a_talker_gets_the_distance_and_level_asked_for(drr_db):
    room, burst = np.zeros(RATE, np.float32), hiss(0.1, 1)
    room[0], room[RATE // 2] = 1, 0.3  # one late echo, which can be told from the direct sound
    wet = reverberated(burst, room, drr_db, level_db=-6)
    direct, late = (np.square(part).sum() for part in np.split(wet, [RATE // 4]))
    assert 10 * np.log10(direct / late) == pytest.approx(drr_db, abs=0.01)
    assert 10 * np.log10(speech_power(wet[: len(burst)], RATE)) == pytest.approx(-6, abs=0.01)


def test_a_scene_has_its_snr_and_is_repeatable(say):
    names = [Word(trimmed(say(name)), name, "", frozenset([name])) for name in ("부산", "대전")]
    material = Material(names, [synthetic_hall(np.random.default_rng(0))], [hiss(5)], 15, names, names, names)
    scene = compose("passenger", material, 1)
    speech, noise = speech_power(scene.channels[scene.spoken, 0], RATE), scene.channels[: scene.listen_at].var()
    assert (scene.answer.text, 10 * np.log10(speech / noise - 1)) == ("대전", pytest.approx(15, abs=0.3))
    for kind in KINDS:
        assert np.array_equal(compose(kind, material, 3).channels, compose(kind, material, 3).channels)


def test_each_outcome_is_counted_where_it_belongs():
    def result(status, code, reason=None):
        return Result(status, reason, 0.9, (Candidate("station", code, code, 0.9),))

    right = frozenset("a")
    summary = summarise_trials(
        [
            Trial(right, result(Status.ACCEPTED, "a"), result(Status.CONFIRM, "a"), 0.3, 0.8),
            Trial(right, result(Status.ACCEPTED, "b")),
            Trial(right, result(Status.CONFIRM, "a")),
            Trial(right, result(Status.REJECTED, "a", Reason.TOO_EARLY)),
            Trial(frozenset(), result(Status.ACCEPTED, "a")),
            Trial(frozenset(), None),
        ]
    )
    counts = [(rate.count, rate.total) for rate in (getattr(summary, name) for name in summary.__struct_fields__[:8])]
    assert counts == [(2, 4), (1, 4), (1, 4), (2, 6), (1, 6), (1, 6), (1, 6), (1, 6)]
    assert (summary.partial_ms_p95, summary.result_ms_p95) == (300, 800)


def test_the_command_on_synthetic_speech(run, corpus, small_bundle, hall):
    command = "evaluate", corpus / "test.tsv", "--bundle", small_bundle, *hall, "--snr", 25
    scenes = json.loads(run(*command, "--count", 6, "--json").out)["scenes"]
    assert scenes.keys() == KINDS.keys() - {"yes_first", "bystander"}
    assert not any(scene["accepted_wrong"]["count"] for scene in scenes.values())
    assert scenes["passenger"]["first"]["count"] >= 5 and scenes["over_prompt"]["first"]["count"] >= 4
    assert scenes["noise"]["timed_out"]["count"] == scenes["prompt_alone"]["timed_out"]["count"] == 6
    assert run(*command, "--count", 1, "--scenes", "noise").out.splitlines()[1].split()[0] == "noise"


def test_slips_are_named(run, corpus, small_bundle, hall):
    command = "evaluate", corpus / "test.tsv", "--bundle", small_bundle
    assert "needs --rooms and --noise" in run(*command, "--live").err
    assert "--count needs --live" in run(*command, "--count", 3).err
    assert "no scene 'yes_first'" in run(*command, *hall, "--scenes", "yes_first").err
    assert "two or more" in run("evaluate", corpus / "train.tsv", "--bundle", small_bundle, *hall).err


def test_real_speech_in_real_halls(run, shared, tmp_path):
    data, bundle = shared / "data", tmp_path / "task.svb"
    assert run("vocab", data / "tasks/talk-words/vocabulary.tsv", "--no-domain", "-o", bundle).status == 0
    hall = "--live", "--rooms", data / "rooms/halls-test", "--noise", data / "noise/test", "--count", 50, "--json"
    kinds = "--scenes", "passenger,announcement,correction,noise"
    scenes = json.loads(run("evaluate", data / "tasks/talk-words/test.tsv", "--bundle", bundle, *hall, *kinds).out)[
        "scenes"
    ]
    assert sum(scene["accepted_wrong"]["count"] for scene in scenes.values()) <= 1
    assert scenes["passenger"]["first"]["rate"] >= scenes["passenger"]["first_as_file"]["rate"] - 0.08
    assert scenes["correction"]["first"]["rate"] >= 0.6
    assert scenes["announcement"]["timed_out"]["rate"] >= 0.6 and scenes["noise"]["timed_out"]["rate"] == 1
