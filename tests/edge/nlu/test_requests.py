"""Spoken requests, from audio to slots."""

import json

import numpy as np
import pytest
import soundfile

from benchmarks.harness.rig import ScriptedSource, serving
from stationvoice import Reason, Recognizer, Status
from stationvoice_bridge import Controller
from stationvoice_bridge.errors import Refused
from stationvoice_bridge.transport.null_modem import NullModem

ASKED = {"origin": "대전", "destination": "부산"}


def test_a_spoken_request(small, say, run, small_bundle, tmp_path):
    samples = say("대전서 부산까지요")
    result = small.recognize(samples, 16000, sentence=True)
    assert (result.slots, [c.code for c in result.candidates[:2]]) == (ASKED, ["0002", "0001"])
    assert small.recognize(samples, 16000, ["0001"], sentence=True).reason is Reason.NOT_OFFERED
    soundfile.write(tmp_path / "a.wav", samples, 16000)
    lines = run(
        "recognize", "--sentence", "--json", "--bundle", small_bundle, tmp_path / "a.wav", tmp_path / "none"
    ).out
    assert [json.loads(line)["slots"] for line in lines.splitlines()] == [ASKED, {}]
    assert "slots" not in small.recognize(samples, 16000).as_dict()


@pytest.mark.parametrize("level", [0, 0.05])
def test_no_speech_is_no_request(level):
    result = Recognizer.load().recognize(np.random.default_rng(0).normal(0, level, 32000), 16000, sentence=True)
    assert (result.status, result.slots) == (Status.REJECTED, {})


def test_real_talks_are_not_accepted(shared):
    recognizer, files = Recognizer.load(), sorted((shared / "data/speech/pansori/pan00").glob("*.opus"))[:40]
    statuses = [recognizer.recognize_file(file, sentence=True).status for file in files]
    assert Status.ACCEPTED not in statuses and statuses.count(Status.REJECTED) >= 20


def test_over_serial_with_a_pause_in_the_request(tmp_path, small_bundle, say):
    script = ScriptedSource()
    script.clip = np.concatenate([say("대전서")[:-1600], say("부산까지요")[1600:]])
    with (
        NullModem() as cable,
        serving(tmp_path, small_bundle, script, port=cable.board),
        Controller(cable.controller) as board,
    ):
        assert board.hello()["sentences"] is True
        assert board.listen(sentence=True).result["slots"] == ASKED
        refused = board.listen(codes=["YES"], sentence=True).result
        assert (refused["reason"], refused["slots"], refused["text"], refused["candidates"]) == (
            "not_offered",
            {},
            "",
            [],
        )


def test_a_bundle_with_no_domain_says_so(tmp_path, small_bundle, corpus, run):
    bare = tmp_path / "bare.svb"
    assert run("vocab", corpus / "stations.tsv", "--bundle", small_bundle, "--no-domain", "-o", bare).status == 0
    assert "no domain" in run("understand", "부산", "--bundle", bare).err
    with (
        NullModem() as cable,
        serving(tmp_path, bare, ScriptedSource(), port=cable.board),
        Controller(cable.controller) as board,
    ):
        assert board.hello()["sentences"] is False
        with pytest.raises(Refused, match="no domain"):
            board.listen(sentence=True)
