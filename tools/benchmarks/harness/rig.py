"""A real service for tests and benchmarks, with scripted audio, an audio server, and slow or faulty serial lines."""

import contextlib
import os
import random
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from stationvoice.audio.sources import ManualSource
from stationvoice.service.health import RecentLog
from stationvoice.service.server import Server
from stationvoice.service.settings import SettingsFile
from stationvoice.service.store import BundleStore

RATE = 16000

type Line = Callable[[bytes], bytes]  # what a serial line does to the bytes that cross it


def eventually[T](condition: Callable[[], T], seconds: float = 20) -> T:
    """Poll `condition` until its value is true, and return that. Fail after `seconds`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return value


def hiss(seconds: float, level: float = 0.002, seed: int = 0) -> np.ndarray:
    """White noise at `RATE`, with `level` as its RMS."""
    return np.random.default_rng(seed).normal(0, level, round(seconds * RATE)).astype(np.float32)


class ScriptedSource(ManualSource):
    """An audio source that delivers `clip` at each listen, all at once, and nothing in between."""

    name = "script"

    def __init__(self) -> None:
        super().__init__()
        self.clip: np.ndarray | None = None
        self._quiet = hiss(1)
        self.play(self._quiet)

    def play(self, samples: np.ndarray) -> None:
        """Deliver mono samples at `RATE`."""
        self.feed.put(samples[:, None], RATE)

    def cue(self, guard: float) -> None:
        """Deliver `clip` in faint noise. The service calls this at the start of a listen."""
        if self.clip is not None:
            noisy = self.clip + np.resize(self._quiet, len(self.clip))
            self.play(np.concatenate([self._quiet[: RATE // 2], noisy, self._quiet]))


@contextlib.contextmanager
def serving(folder: Path, bundle: Path | str | None, source: Any, **options: Any) -> Iterator[Server]:
    """Run a server on a thread of this process. `folder` takes its settings and key; `options` override settings."""
    (folder / "settings.toml").touch()
    file, store = SettingsFile(folder / "settings.toml"), BundleStore(str(bundle) if bundle else None)
    server = Server(file.read().overridden(options), file, folder / "key", store, store.load(), source, RecentLog())
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        yield server
    finally:
        server.stop()
        thread.join()


@contextlib.contextmanager
def service_process(*arguments: object, env: Mapping[str, str] | None = None) -> Iterator[subprocess.Popen[str]]:
    """Run `stationvoice serve`, and yield its process once it is ready. It is killed afterwards."""
    command = [sys.executable, "-m", "stationvoice", "serve", *map(str, arguments)]
    with subprocess.Popen(command, env=env, stderr=subprocess.PIPE, encoding="utf-8") as process:
        try:
            log, said = process.stderr, []
            assert log
            for line in log:
                said.append(line)
                if " ready on " in line:
                    break
            assert process.poll() is None and " ready on " in said[-1], said
            threading.Thread(target=lambda: [None for _ in log], daemon=True).start()
            yield process
        finally:
            process.kill()
            process.wait()
            time.sleep(0.05)


@contextlib.contextmanager
def audio_server(folder: Path) -> Iterator[tuple[subprocess.Popen[bytes], dict[str, str]]]:
    """Run PulseAudio, whose default input hears what is played. Yield its process and its clients' environment."""
    (folder / "alsa.conf").write_text("pcm.default { type pulse }\nctl.default { type pulse }\n")
    (socket := folder / "pulse.socket").unlink(missing_ok=True)
    modules = [
        "module-null-sink rate=48000 norewinds=1",
        f"module-native-protocol-unix auth-anonymous=1 socket={socket}",
    ]
    command = ["pulseaudio", "-n", "--exit-idle-time=-1", "--use-pid-file=no", *(f"--load={m}" for m in modules)]
    own = {**os.environ, "HOME": str(folder), "XDG_RUNTIME_DIR": str(folder), "XDG_CONFIG_HOME": str(folder)}
    with subprocess.Popen(command, env=own, stderr=subprocess.DEVNULL) as server:
        try:
            eventually(socket.exists)
            clients = {**os.environ, "PULSE_SERVER": f"unix:{socket}", "ALSA_CONFIG_PATH": str(folder / "alsa.conf")}
            yield server, clients
        finally:
            server.kill()


def throttled(baud: int) -> Line:
    """A line that takes as long as a real one, at ten bits a byte."""

    def line(data: bytes) -> bytes:
        time.sleep(len(data) * 10 / baud)
        return data

    return line


def damaging(rate: float, seed: int = 0) -> Line:
    """A line on which each byte has the chance `rate` of being flipped, dropped, repeated or followed by a stray."""
    chance = random.Random(seed)

    def line(sent: bytes) -> bytes:
        data, at = bytearray(sent), 0
        while (at := at + int(chance.expovariate(rate))) < len(data):
            byte = data[at]
            faults: tuple[list[int], ...] = (
                [byte ^ 1 << chance.randrange(8)],
                [],
                [byte, byte],
                [byte, chance.randrange(256)],
            )
            data[at : at + 1] = chance.choice(faults)
            at += 1
        return bytes(data) * (2 if chance.random() < 10 * rate else 1)  # whole frames come twice, too

    return line
