"""Kaldi's own programs in one pipeline, which stays open from clip to clip."""

import io
import subprocess
import wave
from pathlib import Path

from benchmarks.harness.worker import RATE, SAMPLE_BYTES, Engine, cpu_seconds, memory_bytes

_THROUGH = ("ark:-", "ark,f:-")  # flushed after each clip
_WHOLE_CLIP = ("--center=true", "--cmn-window=100000")  # the mean of the whole clip is taken off, as in training


class Kaldi(Engine):
    """LDA+MLLT triphones. CPU and memory are those of the programs, not of the Python that feeds them."""

    def __init__(self, programs: Path, model: Path, graph: Path, words: Path, beam: float) -> None:
        decoding = (f"--beam={beam}", "--acoustic-scale=0.1", model / "final.mdl", graph)
        steps: list[tuple[str | Path, ...]] = [
            ("compute-mfcc-feats", "--use-energy=false", *_THROUGH),
            ("apply-cmvn-sliding", *_WHOLE_CLIP, *_THROUGH),
            ("splice-feats", "--left-context=3", "--right-context=3", *_THROUGH),
            ("transform-feats", model / "final.mat", *_THROUGH),
            ("gmm-decode-faster", *decoding, "ark:-", "ark,t,f:-"),
        ]
        self._steps: list[subprocess.Popen[bytes]] = []
        for program, *arguments in steps:
            source = self._steps[-1].stdout if self._steps else subprocess.PIPE
            command = [programs / program, *arguments]
            self._steps.append(
                subprocess.Popen(command, stdin=source, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
            )
        self._words = {number: word for word, number in map(str.split, words.read_text("utf-8").splitlines())}
        self._pcm = bytes(RATE // 10 * SAMPLE_BYTES)
        self.finish()  # only an answer shows that every program has loaded

    def push(self, pcm: bytes, whole: bool) -> None:
        self._pcm += pcm

    def finish(self) -> str:
        with wave.open(file := io.BytesIO(), "wb") as wav:
            wav.setparams((1, SAMPLE_BYTES, RATE, 0, "NONE", ""))
            wav.writeframes(self._pcm)
        self._pcm, clips, answers = b"", self._steps[0].stdin, self._steps[-1].stdout
        assert clips and answers
        clips.write(b"clip " + file.getvalue())
        clips.flush()
        if not (answer := answers.readline()):
            raise RuntimeError("one of Kaldi's programs stopped")
        return "".join(self._words[number] for number in answer.decode().split()[1:])

    def cpu_seconds(self) -> float:
        return sum(cpu_seconds(step.pid) for step in self._steps)

    def peak_bytes(self) -> int:
        """The programs share their libraries, so only the decoder's are counted."""
        *features, decoder = self._steps
        return memory_bytes(decoder.pid) + sum(memory_bytes(step.pid, "RssAnon") for step in features)
