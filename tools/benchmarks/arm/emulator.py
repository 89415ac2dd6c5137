"""A Raspberry Pi's software under QEMU: Debian's arm64 Python, and this checkout's wheel with real aarch64 wheels."""

import importlib.metadata
import platform
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

CHECKOUT = Path(__file__).resolve().parents[3]
QEMU = "qemu-aarch64-static"

_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"  # the host's, since the host compiles the bytecode
_SUITE = "sid"  # Debian's stable suite has no Python 3.15
_KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


class Board(NamedTuple):
    """A Raspberry Pi. `part` and `features` are as in its /proc/cpuinfo."""

    name: str
    core: str
    part: str
    features: str
    gigahertz: float


BOARDS = (
    Board("Pi 3 B+", "cortex-a53", "0xd03", "fp asimd evtstrm crc32 cpuid", 1.4),
    Board("Pi 4", "cortex-a72", "0xd08", "fp asimd evtstrm crc32 cpuid", 1.5),
    Board("Pi 5", "cortex-a76", "0xd0b", "fp asimd aes pmull sha1 sha2 crc32 atomics asimdhp asimdrdm asimddp", 2.4),
)


class Emulator:
    """Downloads an arm64 system into `folder`. It needs no root, and changes nothing outside that folder."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._root, self._site = folder, folder / "root", folder / "site"
        self._unpack_debian()
        self._interpreter = self._root / f"usr/bin/python{_PYTHON}"
        self._install_wheels()

    def python(self, board: Board) -> Path:
        """Write a script that runs Python as `board` would: numba detects that core, and its cache starts empty."""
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
        """Unpack Python and the C++ runtime, through apt with a source list and a state of its own."""
        apt = self._folder / "apt"
        for part in ("lists", "archives"):
            (apt / part / "partial").mkdir(parents=True)
        (sources := apt / "sources.list").write_text(f"deb [signed-by={_KEYRING}] {_debian_mirror()} {_SUITE} main\n")
        settings = [f"Dir::State={apt}", "Dir::State::status=/dev/null", f"Dir::Cache={apt}", "APT::Sandbox::User=root"]
        settings += ["APT::Architecture=arm64", "APT::Architectures=arm64"]
        settings += [f"Dir::Etc::SourceList={sources}", "Dir::Etc::SourceParts=/dev/null", "Acquire::Languages=none"]
        apt_get = ["apt-get", "-qq", *(f"-o{setting}" for setting in settings)]
        _run(*apt_get, "update", "--error-on=any")
        _run(*apt_get, "install", "--download-only", "--no-install-recommends", f"python{_PYTHON}", "libstdc++6")
        for package in apt.glob("archives/*.deb"):
            _run("dpkg-deb", "--extract", package, self._root)
        if not (self._root / "lib").exists():  # since Debian 13, packages leave this link to the installer
            (self._root / "lib").symlink_to("usr/lib")

    def _install_wheels(self) -> None:
        pip, wheels = (sys.executable, "-m", "pip", "--quiet"), self._folder / "wheels"
        made = shutil.ignore_patterns(".*", "build", "*.egg-info", "__pycache__")
        source = shutil.copytree(CHECKOUT, self._folder / "source", ignore=made)
        tagger = f"kiwipiepy_model=={importlib.metadata.version('kiwipiepy_model')}"  # data, published as source only
        _run(*pip, "wheel", "--no-deps", "--wheel-dir", wheels, source, tagger)
        platforms = [f"--platform=manylinux{glibc}_aarch64" for glibc in ("_2_28", "_2_27", "_2_24", "2014")]
        wanted = f"{next(wheels.glob('stationvoice-*'))}[tools]", "hypothesis", "pytest"
        choice = "--only-binary=:all:", f"--python-version={_PYTHON}", *platforms, f"--find-links={wheels}"
        _run(*pip, "install", "--compile", "--target", self._site, *choice, *wanted)


def _debian_mirror() -> str:
    """The address from which apt gets this machine's own release."""
    suites = {platform.freedesktop_os_release().get("VERSION_CODENAME"), "oldstable", "stable", "testing", "unstable"}
    command = ["apt-get", "indextargets", "--no-release-info", "--format=$(RELEASE) $(REPO_URI)", "Component: main"]
    for line in subprocess.check_output(command, text=True).splitlines():
        suite, _, address = line.partition(" ")
        if suite in suites | {_SUITE}:
            return address
    sys.exit("apt has no Debian mirror among its sources")


def _run(*command: str | Path) -> None:
    subprocess.run(command, check=True)
