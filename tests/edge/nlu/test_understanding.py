"""Typed requests, under the shipped ticketing domain."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stationvoice import Reason, Recognizer, StationVoiceError, Status
from stationvoice.nlu.jamo import to_jamo
from stationvoice.nlu.requests import MAX_CHARACTERS
from stationvoice.nlu.understanding import NBestEntry

JOURNEY = {"origin": "서울", "destination": "부산"}


@pytest.fixture(scope="module")
def kiosk():
    return Recognizer.load()


@pytest.mark.parametrize(
    ("text", "slots"),
    [
        ("내일 아침 서울에서 부산까지 어른 두 명이요", {**JOURNEY, "date": "tomorrow", "time": "morning", "adults": 2}),
        ("부산까지 서울에서", JOURNEY),
        ("서울 부산", JOURNEY),
        ("서울역에서부산역 까 지 요", JOURNEY),
        ("서울 → 부산!", JOURNEY),
        ("부산", {"destination": "부산"}),
        ("대전 아니 대구", {"destination": "대구"}),
        ("대전에서 아니 서울 부산까지", JOURNEY),
        ("부산행 아이 두 명 아니 세 명", {"destination": "부산", "children": 3}),
        ("성인 이 명 경로 하나 어린이 12명", {"adults": 2, "seniors": 1, "children": 12}),
        ("12월 5일 오후 3시 30분 ktx 왕복", {"date": "12-05", "time": "15:30", "train": "KTX", "trip": "round_trip"}),
        ("유월 십육일 저녁 일곱 시 반", {"date": "06-16", "time": "19:30"}),
        ("다음 주 금요일 막차", {"date": "next_friday", "time": "last"}),
        ("네 명", {"adults": 4}),
        ("네", {"command": "네"}),
        ("취소할게요", {"command": "취소"}),
    ],
)
def test_a_clear_request_is_accepted_with_just_the_slots_that_were_said(kiosk, text, slots):
    result = kiosk.understand(text)
    assert (result.status, result.slots, result.text) == (Status.ACCEPTED, slots, text)


@pytest.mark.parametrize(
    ("text", "corrected", "slots"),
    [
        ("서울에서 부싼까지", "서울에서 부산까지", JOURNEY),
        ("서우레서 부사느로", "서울에서 부산으로", JOURNEY),
        ("부싼", "부산", {"destination": "부산"}),
        ("어머니 모시고 부산 가려고 하는데요", None, {"destination": "부산"}),
        ("부산 안 가요", None, {"destination": "부산"}),
        ("서울에서 서울까지", None, {"origin": "서울", "destination": "서울"}),
        ("부산 두 명 아이", None, {"destination": "부산", "adults": 2}),
        ("다음 주 금요일 아니 토요일", None, {"date": "saturday"}),
        ("다다음 주 금요일 부산", None, {"destination": "부산", "date": "next_friday"}),
        ("부산까지 대구까지", None, {"destination": "대구"}),
        ("부산까지 세 명 아이 한 명", None, {"destination": "부산", "adults": 3, "children": 1}),
        ("서울에서 부산까지 120명", None, JOURNEY),
        ("서울에서 부산까지 케이티엑스 말고", None, JOURNEY),
    ],
)
def test_what_was_repaired_or_is_in_doubt_is_confirmed(kiosk, text, corrected, slots):
    result = kiosk.understand(text)
    assert (result.status, result.slots, result.text) == (Status.CONFIRM, slots, corrected or text)


@pytest.mark.parametrize(
    ("text", "slot", "count"), [("판교까지", "destination", 2), ("아홉 시 부산", "time", 2), ("밤 한 시", "time", 2)]
)
def test_each_reading_of_an_ambiguous_slot_is_offered(kiosk, text, slot, count):
    result = kiosk.understand(text)
    assert result.status is Status.CONFIRM
    assert len({c.code for c in result.candidates if c.kind == slot and c.confidence == 0.5}) == count


@pytest.mark.parametrize(
    "text", ["", "  ?", "화장실이 어디예요", "부산 날씨 어때요", "부산 말고", "주세요", "hello there"]
)
def test_something_else_is_rejected(kiosk, text):
    result = kiosk.understand(text)
    assert (result.status, result.reason, result.slots) == (Status.REJECTED, Reason.NOT_A_REQUEST, {})


def test_a_subset_settles_namesakes_and_rejects_other_names(kiosk):
    first = kiosk.understand("판교까지").candidates[0].code

    def among(text, *codes):
        return kiosk.requests.understander.understand([NBestEntry(text, 1.0)], kiosk.bundle.model.decision, set(codes))

    assert (among("판교까지", first).status, among("판교까지", first).candidates[0].code) == (Status.ACCEPTED, first)
    assert among("부산까지", first).reason is Reason.NOT_OFFERED


def test_each_slot_has_the_share_of_the_transcripts_that_agree_on_it(kiosk):
    n_best = [
        NBestEntry("서울에서 부산까지", 0.6),
        NBestEntry("서울에서 울산까지", 0.3),
        NBestEntry("서울에서 부산까지 두 명", 0.1),
    ]
    result = kiosk.requests.understander.understand(n_best, kiosk.bundle.model.decision)
    assert [(c.kind, c.confidence) for c in result.candidates] == [
        ("origin", 1),
        ("destination", 0.7),
        ("destination", 0.3),
    ]
    assert (result.status, result.confidence, result.slots) == (Status.CONFIRM, 0.6, JOURNEY)


WORDS = "서울,부산,에서,까지,아니,두,명,3,시,반,어른,뷁,네,내일,요, ,/,:"


@given(st.one_of(st.text(max_size=40), st.lists(st.sampled_from(WORDS.split(",")), max_size=14).map("".join)))
def test_any_text_gets_a_sound_result(kiosk, text):
    result = kiosk.understand(text)
    assert (result.status is Status.REJECTED) == (not result.slots)
    assert [c.kind for c in result.candidates[: len(result.slots)]] == list(result.slots)
    assert all(0 <= c.confidence <= 1 for c in result.candidates)
    if result.status is Status.ACCEPTED:
        assert result.text == to_jamo(text).text


def test_the_longest_text(kiosk):
    assert kiosk.understand(("부싼 가나 " * 100)[:MAX_CHARACTERS]).status is not Status.ACCEPTED
    with pytest.raises(StationVoiceError, match="characters at most"):
        kiosk.understand("가" * (MAX_CHARACTERS + 1))


def test_the_command(run):
    printed = json.loads(run("understand", "서울에서", "부산까지 두 장", "--json").out)
    assert (printed["status"], printed["text"]) == ("accepted", "서울에서 부산까지 두 장")
    assert printed["slots"] == {**JOURNEY, "adults": 2}
    assert run("understand", "판교").out.startswith("confirm\t판교\tdestination 판교")
