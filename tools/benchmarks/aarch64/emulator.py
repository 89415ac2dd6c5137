"""A Raspberry Pi's software under QEMU: Debian's arm64 Python, and this checkout's wheel with real aarch64 wheels."""

import importlib.metadata
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

CHECKOUT = Path(__file__).resolve().parents[3]
QEMU = "qemu-aarch64-static"


class Board(NamedTuple):
    name: str
    core: str
    part: str  # these two as its /proc/cpuinfo has them
    features: str
    gigahertz: float


BOARDS = (
    Board("Pi 3 B+", "cortex-a53", "0xd03", "fp asimd evtstrm crc32 cpuid", 1.4),
    Board("Pi 4", "cortex-a72", "0xd08", "fp asimd evtstrm crc32 cpuid", 1.5),
    Board("Pi 5", "cortex-a76", "0xd0b", "fp asimd aes pmull sha1 sha2 crc32 atomics asimdhp asimdrdm asimddp", 2.4),
)


class Emulator:
    """All of it stays in `folder`, and none of it needs root."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._root, self._site = folder, folder / "root", folder / "site"
        self._unpack_debian()
        self._interpreter = (self._root / "usr/bin/python3").resolve()
        self._install_wheels(self._interpreter.name.removeprefix("python"))

    def python(self, board: Board) -> Path:
        """A script to run as Python. numba finds the core as it would on the board, and starts with an empty cache."""
        home = self._folder / board.core
        (home / "proc").mkdir(parents=True)
        for entry in self._root.iterdir():
            (home / entry.name).symlink_to(entry)
        facts = {"processor": 0, "Features": board.features, "CPU implementer": "0x41", "CPU part": board.part}
        (home / "proc/cpuinfo").write_text("".join(f"{name}\t: {value}\n" for name, value in facts.items()))
        script = home / "python"  # it is sys.executable too, so that child processes are emulated
        places = [f"PYTHONHOME={self._root}/usr", f"PYTHONPATH={self._site}", f"NUMBA_CACHE_DIR={home}/cache"]
        qemu = [QEMU, "-cpu", board.core, "-L", str(home), "-0", str(script), str(self._interpreter)]
        script.write_text(f'#!/bin/sh\nexec env {shlex.join(places + qemu)} "$@"\n')
        script.chmod(0o755)
        return script

    def _unpack_debian(self) -> None:
        apt = self._folder / "apt"
        for part in ("lists", "archives"):
            (apt / part / "partial").mkdir(parents=True)
        settings = [f"Dir::State={apt}", "Dir::State::status=/dev/null", f"Dir::Cache={apt}", "APT::Sandbox::User=root"]
        settings += ["APT::Architecture=arm64", "APT::Architectures=arm64"]
        apt_get = ["apt-get", "-qq", *(f"-o{setting}" for setting in settings)]
        _run(*apt_get, "update")
        _run(*apt_get, "install", "--download-only", "--no-install-recommends", "python3", "libstdc++6")
        for package in apt.glob("archives/*.deb"):
            _run("dpkg-deb", "--extract", package, self._root)
        if not (self._root / "lib").exists():  # since Debian 13, packages leave this link to the installer
            (self._root / "lib").symlink_to("usr/lib")

    def _install_wheels(self, version: str) -> None:
        pip, wheels = (sys.executable, "-m", "pip", "--quiet"), self._folder / "wheels"
        made = shutil.ignore_patterns(".*", "build", "*.egg-info", "__pycache__")
        source = shutil.copytree(CHECKOUT, self._folder / "source", ignore=made)
        tagger = f"kiwipiepy_model=={importlib.metadata.version('kiwipiepy_model')}"  # data, published as source only
        _run(*pip, "wheel", "--no-deps", "--wheel-dir", wheels, source, tagger)
        platforms = [f"--platform=manylinux{glibc}_aarch64" for glibc in ("_2_28", "_2_27", "_2_24", "2014")]
        wanted = f"{next(wheels.glob('stationvoice-*'))}[tools]", "hypothesis", "pytest"
        choice = "--only-binary=:all:", f"--python-version={version}", *platforms, f"--find-links={wheels}"
        _run(*pip, "install", "--compile", "--target", self._site, *choice, *wanted)


def _run(*command: str | Path) -> None:
    subprocess.run(command, check=True)
