"""Mel filterbank energies, for a whole clip or frame by frame as samples arrive."""

import functools

import numpy as np

from stationvoice.kernels.jit import kernel

FRAMES_PER_SECOND = 100
FRAME_SECONDS = 0.025
_LOWEST_HZ = 80.0
_TOP_SHARE = 0.95  # of the Nyquist frequency: resamplers and codecs disagree above it
_PRE_EMPHASIS = 0.97


class Filterbank:
    """A mel filterbank: DC removal, window, power spectrum, pre-emphasis, triangular filters.

    By default it has a Hamming window and HTK's mel scale. With `whisper`, it has the Hann window and Slaney's mel
    scale that the Whisper encoder was trained on. It works in float64, so that its float32 energies are the same on
    every CPU.
    """

    def __init__(self, rate: int, bands: int, whisper: bool = False) -> None:
        self.rate, self.bands = rate, bands
        self.hop = rate // FRAMES_PER_SECOND
        self.length = round(rate * FRAME_SECONDS)
        self._window = (np.hanning if whisper else np.hamming)(self.length)
        self._fft_size = self.length if whisper else 1 << (self.length - 1).bit_length()
        hertz = np.fft.rfftfreq(self._fft_size, 1 / rate)
        edges = (_slaney_edges if whisper else _htk_edges)(rate / 2, bands + 2)
        self.centres = edges[1:-1]
        triangles = np.array([np.interp(hertz, edges[band : band + 3], [0, 1, 0]) for band in range(bands)])
        emphasis = np.abs(1 - _PRE_EMPHASIS * np.exp(-2j * np.pi * hertz / rate)) ** 2
        self._weights = triangles * emphasis
        white = self._weights.sum(axis=1)
        self.flattening = white.mean() / white  # the gains that make white noise flat
        self._spans = np.searchsorted(hertz, np.stack([edges[:-2], edges[2:]], axis=1)).astype(np.uint32)

    def energies(self, samples: np.ndarray) -> np.ndarray:
        """Convert float32 [samples] to mel energies, float32 [frames, bands], for every whole frame."""
        starts = np.arange(0, len(samples) - self.length + 1, self.hop)
        frames = _windowed(samples, self._window, starts, self._fft_size)
        return _band_energies(np.fft.rfft(frames), self._weights, self._spans)


filterbank = functools.cache(Filterbank)  # one shared instance for each configuration


def _htk_edges(nyquist: float, count: int) -> np.ndarray:
    """Return band edges in Hz, evenly spaced on HTK's mel scale."""
    lowest, highest = np.log1p(np.array([_LOWEST_HZ, _TOP_SHARE * nyquist]) / 700)
    return 700 * np.expm1(np.linspace(lowest, highest, count))


def _slaney_edges(nyquist: float, count: int) -> np.ndarray:
    """Return band edges in Hz on Slaney's scale: 15 linear mels up to 1 kHz, then 27 for each factor of 6.4."""
    mels = np.linspace(0, 15 + 27 * np.log(nyquist / 1000) / np.log(6.4), count)
    return np.where(mels < 15, 1000 * mels / 15, 1000 * 6.4 ** ((mels - 15) / 27))


class EnergyStream:
    """A streaming filterbank. Blocks of any length give the same frames as the whole clip."""

    def __init__(self, bank: Filterbank) -> None:
        self._bank = bank
        self._pending = np.empty(0, np.float32)

    def push(self, samples: np.ndarray) -> np.ndarray:
        """Add float32 [samples], and return the energies [frames, bands] of the frames that they complete."""
        pending = np.concatenate([self._pending, samples])
        energies = self._bank.energies(pending)
        self._pending = pending[len(energies) * self._bank.hop :]
        return energies


@kernel
def _windowed(samples: np.ndarray, window: np.ndarray, starts: np.ndarray, size: int) -> np.ndarray:
    """Cut frames, remove their DC offset, window them, and pad them with zeros to [frames, size]."""
    length = len(window)
    frames = np.zeros((len(starts), size))
    for t in range(len(frames)):
        source = samples[starts[t] : starts[t] + length]
        total = 0.0
        for i in range(length):
            total += source[i]
        offset = total / length
        for i in range(length):
            frames[t, i] = (source[i] - offset) * window[i]
    return frames


@kernel
def _band_energies(spectra: np.ndarray, weights: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """Apply the mel filters to the power of complex spectra [frames, bins]. `spans` gives each filter's bins."""
    energies = np.empty((len(spectra), len(weights)), np.float32)
    power = np.empty(spectra.shape[1])
    for t in range(len(spectra)):
        for k in range(len(power)):
            power[k] = spectra[t, k].real * spectra[t, k].real + spectra[t, k].imag * spectra[t, k].imag
        for band in range(len(weights)):
            total = 0.0
            for k in range(spans[band, 0], spans[band, 1]):
                total += weights[band, k] * power[k]
            energies[t, band] = total
    return energies
