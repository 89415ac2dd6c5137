"""Listens and faults, as the Python controller sees them."""

import numpy as np
import pytest

from benchmarks.harness.rig import ScriptedSource, eventually, hiss, serving, throttled
from stationvoice import Recognizer
from stationvoice_bridge import Controller, Ending, PortSettings, Refused
from stationvoice_bridge.protocol.messages import MAX_SALE_MESSAGE, pack
from stationvoice_bridge.transport.null_modem import NullModem
from tests.conftest import NAMES, write_table


def test_a_sale(rig, say):
    rig.script.clip, progress = say("부산"), []
    outcome = rig.controller.listen(on_progress=progress.append)
    assert (outcome.ending, progress, outcome.result["status"]) == (Ending.RESULT, ["listening", "speech"], "accepted")
    assert outcome.result["candidates"][0]["code"] == "0001"
    assert rig.controller.hello()["names"] == len(NAMES) + 4
    assert 0 < rig.controller.ping() < 5


def test_a_name_outside_the_subset_is_rejected_and_carries_no_code(rig, say):
    rig.script.clip = say("부산")
    rejected = {"status": "rejected", "reason": "not_offered", "confidence": 0, "candidates": []}
    assert rig.controller.listen(codes=["0000", "0012", "YES"]).result == rejected
    assert rig.controller.listen(codes=["0001"]).result["status"] == "accepted"
    with pytest.raises(Refused, match=r"9999 \(unknown_code\)"):
        rig.controller.listen(codes=["0001", "9999"])


def test_a_subset_settles_namesakes(run, tmp_path, small_bundle, say):
    stations = write_table(tmp_path / "s.tsv", ["code", "name"], [("1", "판교(경기)"), ("2", "판교(충남)")])
    run("vocab", stations, "--bundle", small_bundle, "-o", tmp_path / "b.svb")
    script = ScriptedSource()
    script.clip = say("판교")
    with (
        NullModem(throttled(9600)) as cable,
        serving(tmp_path, tmp_path / "b.svb", script, port=cable.board, baud=9600),
        Controller(cable.controller, PortSettings(9600)) as controller,
    ):
        results = [controller.listen(codes=codes).result for codes in (None, ["2"])]
    assert [(r["status"], [c["code"] for c in r["candidates"]]) for r in results] == [
        ("confirm", ["1", "2"]),
        ("accepted", ["2"]),
    ]


def test_time_out_and_cancel(rig, say):
    rig.script.clip = hiss(1)
    assert rig.controller.listen(timeout=1).ending is Ending.TIMED_OUT
    rig.script.clip = say("부산")  # its result is already on the way when the cancel comes
    assert rig.controller.listen(on_progress=lambda _: rig.controller.cancel()).ending is Ending.CANCELLED
    assert not rig.controller.cancel()
    rig.script.clip = say("서울")
    assert rig.controller.listen().result["candidates"][0]["name"] == "서울"


def test_nothing_is_recognised_unasked(rig, say):
    rig.script.play(np.concatenate([say("부산"), hiss(1)]))
    rig.script.clip = hiss(1)
    assert rig.controller.listen(timeout=1).ending is Ending.TIMED_OUT


def test_diagnostics_give_way_to_a_sale(rig, say):
    def sell(progress):
        if progress == "listening":
            rig.script.clip = say("부산")
            sold.append(rig.controller.listen().result["status"])

    sold = []
    with pytest.raises(Refused, match="a sale has begun"):
        rig.laptop.listen(on_progress=sell)

    def meddle(progress):
        if progress == "listening":
            with pytest.raises(Refused, match="a sale is under way"):
                rig.laptop.listen()
            assert rig.laptop.request("selftest")["passed"]
            rig.script.play(np.concatenate([hiss(0.5), say("부산"), hiss(1)]))

    rig.script.clip = None
    assert [*sold, rig.controller.listen(on_progress=meddle).result["status"]] == ["accepted"] * 2


def test_a_dead_microphone_is_a_fault_until_it_hears_again(rig):
    rig.script.play(np.zeros(64000, np.float32))
    eventually(lambda: rig.controller.faults == {"microphone_dead"})
    assert rig.laptop.request("level")["verdict"] == "dead"
    rig.script.play(hiss(1))
    eventually(lambda: not rig.controller.faults)


def listen_once(folder, bundle, clip, **options):
    script = ScriptedSource()
    script.clip = clip
    with (
        NullModem() as cable,
        serving(folder, bundle, script, port=cable.board),
        Controller(cable.controller) as controller,
    ):
        return controller.listen(**options).result


def message_bytes(result):
    return len(pack({"op": "result", "id": 2**32 - 1, **result}))


def test_a_result_over_the_size_limit_loses_its_last_candidates(run, tmp_path, small_bundle, say):
    namesakes = [(f"{i:060}", f"판교({chr(0xAC00 + i) * 40})") for i in range(15)]
    stations = write_table(tmp_path / "s.tsv", ["code", "name"], namesakes)
    assert run("vocab", stations, "--bundle", small_bundle, "-o", tmp_path / "b.svb").status == 0
    whole = Recognizer.load(tmp_path / "b.svb").recognize(say("판교"), 16000).as_dict()
    assert len(whole["candidates"]) == 15 and message_bytes(whole) > MAX_SALE_MESSAGE == 2048

    sent = listen_once(tmp_path, tmp_path / "b.svb", say("판교"))
    kept = len(sent["candidates"])
    assert sent["status"] == "confirm"
    assert [c["code"] for c in sent["candidates"]] == [c["code"] for c in whole["candidates"][:kept]]
    assert message_bytes(sent) <= 2048 < message_bytes({**sent, "candidates": whole["candidates"][: kept + 1]})


@pytest.mark.parametrize(("slots", "fits"), [(4, True), (8, False)])
def test_slots_over_the_size_limit_are_rejected_as_too_long(run, tmp_path, small_bundle, say, slots, fits):
    values = {f"slot{i}": str(i) * 90 for i in range(slots)}
    lines = ['requests = ["order"]', "[slots]", *(f'{slot} = "text"' for slot in values), "[templates.order]"]
    lines.append(f'"부산" = "{"; ".join(f"{slot} = {value}" for slot, value in values.items())}"')
    (tmp_path / "d.toml").write_text("\n".join(lines), "utf-8")
    options = ("--bundle", small_bundle, "--domain", tmp_path / "d.toml", "-o", tmp_path / "b.svb")
    stations = write_table(tmp_path / "s.tsv", ["code", "name"], [("1", "목포")])
    assert run("vocab", stations, *options).status == 0
    whole = Recognizer.load(tmp_path / "b.svb").recognize(say("부산"), 16000, sentence=True).as_dict()
    assert whole["slots"] == values and len(whole["candidates"]) == slots
    assert (message_bytes(whole) <= 2048) is fits

    sent = listen_once(tmp_path, tmp_path / "b.svb", say("부산"), sentence=True)
    if fits:
        assert (sent["slots"], len(sent["candidates"])) == (values, slots)
    else:
        empty = {"confidence": 0, "candidates": [], "text": "", "slots": {}}
        assert sent == {"status": "rejected", "reason": "too_long", **empty}
