"""Mel-band energies, frame by frame, as samples arrive."""

import functools

import numpy as np

from stationvoice.jit import kernel

FRAMES_PER_SECOND = 100
FRAME_SECONDS = 0.025
_LOWEST_HZ = 80.0
_TOP_SHARE = 0.95  # of the Nyquist frequency: resamplers and codecs disagree above it
_PRE_EMPHASIS = 0.97


class Filterbank:
    """Hamming window, power spectrum, pre-emphasis, triangular mel filters."""

    def __init__(self, rate: int, bands: int) -> None:
        self.rate, self.bands = rate, bands
        self.hop = rate // FRAMES_PER_SECOND
        self.length = round(rate * FRAME_SECONDS)
        self._window = np.hamming(self.length).astype(np.float32)
        self._fft_size = 1 << (self.length - 1).bit_length()
        hertz = np.fft.rfftfreq(self._fft_size, 1 / rate)
        edges = 700 * np.expm1(np.linspace(*np.log1p(np.array([_LOWEST_HZ, _TOP_SHARE * rate / 2]) / 700), bands + 2))
        self.centres = edges[1:-1]
        triangles = np.array([np.interp(hertz, edges[band : band + 3], [0, 1, 0]) for band in range(bands)])
        emphasis = np.abs(1 - _PRE_EMPHASIS * np.exp(-2j * np.pi * hertz / rate)) ** 2
        self._weights = (triangles * emphasis).astype(np.float32)
        self._spans = np.searchsorted(hertz, np.stack([edges[:-2], edges[2:]], axis=1)).astype(np.uint32)

    def energies(self, samples: np.ndarray, hop: int | None = None) -> np.ndarray:
        """float32 [samples] -> [frames, bands], for every whole frame. Training varies `hop` to vary the tempo."""
        frames = _windowed(samples, self._window, hop or self.hop, self._fft_size)
        return _band_energies(np.fft.rfft(frames), self._weights, self._spans)


filterbank = functools.cache(Filterbank)


class EnergyStream:
    """Takes blocks of any length, and gives the frames that the whole clip would give."""

    def __init__(self, bank: Filterbank) -> None:
        self._bank = bank
        self._pending = np.empty(0, np.float32)

    def push(self, samples: np.ndarray) -> np.ndarray:
        pending = np.concatenate([self._pending, samples])
        energies = self._bank.energies(pending)
        self._pending = pending[len(energies) * self._bank.hop :]
        return energies


@kernel
def _windowed(samples: np.ndarray, window: np.ndarray, hop: int, size: int) -> np.ndarray:
    length = len(window)
    frames = np.zeros((max(0, (len(samples) - length) // hop + 1), size), np.float32)
    for t in range(len(frames)):
        source = samples[t * hop : t * hop + length]
        total = np.float32(0)
        for i in range(length):
            total += source[i]
        offset = total / np.float32(length)
        for i in range(length):
            frames[t, i] = (source[i] - offset) * window[i]
    return frames


@kernel
def _band_energies(spectra: np.ndarray, weights: np.ndarray, spans: np.ndarray) -> np.ndarray:
    energies = np.empty((len(spectra), len(weights)), np.float32)
    power = np.empty(spectra.shape[1], np.float32)
    for t in range(len(spectra)):
        for k in range(len(power)):
            power[k] = spectra[t, k].real * spectra[t, k].real + spectra[t, k].imag * spectra[t, k].imag
        for band in range(len(weights)):
            total = np.float32(0)
            for k in range(spans[band, 0], spans[band, 1]):
                total += weights[band, k] * power[k]
            energies[t, band] = total
    return energies
