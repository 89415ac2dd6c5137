"""One utterance as it arrives: its mel energies, and what its levels say about a rejection."""

import dataclasses

import numpy as np
from numpy.typing import ArrayLike

from stationvoice.audio.channels import FILE_RANGE_DB, channels_with_signal
from stationvoice.audio.clipping import PeakMeter
from stationvoice.audio.convert import Resampler, as_channels, check_rate, to_float
from stationvoice.errors import AudioError
from stationvoice.features.activity import active_span, signal_to_noise
from stationvoice.features.filterbank import FRAMES_PER_SECOND, EnergyStream, Filterbank
from stationvoice.result import Reason, Result, Status
from stationvoice_bridge.protocol.messages import MAX_SPEECH_SECONDS

_SILENT_SWING = 1e-4  # of full scale: three steps of 16-bit audio
_QUIET_SWING = 0.02  # peaks 40 dB under full scale
_NOISY_DB = 10.0
_NOISIER_DB = 6.0  # a channel whose SNR is this far under another's is passed over
_MAX_CLIPPED_SHARE = 0.1


@dataclasses.dataclass(frozen=True)
class Utterance:
    """The frames to recognise, and their levels."""

    energies: np.ndarray  # [frames, bands]; none if there is nothing to recognise
    swing: float = 0.0  # from the lowest sample to the highest
    clipped: float = 0.0  # the share of the speech's samples
    fault: Reason = Reason.NO_SPEECH  # why there are no frames

    def explain(self, result: Result) -> Result:
        """The result, or a rejection whose reason says what would help. Of the levels, only clipping causes one."""
        if self.clipped > _MAX_CLIPPED_SHARE:
            reason = Reason.CLIPPED
        elif result.reason not in (Reason.NOT_A_STATION, Reason.NOT_A_REQUEST):
            return result
        elif self.swing < _QUIET_SWING:
            reason = Reason.TOO_QUIET
        elif signal_to_noise(self.energies) < _NOISY_DB:
            reason = Reason.TOO_NOISY
        else:
            return result
        return dataclasses.replace(result, status=Status.REJECTED, reason=reason)


class _Channel:
    def __init__(self, rate: int, bank: Filterbank) -> None:
        self.peaks, self._resampler, self._frames = PeakMeter(), Resampler(rate, bank.rate), EnergyStream(bank)
        self._energies = [np.empty((0, bank.bands), np.float32)]

    def push(self, samples: np.ndarray, last: bool = False) -> None:
        if len(energies := self._frames.push(self._resampler.push(samples, last))):
            self._energies.append(energies)

    def finish(self) -> np.ndarray:
        self.push(np.empty(0, np.float32), last=True)
        energies = np.concatenate(self._energies)
        return energies[active_span(energies)]


class UtteranceBuffer:
    """Blocks of any length give the same utterance as the whole clip. Memory is bounded, however much is pushed."""

    def __init__(self, rate: int, bank: Filterbank) -> None:
        self._rate, self._bank = check_rate(rate), bank
        self._channels: list[_Channel] = []
        self._samples = 0
        self._fault: Reason | None = None

    def push(self, samples: ArrayLike) -> None:
        """Take [samples] or [samples, channels], of floats with full scale at 1 or of PCM integers."""
        block = as_channels(samples)
        self._samples += len(block)
        if self._samples > MAX_SPEECH_SECONDS * self._rate:
            self._fault = Reason.TOO_LONG
        if self._fault or not len(block):
            return
        self._channels = self._channels or [_Channel(self._rate, self._bank) for _ in block.T]
        if len(self._channels) != block.shape[1]:
            raise AudioError(f"this block has {block.shape[1]} channels, and those before it {len(self._channels)}")
        for channel, own in zip(self._channels, np.ascontiguousarray(to_float(block).T), strict=True):
            if not channel.peaks.add(own):
                self._fault = Reason.BAD_AUDIO
                return
            channel.push(own)

    def finish(self) -> Utterance:
        """The first channel that is neither much quieter nor much noisier than another. No more may be pushed."""
        swings = [channel.peaks.swing for channel in self._channels]
        loud = (
            [] if self._fault or max(swings, default=0) < _SILENT_SWING else channels_with_signal(swings, FILE_RANGE_DB)
        )
        heard = {i: energies for i in loud if len(energies := self._channels[i].finish())}
        if not heard:
            return Utterance(np.empty((0, self._bank.bands), np.float32), fault=self._fault or Reason.NO_SPEECH)
        snrs = {i: signal_to_noise(energies) if len(heard) > 1 else 0 for i, energies in heard.items()}
        chosen = next(i for i, snr in snrs.items() if snr >= max(snrs.values()) - _NOISIER_DB)
        samples = self._rate * len(heard[chosen]) / FRAMES_PER_SECOND
        return Utterance(heard[chosen], swings[chosen], self._channels[chosen].peaks.clipped / samples)
