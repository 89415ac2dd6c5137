"""Vosk, held to a grammar of the names."""

import json
from collections.abc import Sequence
from pathlib import Path

from worker import RATE, Listener


class Vosk(Listener):
    """A name that its lexicon lacks is spelt in pieces, so what it hears may be no name."""

    def __init__(self, model: Path, names: Sequence[str]) -> None:
        import vosk  # installed only by those who run this comparison

        vosk.SetLogLevel(-2)
        self._model, self._text = vosk.Model(str(model)), ""
        grammar = json.dumps([self._pieces(name) for name in names], ensure_ascii=False)
        self._recognizer = vosk.KaldiRecognizer(self._model, RATE, grammar)

    def push(self, pcm: bytes, whole: bool) -> None:
        if self._recognizer.AcceptWaveform(pcm):
            self._text += json.loads(self._recognizer.Result())["text"]

    def finish(self) -> str:
        text, self._text = self._text + json.loads(self._recognizer.FinalResult())["text"], ""
        return text.replace(" ", "")

    def _pieces(self, name: str) -> str:
        """The longest known word at each place."""
        pieces = []
        while name:
            known = (n for n in range(len(name), 0, -1) if self._model.vosk_model_find_word(name[:n]) >= 0)
            length = next(known, 1)
            pieces.append(name[:length])
            name = name[length:]
        return " ".join(pieces)
