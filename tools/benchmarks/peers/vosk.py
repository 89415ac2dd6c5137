"""Vosk, held to a grammar of the names."""

import json
from collections.abc import Sequence
from pathlib import Path

lazy import vosk

from benchmarks.harness.worker import RATE, Engine


class Vosk(Engine):
    """A name that Vosk's lexicon lacks is spelt in shorter words, so the output may be outside the list."""

    def __init__(self, model: Path, names: Sequence[str]) -> None:
        vosk.SetLogLevel(-2)
        self._model, self._text = vosk.Model(str(model)), ""
        grammar = json.dumps([self._subwords(name) for name in names], ensure_ascii=False)
        self._recognizer = vosk.KaldiRecognizer(self._model, RATE, grammar)

    def push(self, pcm: bytes, whole: bool) -> None:
        if self._recognizer.AcceptWaveform(pcm):
            self._text += json.loads(self._recognizer.Result())["text"]

    def finish(self) -> str:
        text, self._text = self._text + json.loads(self._recognizer.FinalResult())["text"], ""
        return text.replace(" ", "")

    def _subwords(self, name: str) -> str:
        """Split `name` into known words, by greedy longest match."""
        subwords = []
        while name:
            known = (n for n in range(len(name), 0, -1) if self._model.vosk_model_find_word(name[:n]) >= 0)
            length = next(known, 1)
            subwords.append(name[:length])
            name = name[length:]
        return " ".join(subwords)
