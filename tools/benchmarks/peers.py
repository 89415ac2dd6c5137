"""Other recognisers, behind one interface: texts heard for a task's clips, and the CPU seconds that it took."""

import difflib
import json
import os
import subprocess
import tempfile
import time
import unicodedata
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import soundfile

from stationvoice.audio.convert import Resampler, as_channels, to_mono
from tasks import Clip

RATE = 16000


def _pcm(clip: Clip) -> np.ndarray:
    samples = Resampler(clip[2], RATE).push(to_mono(as_channels(clip[1])), last=True)
    return (samples / max(1.0, np.abs(samples).max()) * 32767).astype(np.int16)


class Kaldi:
    """LDA+MLLT triphones with a graph for each task, run by Kaldi's own programs."""

    def __init__(self, programs: Path, model: Path) -> None:
        self._programs, self._model = programs.resolve(), model.resolve()
        self.size = sum((model / name).stat().st_size for name in ("final.mdl", "final.mat"))

    def run(self, task: str, clips: Sequence[Clip], beam: float) -> tuple[list[str], float]:
        """The time to start the programs and load the model is measured on one clip, and taken off."""
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            for number, clip in enumerate(clips):
                soundfile.write(folder / f"{number}.wav", _pcm(clip), RATE)
            start_up = self._decode(task, 1, beam, folder)
            seconds = self._decode(task, len(clips), beam, folder) - start_up
            ids = {int(key): words for key, *words in map(str.split, (folder / "ids.txt").read_text().splitlines())}
        symbols = (self._model / f"{task}.words.txt").read_text("utf-8").splitlines()
        words = {number: word for word, number in map(str.split, symbols)}
        return ["".join(words[i] for i in ids.get(number, ())) for number in range(len(clips))], seconds

    def _decode(self, task: str, count: int, beam: float, folder: Path) -> float:
        (folder / "wav.scp").write_text("".join(f"{number:05} {number}.wav\n" for number in range(count)))
        model, graph = self._model, self._model / f"{task}.HCLG.fst"
        steps: list[list[str | Path]] = [
            ["compute-mfcc-feats", "--use-energy=false", "scp:wav.scp", "ark:mfcc"],
            ["compute-cmvn-stats", "ark:mfcc", "ark:cmvn"],
            ["apply-cmvn", "ark:cmvn", "ark:mfcc", "ark:normal"],
            ["splice-feats", "--left-context=3", "--right-context=3", "ark:normal", "ark:spliced"],
            ["transform-feats", model / "final.mat", "ark:spliced", "ark:final"],
            ["gmm-decode-faster", f"--beam={beam}", "--acoustic-scale=0.1", model / "final.mdl", graph],
        ]
        steps[-1] += ["ark:final", "ark,t:ids.txt"]
        environment = {**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
        before = os.times()
        for program, *arguments in steps:
            command = [self._programs / program, *arguments]
            subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)
        after = os.times()
        return after.children_user + after.children_system - before.children_user - before.children_system


class Vosk:
    """Held to a grammar. A name that its lexicon lacks is spelt in pieces, and its output goes to the nearest name."""

    def __init__(self, folder: Path) -> None:
        import vosk  # installed only by those who run this comparison

        vosk.SetLogLevel(-2)
        self._vosk, self._model = vosk, vosk.Model(str(folder))
        self.size = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())

    def run(self, names: Sequence[str], clips: Sequence[Clip]) -> tuple[list[str], float]:
        grammar = json.dumps([self._pieces(name) for name in names], ensure_ascii=False)
        recognizer, heard = self._vosk.KaldiRecognizer(self._model, RATE, grammar), []
        audio = [_pcm(clip).tobytes() for clip in clips]
        started = time.process_time()
        for samples in audio:
            early = json.loads(recognizer.Result())["text"] if recognizer.AcceptWaveform(samples) else ""
            heard.append((early + json.loads(recognizer.FinalResult())["text"]).replace(" ", ""))
        seconds = time.process_time() - started
        by_letters = {unicodedata.normalize("NFD", name): name for name in names}
        nearest = {
            text: by_letters[difflib.get_close_matches(unicodedata.normalize("NFD", text), by_letters, 1, 0)[0]]
            for text in set(heard) - {"", *names}
        }
        return [nearest.get(text, text) for text in heard], seconds

    def _pieces(self, name: str) -> str:
        """The longest known word at each place."""
        pieces = []
        while name:
            known = (n for n in range(len(name), 0, -1) if self._model.vosk_model_find_word(name[:n]) >= 0)
            length = next(known, 1)
            pieces.append(name[:length])
            name = name[length:]
        return " ".join(pieces)
