"""The service on real pseudo-terminals: latency and idle CPU on a real audio server, updates, stress, and a soak."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
lazy import sounddevice  # PortAudio must start after the audio server's environment is set

from benchmarks.harness import rig, stress, tasks
from benchmarks.harness.rig import RATE
from benchmarks.harness.worker import cpu_seconds, memory_bytes
from stationvoice import Result
from stationvoice.bundle.format import BUNDLE, locate
from stationvoice_bridge import Controller
from stationvoice_bridge.cli.key import make_key
from stationvoice_bridge.client.technician import Technician
from stationvoice_bridge.transport.null_modem import NullModem
from stationvoice_tools.corpus import audio
from stationvoice_tools.corpus.audio import faded

_SNR = 15
_IDLE_SECONDS = 30
_PASSENGER_EVERY = 30  # seconds, in the soak


class Bench:
    """The default model with the list of talk-words. Each public method is one experiment."""

    def __init__(self, data: Path, folder: Path, count: int | None) -> None:
        task = data / "tasks/talk-words"
        self._folder, self._count, self._path = folder, count, folder / "task.svb"
        self._recognizer = tasks.recognizer(BUNDLE.read(locate(None)).model, tasks.stations(task))
        BUNDLE.write(self._path, self._recognizer.bundle)
        self._noise = np.concatenate([0.01 * n / n.std() for n in audio.read_sounds(data / "noise/test", RATE)])
        words = [(text, faded(s, rate)) for text, s, rate in tasks.in_vocabulary(task)]
        level = np.float32(0.01 * 10 ** (_SNR / 20))
        self._words = [(text, word * level / audio.speech_power(word, RATE) ** 0.5) for text, word in words]

    def latency(self) -> None:
        """Time results from when a word's last sample reaches the audio server, so playback's delay counts too."""
        with (
            rig.audio_server(self._folder) as (_, environment),
            NullModem(rig.throttled(115200)) as cable,
            rig.service_process("--port", cable.board, "--bundle", self._path, env=environment) as service,
            Controller(cable.controller) as controller,
        ):
            os.environ.update(environment)
            speaker = _Speaker(self._noise)
            with sounddevice.OutputStream(RATE, RATE // 100, channels=1, latency=0.04, callback=speaker.fill):
                time.sleep(3)
                before = cpu_seconds(service.pid)
                time.sleep(_IDLE_SECONDS)
                print(f"idle CPU: {(cpu_seconds(service.pid) - before) / _IDLE_SECONDS:.2%}")
                delays: dict[str, list[float]] = {"partial": [], "result": []}
                partials: list[float] = []
                words, streamed, as_files = self._words[:: len(self._words) // (self._count or 120)], 0, 0
                for text, word in words:
                    partials.clear()
                    speaker.say(word)
                    result = controller.listen(timeout=3, on_partial=lambda _: partials.append(time.monotonic())).result
                    arrived = time.monotonic()
                    rig.eventually(lambda: speaker.ended)
                    if result:
                        delays["result"].append(arrived - speaker.ended)
                        delays["partial"] += [at - speaker.ended for at in partials[-1:]]
                    as_file = self._recognizer.recognize(np.concatenate(speaker.played), RATE)
                    streamed += tasks.ranks_first(result, text)
                    as_files += _is_right(as_file, text) and as_file.status != "rejected"
        print(f"right and not rejected, of {len(words)}: {streamed} through the service, {as_files} as files")
        for message, seconds in delays.items():
            spread = np.round(1000 * np.percentile(seconds, [50, 95])) if seconds else None
            print(f"{message}: {len(seconds)} messages, ms at p50 and p95: {spread}")

    def update(self) -> None:
        """Time an update to the default bundle with one station more, at 115200 baud."""
        names = (locate(None).parent / "korail.tsv").read_text("utf-8") + "9999\t새터\n"
        (self._folder / "s.tsv").write_text(names, "utf-8")
        subprocess.run(
            [sys.executable, "-m", "stationvoice", "vocab", "s.tsv", "-o", "new.svb"], cwd=self._folder, check=True
        )
        make_key(self._folder / "key", rotate=True)
        with (
            NullModem(rig.throttled(115200)) as cable,
            rig.serving(self._folder, None, rig.ScriptedSource(), port=cable.board),
            Controller(cable.controller) as controller,
        ):
            technician, started = Technician(controller, self._folder / "key"), time.monotonic()
            reply = technician.update((self._folder / "new.svb").read_bytes(), lambda *_: None)
            print(f"{reply['bytes_sent']:,} bytes in {time.monotonic() - started:.1f} s")

    def exchanges(self) -> None:
        """Count how listens end on a faulty line."""
        clips = {}
        for text, word in self._words[::9]:
            result = self._recognizer.recognize(word, RATE)
            if _is_right(result, text) and result.confidence > 0.9 and len(word) > 0.7 * RATE:
                clips[result.candidates[0].code] = word
        print(dict(stress.exchanges(self._count or 10_000, self._folder, self._path, clips)))

    def soak(self) -> None:
        """Track accuracy and memory over hours of audio, each with the same 120 passengers in continuous noise."""
        script = rig.ScriptedSource()
        with (
            NullModem() as cable,
            rig.serving(self._folder, self._path, script, port=cable.board),
            Controller(cable.controller) as controller,
        ):
            for hour in range(1, (self._count or 24) + 1):
                right, random = 0, np.random.default_rng(0)
                for text, word in self._words[::6][: 3600 // _PASSENGER_EVERY]:
                    idle, turn = np.split(audio.excerpt(self._noise, _PASSENGER_EVERY * RATE, random), [-5 * RATE])
                    turn[RATE : RATE + len(word)] += word
                    script.play(idle)
                    result = controller.listen(timeout=2.5, on_progress=_once_listening(script.play, turn)).result
                    right += tasks.ranks_first(result, text)
                resident = memory_bytes(os.getpid(), "VmRSS")
                print(f"hour {hour}: {right} right, {resident / 1e6:.1f} MB resident", flush=True)


def _is_right(result: Result, text: str) -> bool:
    return bool(result.candidates) and result.candidates[0].name == text


def _once_listening(play: Callable[[np.ndarray], None], samples: np.ndarray) -> Callable[[str], None]:
    return lambda progress: play(samples) if progress == "listening" else None


class _Speaker:
    """Endless noise, and a word in it when asked."""

    def __init__(self, noise: np.ndarray) -> None:
        self._noise, self._at = noise, 0
        self._waiting = np.zeros(0, np.float32)
        self.played: list[np.ndarray] = []
        self.ended = 0.0

    def say(self, word: np.ndarray) -> None:
        self.played, self.ended, self._waiting = [], 0.0, np.pad(word, (RATE // 2, 0))

    def fill(self, out: np.ndarray, frames: int, *_: object) -> None:
        out[:, 0] = self._noise.take(np.arange(self._at, self._at + frames), mode="wrap")
        self._at += frames
        if len(part := self._waiting[:frames]):
            out[: len(part), 0] += part
            self._waiting = self._waiting[frames:]
            self.played.append(out[:, 0].copy())
            self.ended = 0.0 if len(self._waiting) else time.monotonic()


def main() -> None:
    parser = tasks.parser(__doc__)
    parser.add_argument("what", choices=("latency", "update", "exchanges", "soak"))
    parser.add_argument("--count", type=int, help="words, listens or hours")
    options = parser.parse_args()
    with tasks.isolated() as folder:
        getattr(Bench(options.data, folder, options.count), options.what)()


if __name__ == "__main__":
    main()
