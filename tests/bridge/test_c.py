"""The controller's end in C: against the real service, against the Python link on a bad line, and fuzzed."""

import collections
import ctypes
import os
import random
import shutil
import subprocess

import pytest

from benchmarks.harness.rig import ScriptedSource, damaging, service_process, serving
from stationvoice_bridge.protocol.messages import pack, unpack
from stationvoice_bridge.transport.link import Link
from stationvoice_bridge.transport.null_modem import NullModem
from tests.conftest import ROOT, need
from tests.edge.service.scenes import MultichannelSource

SOURCE, DRIVER = ROOT / "firmware_bridge/c", ROOT / "tests/bridge/driver.c"
SANITIZERS = ("-fsanitize=address,undefined", "-fno-sanitize-recover=all")
PARTIAL, RESULT, CANCELLED, TIMED_OUT, LINK_RESET = -1, 5, 6, 7, 8
STARTED, BUSY, NO_BARGE_IN = 0, 2, 5
BARGE_IN = ctypes.c_uint32(2**32 - 1)
HELLO = {"op": "hello", "id": 1, "protocol": 1, "vocabulary": "abc", "faults": [], "new": {"field": [1.5, None, -3]}}


def result(number, code, confidence=0.5, count=2):
    candidates = [{"kind": "station", "code": code, "name": "부산" * 20, "confidence": confidence}] * count
    return {"op": "result", "id": number, "status": "confirm", "reason": None, "candidates": candidates}


def build(output, *arguments):
    need(shutil.which("cc"), "a C compiler")
    flags = ("-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wconversion", "-Werror", "-O1", "-g", f"-I{SOURCE}")
    subprocess.run(["cc", *flags, *arguments, "-o", output], check=True)
    return output


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    return build(tmp_path_factory.mktemp("c") / "example", *SANITIZERS, SOURCE / "example.c", SOURCE / "stationvoice.c")


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    library = ctypes.CDLL(str(build(tmp_path_factory.mktemp("c") / "driver.so", "-shared", "-fPIC", DRIVER)))
    library.boot.restype = ctypes.c_void_p
    return library


def take(library, name):
    """Empty one of the driver's buffers: `out` or `events`."""
    length = ctypes.c_size_t.in_dll(library, f"{name}_length")
    data, length.value = ctypes.string_at(ctypes.addressof(ctypes.c_char.in_dll(library, name)), length.value), 0
    return data


class Session:
    """The C end, connected to a Python link that has said `hello` with these extra fields."""

    def __init__(self, library, **hello):
        self.library, self.sv, self.board = library, ctypes.c_void_p(library.boot(1, 0)), Link(False, 115200)
        self.exchange()
        self.exchange({**HELLO, **hello})

    def exchange(self, *messages):
        """Send the board's messages. Return the requests that it got, and the C end's events as tuples of words."""
        for message in messages:
            self.board.send(pack(message))
        for _ in range(3 + len(messages)):
            self.board.receive(take(self.library, "out"), 0)
            data = self.board.outgoing(0)
            self.library.sv_receive(self.sv, data, ctypes.c_size_t(len(data)), 0)
        events = map(str.split, take(self.library, "events").decode().splitlines())
        requests = [unpack(event) for event in self.board.events() if isinstance(event, bytes)]
        return requests, [(int(kind), *words) for kind, _status, *words in events]


def test_it_needs_no_heap_and_no_stdio(tmp_path):
    listed = subprocess.check_output(["nm", "-u", build(tmp_path / "sv.o", "-c", SOURCE / "stationvoice.c")], text=True)
    names = {line.split()[-1].strip("_").removesuffix("_chk") for line in listed.splitlines()}
    assert names <= {"memcmp", "memcpy", "memmove", "memset", "strlen", "stack_chk_fail", "stack_chk_guard"}


@pytest.mark.parametrize(
    ("codes", "ending"),
    [
        ([], "result accepted 0001 부산"),
        (["0000", "0001"] * 300, "result accepted 0001 부산"),
        (["YES", "NO"], "result rejected not_offered"),
        (["9999"], "refused unknown_code"),
        (["--sentence"], " to 0001 부산"),
    ],
    ids=["any name", "a subset of many frames", "outside the subset", "an unknown code", "a whole request"],
)
def test_the_example_against_the_real_service(example, tmp_path, small_bundle, say, codes, ending):
    script = ScriptedSource()
    script.clip = say("부산")
    with NullModem(damaging(0.001)) as cable, serving(tmp_path, small_bundle, script, port=cable.board):
        lines = subprocess.check_output([example, cable.controller, "5", *codes], encoding="utf-8", timeout=100)
    assert lines.startswith("ready ")
    assert lines.count(ending) == 5


def test_the_example_shows_a_partial_and_needs_an_echo_channel_for_barge_in(example, small_bundle, corpus):
    with (
        NullModem() as cable,
        service_process("--port", cable.board, "--bundle", small_bundle, "--audio", corpus / "test-51-1.wav"),
    ):
        lines = subprocess.check_output([example, cable.controller, "1"], encoding="utf-8", timeout=100).splitlines()
        refused = subprocess.run([example, cable.controller, "1", "--barge-in"], capture_output=True, timeout=100)
    assert lines[1:-1] == ["listening", "speech", "partial 부산"] and lines[-1].startswith("result accepted 0001 부산")
    assert refused.returncode == 2 and b"does not take" in refused.stderr and b"listening" not in refused.stdout


def test_the_example_barges_in_on_the_real_service(example, tmp_path, small_bundle, say):
    script = MultichannelSource(2)
    script.scene = script.compose(4, {0: [(0.3, say("부산"))]})
    with NullModem() as cable, serving(tmp_path, small_bundle, script, port=cable.board, echo_channel=1):
        command = [example, cable.controller, "2", "--barge-in", "0001", "YES"]
        lines = subprocess.check_output(command, encoding="utf-8", timeout=100)
    assert lines.count("result accepted 0001 부산") == 2 and script.guards == [0, 0]


@pytest.mark.native
@pytest.mark.parametrize("wanted", [False, True])
def test_partials_come_only_if_wanted_and_leave_the_listen_open(library, wanted):
    session = Session(library)
    if wanted:
        library.sv_want_partials(session.sv, True)
    assert library.sv_listen(session.sv, 1000, 0, None, 0) == STARTED
    ([request], _) = session.exchange()
    number = request["id"]
    partials = [
        {"op": "partial", "id": i, "text": t} for i, t in ((number, "부산"), (number + 1, "서울"), (number, ""))
    ]
    assert session.exchange(*partials)[1] == ([(PARTIAL, "부산"), (PARTIAL,)] if wanted else [])
    assert library.sv_listen(session.sv, 1000, 0, None, 0) == BUSY
    early = {"op": "result", "id": number, "status": "rejected", "reason": "too_early", "candidates": []}
    assert session.exchange(early, partials[0])[1] == [(RESULT, "too_early")]


@pytest.mark.native
@pytest.mark.parametrize(
    ("function", "codes", "fields"),
    [
        ("sv_listen", ((ctypes.c_char_p * 1)(b"7"), 1), {"codes": ["7"]}),
        ("sv_listen_again", (), {"same_codes": True}),
        ("sv_listen_sentence", (None, 0), {"sentence": True}),
    ],
)
def test_any_listen_barges_in_but_only_on_a_board_that_can(library, function, codes, fields):
    listen = getattr(library, function)
    for hello in ({}, {"barge_in": False}):
        session = Session(library, sentences=True, **hello)
        assert listen(session.sv, 1000, BARGE_IN, *codes) == NO_BARGE_IN
        assert session.exchange() == ([], [])
    for guard, guarding in ((BARGE_IN, {"guard_ms": 0, "barge_in": True}), (150, {"guard_ms": 150})):
        session = Session(library, sentences=True, barge_in=True)
        assert listen(session.sv, 1000, guard, *codes) == STARTED
        assert session.exchange() == ([{"op": "listen", "id": 2, "timeout_ms": 1000, **guarding, **fields}], [])


def test_fuzzing_under_sanitizers(tmp_path):
    messages = [HELLO, result(7, "0020"), {"op": "fault", "id": 0, "active": True}, {"op": "timeout", "id": 7}]
    messages += [{**HELLO, "barge_in": True}, {"op": "partial", "id": 7, "text": "부산"}]
    for i, message in enumerate(messages):
        (tmp_path / f"{i}.seed").write_bytes(pack(message))
    rounds = os.environ.get("STATIONVOICE_FUZZ_ROUNDS", "100000")
    said = subprocess.check_output([build(tmp_path / "fuzz", *SANITIZERS, DRIVER), rounds, *tmp_path.glob("*.seed")])
    assert int(said.split()[0]) > 1000  # it got past the CRC, into the messages


@pytest.mark.native
def test_ten_thousand_listens_on_a_bad_line_each_end_once(library):
    chance, line, endings = random.Random(0), damaging(0.001), collections.Counter()
    clock, asked, waiting, board = 2**32 - 60_000, 0, False, Link(False, 115200)  # the clock will wrap around
    sv = ctypes.c_void_p(library.boot(1, clock))
    while endings.total() < 10_000:
        clock += 20
        if chance.random() < 0.002:
            board = Link(False, 115200)
        if chance.random() < 0.002 and waiting:
            library.boot(clock % 2**32, clock % 2**32)
            waiting, endings["reboot"] = False, endings["reboot"] + 1
        if not waiting and library.sv_listen(sv, 1000, 0, (ctypes.c_char_p * 1)(b"%d" % (asked + 1)), 1) == 0:
            asked, waiting = asked + 1, True
        if chance.random() < 0.03:
            library.sv_cancel(sv)
        board.receive(line(take(library, "out")), clock / 1000)
        for request in (unpack(event) for event in board.events() if isinstance(event, bytes)):
            if request["op"] == "hello":
                board.send(pack(HELLO))
            elif request["op"] == "listen" and (code := request["codes"][0])[-3:] != "000":  # some are never answered
                board.send(pack(result(request["id"], code, int(code) % 1001 / 1000, count=1 + int(code) % 6)))
        data = line(board.outgoing(clock / 1000))
        library.sv_receive(sv, data, ctypes.c_size_t(len(data)), clock % 2**32)
        for kind, *fields in map(str.split, take(library, "events").decode().splitlines()):
            if int(kind) >= RESULT:
                assert waiting
                waiting, endings[int(kind)] = False, endings[int(kind)] + 1
            if int(kind) == RESULT:
                assert fields == ["1", *[str(asked), "부산" * 20, str(asked % 1001)] * (1 + asked % 6)]
    assert endings[RESULT] > 5000
    assert endings[CANCELLED] and endings[LINK_RESET] and endings["reboot"]
