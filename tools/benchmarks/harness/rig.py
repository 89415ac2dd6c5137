"""A real service on real pseudo-terminals, and the things that tests and benchmarks do to it."""

import contextlib
import os
import random
import subprocess
import sys
import threading
import time

import numpy as np

from stationvoice.audio.sources import Feed
from stationvoice.service.health import RecentLog
from stationvoice.service.server import Server
from stationvoice.service.settings import SettingsFile
from stationvoice.service.store import BundleStore

RATE = 16000


def eventually(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return value


def hiss(seconds, level=0.002, seed=0):
    return np.random.default_rng(seed).normal(0, level, round(seconds * RATE)).astype(np.float32)


class ScriptedSource:
    """An audio source that plays `clip` at each listen, all at once, and is otherwise silent and still."""

    hung = False

    def __init__(self):
        self.feed, self.name, self.trouble, self.clip = Feed(), "script", None, None
        self._quiet = hiss(1)
        self.play(self._quiet)

    def play(self, samples):
        self.feed.put(samples[:, None], RATE)

    def cue(self, guard):
        if self.clip is not None:
            self.play(
                np.concatenate(
                    [self._quiet[: RATE // 2], self.clip + np.resize(self._quiet, len(self.clip)), self._quiet]
                )
            )

    def close(self):
        pass


@contextlib.contextmanager
def serving(folder, bundle, source, **options):
    """In this process. `folder` takes the settings and the key."""
    (folder / "settings.toml").touch()
    file, store = SettingsFile(folder / "settings.toml"), BundleStore(bundle and str(bundle))
    server = Server(file.read().overridden(options), file, folder / "key", store, store.load(), source, RecentLog())
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        yield server
    finally:
        server.stop()
        thread.join()


@contextlib.contextmanager
def service_process(*arguments, env=None):
    """`stationvoice serve`, once it is ready. It is killed afterwards."""
    command = [sys.executable, "-m", "stationvoice", "serve", *map(str, arguments)]
    with subprocess.Popen(command, env=env, stderr=subprocess.PIPE, encoding="utf-8") as process:
        try:
            said = []
            for line in process.stderr:
                said.append(line)
                if " ready on " in line:
                    break
            assert process.poll() is None and " ready on " in said[-1], said
            threading.Thread(target=lambda: [None for _ in process.stderr], daemon=True).start()
            yield process
        finally:
            process.kill()
            process.wait()
            time.sleep(0.05)


@contextlib.contextmanager
def audio_server(folder):
    """PulseAudio, whose default input hears what is played. Gives its process and the environment that reaches it."""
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
            yield (
                server,
                {**os.environ, "PULSE_SERVER": f"unix:{socket}", "ALSA_CONFIG_PATH": str(folder / "alsa.conf")},
            )
        finally:
            server.kill()


def throttled(baud):
    def line(data):
        time.sleep(len(data) * 10 / baud)
        return data

    return line


def damaging(rate, seed=0):
    """A line on which each byte has this chance of being flipped, dropped, repeated or followed by a stray one."""
    chance = random.Random(seed)

    def line(data):
        data, at = bytearray(data), 0
        while (at := at + int(chance.expovariate(rate))) < len(data):
            byte = data[at]
            faults = ([byte ^ 1 << chance.randrange(8)], [], [byte, byte], [byte, chance.randrange(256)])
            data[at : at + 1] = chance.choice(faults)
            at += 1
        return bytes(data) * (2 if chance.random() < 10 * rate else 1)  # whole frames come twice, too

    return line
