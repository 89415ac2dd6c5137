"""The controller's end in C: against the real service, against the Python link on a bad line, and fuzzed."""

import collections
import ctypes
import os
import random
import shutil
import subprocess

import pytest

from benchmarks.harness.rig import ScriptedSource, damaging, serving
from stationvoice_bridge.protocol.messages import pack, unpack
from stationvoice_bridge.transport.link import Link
from stationvoice_bridge.transport.null_modem import NullModem
from tests.conftest import ROOT, need

SOURCE, DRIVER = ROOT / "firmware_bridge/c", ROOT / "tests/bridge/driver.c"
SANITIZERS = ("-fsanitize=address,undefined", "-fno-sanitize-recover=all")
RESULT, CANCELLED, TIMED_OUT, LINK_RESET = 5, 6, 7, 8
HELLO = {"op": "hello", "id": 1, "protocol": 1, "vocabulary": "abc", "faults": [], "new": {"field": [1.5, None, -3]}}


def result(number, code, confidence=0.5, count=2):
    candidates = [{"kind": "station", "code": code, "name": "부산" * 20, "confidence": confidence}] * count
    return {"op": "result", "id": number, "status": "confirm", "reason": None, "candidates": candidates}


def build(output, *arguments):
    need(shutil.which("cc"), "a C compiler")
    flags = ("-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wconversion", "-Werror", "-O1", "-g", f"-I{SOURCE}")
    subprocess.run(["cc", *flags, *arguments, "-o", output], check=True)
    return output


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
def test_the_example_against_the_real_service(tmp_path, small_bundle, say, codes, ending):
    example = build(tmp_path / "example", *SANITIZERS, SOURCE / "example.c", SOURCE / "stationvoice.c")
    script = ScriptedSource()
    script.clip = say("부산")
    with NullModem(damaging(0.001)) as cable, serving(tmp_path, small_bundle, script, port=cable.board):
        lines = subprocess.check_output([example, cable.controller, "5", *codes], encoding="utf-8", timeout=100)
    assert lines.startswith("ready ")
    assert lines.count(ending) == 5


def test_fuzzing_under_sanitizers(tmp_path):
    messages = [HELLO, result(7, "0020"), {"op": "fault", "id": 0, "active": True}, {"op": "timeout", "id": 7}]
    for i, message in enumerate(messages):
        (tmp_path / f"{i}.seed").write_bytes(pack(message))
    rounds = os.environ.get("STATIONVOICE_FUZZ_ROUNDS", "100000")
    said = subprocess.check_output([build(tmp_path / "fuzz", *SANITIZERS, DRIVER), rounds, *tmp_path.glob("*.seed")])
    assert int(said.split()[0]) > 1000  # it got past the CRC, into the messages


@pytest.mark.native
def test_ten_thousand_listens_on_a_bad_line_each_end_once(tmp_path):
    library = ctypes.CDLL(str(build(tmp_path / "driver.so", "-shared", "-fPIC", DRIVER)))
    library.boot.restype = ctypes.c_void_p

    def take(name):
        length = ctypes.c_size_t.in_dll(library, f"{name}_length")
        data, length.value = ctypes.string_at(ctypes.addressof(ctypes.c_char.in_dll(library, name)), length.value), 0
        return data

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
        board.receive(line(take("out")), clock / 1000)
        for request in (unpack(event) for event in board.events() if isinstance(event, bytes)):
            if request["op"] == "hello":
                board.send(pack(HELLO))
            elif request["op"] == "listen" and (code := request["codes"][0])[-3:] != "000":  # some are never answered
                board.send(pack(result(request["id"], code, int(code) % 1001 / 1000, count=1 + int(code) % 6)))
        data = line(board.outgoing(clock / 1000))
        library.sv_receive(sv, data, ctypes.c_size_t(len(data)), clock % 2**32)
        for kind, *fields in map(str.split, take("events").decode().splitlines()):
            if int(kind) >= RESULT:
                assert waiting
                waiting, endings[int(kind)] = False, endings[int(kind)] + 1
            if int(kind) == RESULT:
                assert fields == ["1", *[str(asked), "부산" * 20, str(asked % 1001)] * (1 + asked % 6)]
    assert endings[RESULT] > 5000
    assert endings[CANCELLED] and endings[LINK_RESET] and endings["reboot"]
