"""Runs the runtime's tests and both bundles on real aarch64 wheels under QEMU, as Cortex-A53, A72 and A76.

Decisions must match this machine's, and the hot loops must be NEON. Needs Debian, its qemu-user-static, and [dev].
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import soundfile

from benchmarks.arm import estimate, inner_loops
from benchmarks.arm.emulator import BOARDS, CHECKOUT, QEMU, Emulator
from benchmarks.harness import tasks
from stationvoice import samples
from stationvoice.bundle.format import SHIPPED

_EVERY, _SHORT_EVERY = 10, 100  # clips
_SENTENCE_EVERY = 10  # of those
_SHORT_TESTS = ["tests/edge/kernels", "-k", "int8_sums_are_exact"]  # the one kernel that differs by core
_TESTS = ["tests", "--ignore=tests/tools", "--ignore=tests/benchmarks", "--ignore=tests/test_layout.py"]
_TRAINING_TESTS = ["tests/edge/service", "-k", "test_a_sale"]  # run on the host first, to train the small model

type Command = list[str | Path]


def commands(data: Path | None, folder: Path, short: bool) -> Iterator[Command]:
    """Arguments of `recognize` for both machines: the samples, and real speech with its task's list."""
    for bundle in SHIPPED:
        yield ["--bundle", bundle, samples.STATION, samples.YES]
    if not short:
        yield ["--sentence", samples.REQUEST]
    if data is None:
        return
    domain = ["--no-domain"] if short else ["--domain", "ticketing"]
    for task in (data / "tasks" / name for name in tasks.REPORTING[: 1 if short else None]):
        files = []
        for number, (_, clip, rate) in enumerate(tasks.clips(task)[:: _SHORT_EVERY if short else _EVERY]):
            files.append(folder / f"{task.name}-{number}.wav")
            soundfile.write(files[-1], clip.clip(-1, 1), rate, "PCM_16")
        for bundle in SHIPPED:
            made = folder / f"{task.name}-{bundle}.svb"
            stationvoice(sys.executable, "vocab", task / "vocabulary.tsv", "--bundle", bundle, *domain, "-o", made)
            yield ["--bundle", made, *files]
            if not short:
                yield ["--bundle", made, "--sentence", *files[::_SENTENCE_EVERY]]


def stationvoice(python: str | Path, *arguments: str | Path) -> str:
    """Run the command under `python`, and return its output. Exit if it fails."""
    done = subprocess.run([python, "-P", "-m", "stationvoice", *arguments], capture_output=True, encoding="utf-8")
    return done.stdout if done.returncode == 0 else sys.exit(f"{python}: {arguments[0]} failed: {done.stderr}")


def results(python: str | Path, runs: list[Command]) -> list[dict[str, Any]]:
    return [json.loads(line) for run in runs for line in stationvoice(python, "recognize", "--json", *run).splitlines()]


def decision(result: dict[str, Any]) -> object:
    """A result without its confidences, which may differ slightly between cores."""
    return {**result, "confidence": None, "candidates": [(c["kind"], c["code"]) for c in result["candidates"]]}


def run_tests(python: str | Path, folder: Path, *arguments: str) -> tuple[bool, str]:
    """Whether they passed, and pytest's last line. The first run trains the tests' small model for the later ones."""
    environment = {**os.environ, "STATIONVOICE_SMALL_MODEL": str(folder / "model")}
    command = [python, "-m", "pytest", "-q", "-m", "not native", "-p", "no:cacheprovider", *arguments]
    done = subprocess.run(command, cwd=CHECKOUT, env=environment, stdout=subprocess.PIPE, encoding="utf-8")
    if done.returncode:
        print(done.stdout, file=sys.stderr)
    return done.returncode == 0, done.stdout.splitlines()[-1].partition(" in ")[0]


def check(folder: Path, options: argparse.Namespace) -> list[str]:
    """Print the tables, and return the faults found."""
    emulator, runs = Emulator(folder), list(commands(options.data, folder, options.short))
    expected, faults, listings = results(sys.executable, runs), list[str](), {}
    if not options.short and not run_tests(sys.executable, folder, *_TRAINING_TESTS)[0]:
        return ["the test that trains the small model did not pass on this machine"]

    def rows() -> Iterator[list[object]]:
        for board in (board for board in BOARDS if board.core in options.cores):
            python = emulator.python(board)
            assembly = json.loads(subprocess.check_output([python, "-P", inner_loops.__file__]))
            listings[board] = inner_loops.Listing(assembly, has_dot_product="asimddp" in board.features)
            pairs = list(zip(expected, results(python, runs), strict=True))
            differing = [f"{here} became {there}" for here, there in pairs if decision(here) != decision(there)]
            apart = max(abs(here["confidence"] - there["confidence"]) for here, there in pairs)
            passed, summary = run_tests(python, folder, *(_SHORT_TESTS if options.short else _TESTS))
            slow = listings[board].faults()
            faults.extend(f"{board.core}: {fault}" for fault in slow + differing + [summary] * (not passed))
            vectors = "no" if slow else "NEON, with sdot" if "\tsdot\t" in assembly["dense"] else "NEON"
            yield [board.core, summary, f"{len(pairs) - len(differing)} of {len(pairs)}", f"{apart:.3f}", vectors]

    tasks.print_table(["Core", "Tests", "Same decision", "Confidences apart, at most", "Hot loops"], rows())
    if options.mca and not faults:
        files = sorted(folder.glob("*.wav")) or [samples.STATION, samples.YES]
        tasks.print_table(estimate.HEADER, estimate.rows(listings, files, options.mca))
    return faults


def main() -> None:
    cores = [board.core for board in BOARDS]
    parser = argparse.ArgumentParser("python -m benchmarks.arm", description=__doc__)
    parser.add_argument("data", type=Path, nargs="?", help="the folder that holds tasks/, for real speech")
    parser.add_argument("--cores", nargs="+", choices=cores, default=cores)
    parser.add_argument("--short", action="store_true", help="a few clips of one task, and one test")
    parser.add_argument("--mca", metavar="PROGRAM", help="llvm-mca, 17 or newer: also estimate each board's load")
    options = parser.parse_args()
    for program in filter(None, (QEMU, "apt-get", options.mca)):
        if not shutil.which(program):
            sys.exit(f"{program} is not installed")
    with tempfile.TemporaryDirectory() as folder:
        sys.exit("\n".join(check(Path(folder), options)) or None)


if __name__ == "__main__":
    main()
