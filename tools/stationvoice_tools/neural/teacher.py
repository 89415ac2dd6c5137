"""A larger encoder's view of each clean sentence, which the network learns to recover from an augmented piece.

The teacher is never trained, and hears the corpus only once, so it costs little.
"""

import functools
from typing import NamedTuple

import numpy as np
import torch

from stationvoice.acoustic.network import STRIDE, log_mel, whisper_bank
from stationvoice_tools.hmm.speech import Speech
from stationvoice_tools.neural.encoder import autocast, load_encoder
from stationvoice_tools.workspace import Workspace, fingerprint

_DEPTH = 0.75  # of its layers: phones are clearest some way below the top
_CHUNK = 1500  # frames heard at once


class _Targets(NamedTuple):
    steps: np.ndarray  # float16 [steps, width], for a batch's frames end to end


class Teacher:
    def __init__(self, source: str, speech: Speech, device: torch.device, work: Workspace) -> None:
        self._speech, self._device, self._work = speech, device, work
        self._name = f"teacher-{fingerprint(source, speech.key)}"
        self._encoder = load_encoder(source, None, states=1).to(device)
        del self._encoder.layers[max(1, round(_DEPTH * len(self._encoder.layers))) :]
        self.width = self._encoder.head.in_features
        batches = range(len(speech.batches))
        for _ in work.track(work.map(self.targets, batches), len(batches), "listening with the teacher"):
            pass

    def targets(self, number: int) -> np.ndarray:
        return self._work.step(f"{self._name}-{number}", _Targets, functools.partial(self._listen, number)).steps

    def _listen(self, number: int) -> _Targets:
        batch = self._speech.batch(number)
        steps = np.zeros((len(batch.energies) // STRIDE + 1, self.width), np.float32)
        for i in batch.readable():
            spectrum, first = log_mel(whisper_bank().energies(batch.audio(i))), batch.frames(i).start
            for start in range(first % STRIDE, len(spectrum), _CHUNK):
                with torch.no_grad(), autocast(self._device):
                    hidden = self._encoder.hidden(
                        torch.from_numpy(spectrum[None, start : start + _CHUNK]).to(self._device)
                    )
                at = (first + start) // STRIDE
                steps[at : at + hidden.shape[1]] = hidden[0].float().cpu().numpy()
            # Taking out each sentence's mean takes out most of the speaker and the studio.
            own = steps[(first + 1) // STRIDE : (batch.frames(i).stop + 1) // STRIDE]
            own -= np.median(own, axis=0)
        return _Targets((steps / (steps.std(axis=0) + 1e-6)).clip(-5, 5).astype(np.float16))
