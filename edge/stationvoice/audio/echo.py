"""Acoustic echo cancellation, so that a passenger may talk over the kiosk's prompt.

A partitioned-block frequency-domain Kalman filter (Enzner and Vary, 2006; Kuech, Mabande and Enzner, 2014) models the
path from the loudspeaker to the microphone. A Wiener post-filter suppresses the echo that the Kalman filter's own
uncertainty says is left. Both work on pre-emphasised signals, and no threshold is an absolute level.
"""

from collections import deque

import numpy as np

from stationvoice.kernels.arrays import require
from stationvoice.kernels.jit import kernel

_BLOCK = 192  # samples: 12 ms. A frame is two blocks.
_BINS = _BLOCK + 1
_LOOK_AHEAD = 128  # samples by which the reference may be later than its echo
LATENCY = 2 * _BLOCK + _LOOK_AHEAD  # samples: 32 ms, for filling a block, overlap-add and the look-ahead
_PARTITIONS = 128  # blocks: the filter covers 1.5 s, for the reverberation of a hall
_EARLY = 10  # partitions in which the direct sound may arrive

_EMPHASIS = 0.9
_MAX_SAMPLE = 1e5  # above 16-bit integers; anything larger is a fault
_TINY = 1e-24  # power

_SWING, _SWING_BLOCKS = 6.0, 8  # a prompt's power varies by this factor within this many blocks, and hiss does not
_HISS_MARGIN = 1.6
_NOISE_FRAMES = 16  # before a prompt, that measure the noise

_WARM_UP = 16  # blocks that measure the path's power gain before the filter adapts
# Each partition's prior variance over that gain: even where the direct sound may be, then falling as in a hall.
_PRIOR = np.concatenate([np.full(_EARLY, 2.0), 0.2 * 0.933 ** np.arange(_PARTITIONS - _EARLY)])[:, None]
_PROCESS_NOISE = np.float32(1e-6)  # of a weight's power, in each block
_MAX_VARIANCE = np.float32(1e14)  # keeps float32 finite
_GRADIENT_MEMORY = np.float32(0.98)
_VARIANCE_RATE = np.float32(6)  # the change in a log variance, for each unit of correlation between gradients
# A bin's variances decay while they predict far more error than there is; else they would grow without limit.
_PLAUSIBLE_SHARE, _VARIANCE_DECAY = 0.9, 0.2
_CONSTRAINT_PERIOD = 16  # blocks in which every partition is constrained once
_CUBIC_PRECISION, _MAX_CUBIC = 1e3, 0.2  # the inverse prior variance and the limit of the loudspeaker's cubic term

_LEAK = 1e-3  # the share of the echo's power that no filter of this form explains
_CONVERGED_WEIGHT, _COLD_WEIGHT = 0.01, 8.0  # of the residual echo. Suppression costs accuracy, so it fades out.
_LEARNING_BLOCKS = 300  # of prompts. The variances fall sooner than the error, so suppression outlasts them.
_DECISION_DIRECTED = 0.9
_NOISE_RISE, _NOISE_BIAS = 1.01, 2.0  # of the tracked minimum, in each block; the noise's mean over that minimum
_WINDOW = np.sin(np.pi * (np.arange(2 * _BLOCK) + 0.5) / (2 * _BLOCK)).astype(np.float32)


class EchoCanceller:
    """Takes the echo of a reference signal out of a microphone's. Feed it all the time: it learns from every prompt.

    The echo may come from 8 ms before the reference to 100 ms after it. A steady reference counts as silence.
    """

    def __init__(self) -> None:
        self._filter, self._post_filter = _KalmanFilter(), _PostFilter()
        self._pending = np.zeros((2, _BLOCK + 1), np.float32)  # the last block and one sample more, then new input
        self._microphone, self._echo = np.zeros(LATENCY, np.float32), np.zeros(_BLOCK, np.float32)  # not yet returned
        self._reference_energies = deque[float](maxlen=_SWING_BLOCKS)
        self._idle_frames = deque[np.ndarray](maxlen=_NOISE_FRAMES)
        self._hiss = 0.0  # the reference's energy in a block between prompts
        self._hangover = 0  # blocks until the last prompt has left the filter
        self._overlap, self._last_sample = np.zeros(_BLOCK, np.float32), 0.0

    def process(self, microphone: np.ndarray, reference: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The cleaned signal and the echo that was taken out, which add up to the microphone `LATENCY` samples ago.

        All four are float32 [samples] at 16 kHz, of one length. Samples that are not finite count as zero.
        """
        require(microphone.ndim == 1 and microphone.shape == reference.shape, "the inputs must be mono, and as long")
        inputs, count = np.array([microphone, reference], np.float32), len(microphone)
        inputs[~(np.abs(inputs) < _MAX_SAMPLE)] = 0
        delayed = np.concatenate([self._microphone, inputs[0]])
        inputs[0] = delayed[LATENCY - _LOOK_AHEAD :][:count]
        pending, blocks = np.concatenate([self._pending, inputs], axis=1), [self._echo]
        while pending.shape[1] > 2 * _BLOCK:
            blocks.append(self._next_echo(pending[:, : 2 * _BLOCK + 1]))
            pending = pending[:, _BLOCK:]
        echo = np.concatenate(blocks)
        self._pending, self._microphone, self._echo = pending.copy(), delayed[count:].copy(), echo[count:].copy()
        return delayed[:count] - echo[:count], echo[:count]

    def _next_echo(self, frames: np.ndarray) -> np.ndarray:
        """From a frame of both inputs and the sample before it, the echo in the frame's first block."""
        microphone = _emphasise(frames)[0]
        energies = self._reference_energies
        energies.append(_energy(frames[1, -_BLOCK + 1 :] - _EMPHASIS * frames[1, -_BLOCK:-1]))
        if max(energies) > _SWING * min(energies):
            self._hangover = _PARTITIONS
        if not self._hangover:
            self._hiss = sum(energies) / len(energies)
            self._idle_frames.append(microphone)
            self._overlap[:] = self._last_sample = 0.0
            return np.zeros(_BLOCK, np.float32)
        self._hiss = min(self._hiss, 2 * energies[-1])  # it may have been a steady tone
        if energies[-1] < _HISS_MARGIN * self._hiss:  # the filter would unlearn the path from hiss that has no echo
            frames[1, -_BLOCK:] = 0
        if self._idle_frames:
            self._post_filter.measure_noise(np.array(self._idle_frames))
            self._idle_frames.clear()

        linear, residual_power = self._filter.step(microphone[_BLOCK:], frames[1])
        error = microphone[_BLOCK:] - linear
        is_cancelling = 2 * _energy(error) < _energy(microphone[_BLOCK:])  # as when a prompt holds a long tone
        self._hangover = _PARTITIONS if is_cancelling else self._hangover - 1
        residual = self._post_filter.step(error, residual_power)
        echo, self._overlap = self._overlap + residual[:_BLOCK], linear + residual[_BLOCK:]
        self._last_sample = _deemphasise(echo, self._last_sample)
        return echo


class _KalmanFilter:
    """The echo path: a cubic term for the loudspeaker, then a linear filter with a variance for each weight.

    Successive gradients of a well-tuned Kalman filter are uncorrelated. Where they agree, in a partition or in a bin,
    the variance is raised, and where they alternate it is lowered. That finds the delay and follows a changing path.
    Complex values are stored as [partitions, real and imaginary, bins], so that the kernels vectorise.
    """

    def __init__(self) -> None:
        self._spectra = np.zeros((2, _PARTITIONS, 2, _BINS), np.float32)  # rings: the loudspeaker, and its cubic term
        self._newest = 0
        self._restart()

    def _restart(self) -> None:
        self._weights, self._gradients = np.zeros((2, _PARTITIONS, 2, _BINS), np.float32)
        self._variances = np.zeros((_PARTITIONS, _BINS), np.float32)
        self._error_power = np.zeros(_BINS, np.float32)
        self._cubic, self._cubic_precision = 0.0, _CUBIC_PRECISION
        self._second_moment = self._fourth_moment = _TINY  # of the reference
        self._microphone_energy = self._reference_energy = self._error_energy = self._loudest = 0.0  # leaky sums
        self._uncertain_power = self._echo_power = 0.0  # likewise
        self._age = self._prompt_blocks = 0

    def step(self, microphone: np.ndarray, reference: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Predict a block's echo and adapt. Returns the echo [block], and the residual power to suppress [bins].

        `microphone` is an emphasised block. `reference` is a plain frame and the sample before it.
        """
        self._newest = (self._newest - 1) % _PARTITIONS
        played = self._loudspeaker(reference)
        self._spectra[:, self._newest] = _split(np.fft.rfft(played))
        if (energy := _energy(microphone)) < _TINY:  # a muted microphone says nothing of the path
            return np.zeros(_BLOCK, np.float32), np.zeros(_BINS, np.float32)

        self._age += 1
        self._microphone_energy = 0.95 * self._microphone_energy + energy
        if self._age <= _WARM_UP:
            self._reference_energy = 0.95 * self._reference_energy + _energy(played[0, _BLOCK:])
            gain = self._microphone_energy / (self._reference_energy + 1e-12 * self._microphone_energy)
            self._variances[:] = gain * _PRIOR
        spectrum, cubic, uncertainty = _predict(self._spectra, self._newest, self._weights, self._variances)
        echo, total_uncertainty = np.fft.irfft(spectrum)[_BLOCK:], float(uncertainty.sum())
        if self._age > _WARM_UP:
            error = microphone - echo
            if self._has_diverged(_energy(error), total_uncertainty / (2 * _BLOCK**2)):
                self._restart()
                self._newest += 1
                return self.step(microphone, reference)
            self._adapt(error, cubic, uncertainty)

        power = np.abs(spectrum) ** 2
        self._uncertain_power = 0.97 * self._uncertain_power + total_uncertainty
        self._echo_power = 0.97 * self._echo_power + float(power.sum())
        unknown_share = self._uncertain_power / (self._uncertain_power + self._echo_power + _TINY)
        coldness = unknown_share**2 + 2 * 0.1 ** ((self._prompt_blocks / _LEARNING_BLOCKS) ** 2)
        return echo, (_CONVERGED_WEIGHT + _COLD_WEIGHT * coldness) / 2 * (uncertainty + _LEAK * power)

    def _has_diverged(self, error_energy: float, expected_energy: float) -> bool:
        """Whether the filter adds more echo than it removes, or expects an error 40 dB over the microphone.

        The loudest recent level keeps a slight error in a quiet pause from counting.
        """
        self._error_energy = 0.95 * self._error_energy + error_energy + 1e-4 * expected_energy
        self._loudest = max(0.999 * self._loudest, self._microphone_energy)
        return not self._error_energy < 1.5 * self._microphone_energy + 0.02 * self._loudest  # NaN too

    def _loudspeaker(self, reference: np.ndarray) -> np.ndarray:
        """[2, frame], emphasised: what the loudspeaker plays, and the cubic term, made orthogonal to the reference."""
        squares = np.square(reference, dtype=np.float64)
        if (second := float(squares.sum())) > 1e-5 * self._second_moment:  # not a pause
            self._prompt_blocks += 1
            self._second_moment = 0.999 * self._second_moment + second
            self._fourth_moment = 0.999 * self._fourth_moment + float(squares @ squares)
        cubic = reference * (squares * (self._second_moment / self._fourth_moment) - 1)
        return _emphasise(np.array([reference + self._cubic * cubic, cubic], np.float32))

    def _adapt(self, error: np.ndarray, cubic: np.ndarray, uncertainty: np.ndarray) -> None:
        spectrum = np.fft.rfft(np.concatenate([np.zeros(_BLOCK, np.float32), error]))
        self._error_power += 0.5 * (np.abs(spectrum) ** 2 - self._error_power)  # stands in for the observation noise
        precision = 1 / (uncertainty + self._error_power + _TINY)
        decay = _VARIANCE_DECAY * np.maximum(uncertainty * precision - _PLAUSIBLE_SHARE, 0)
        state = self._weights, self._variances, self._gradients
        _correct(self._spectra[0], self._newest, *state, spectrum, precision, decay)

        weighted = cubic * precision  # the cubic term has a scalar Kalman filter of its own
        forgotten = 0.002 * (self._cubic_precision - _CUBIC_PRECISION)
        self._cubic_precision += float(np.vdot(weighted, cubic).real) / 2 - forgotten
        self._cubic += float(np.vdot(weighted, spectrum).real) / self._cubic_precision
        self._cubic = min(max(self._cubic, -_MAX_CUBIC), _MAX_CUBIC)

        due = self._weights[self._age % _CONSTRAINT_PERIOD :: _CONSTRAINT_PERIOD]  # the overlap-save constraint
        taps = np.fft.irfft(due[:, 0] + 1j * due[:, 1])
        taps[:, _BLOCK:] = 0
        due[:] = _split(np.fft.rfft(taps))


class _PostFilter:
    """A decision-directed Wiener filter (Ephraim and Malah, 1984) against residual echo. It leaves the noise."""

    def __init__(self) -> None:
        self._frame = np.zeros(2 * _BLOCK, np.float32)
        self._smoothed, self._minimum, self._kept = np.zeros((3, _BINS), np.float32)  # powers

    def measure_noise(self, frames: np.ndarray) -> None:
        """Resume after a pause, from the microphone's last frames [frames, frame], which hold no echo."""
        self._smoothed = self._kept = np.mean(np.abs(np.fft.rfft(frames * _WINDOW)) ** 2, axis=0)
        self._minimum, self._frame = self._smoothed / _NOISE_BIAS, frames[-1]

    def step(self, error: np.ndarray, residual_power: np.ndarray) -> np.ndarray:
        """The residual echo in the frame that ends with this block of the error, windowed for overlap-add."""
        self._frame = np.concatenate([self._frame[_BLOCK:], error])
        spectrum = np.fft.rfft(self._frame * _WINDOW)
        power = np.abs(spectrum) ** 2 + _TINY
        self._smoothed = 0.85 * self._smoothed + 0.15 * power
        self._minimum = np.minimum(np.maximum(_NOISE_RISE * self._minimum, 1e-6 * self._smoothed), self._smoothed)
        near = _DECISION_DIRECTED * self._kept + (1 - _DECISION_DIRECTED) * np.maximum(power - residual_power, _TINY)
        floor = np.sqrt(np.minimum(_NOISE_BIAS * self._minimum, power) / power)
        gain = np.maximum(near / (near + residual_power), floor)
        self._kept = gain * gain * power
        return np.fft.irfft(spectrum * (1 - gain)) * _WINDOW


def _energy(samples: np.ndarray) -> float:
    return float(samples @ samples)


def _split(spectra: np.ndarray) -> np.ndarray:
    """complex64 [count, bins] as float32 [count, real and imaginary, bins]."""
    return spectra.view(np.float32).reshape(-1, _BINS, 2).swapaxes(1, 2)


def _emphasise(samples: np.ndarray) -> np.ndarray:
    return samples[:, 1:] - _EMPHASIS * samples[:, :-1]


@kernel
def _deemphasise(samples: np.ndarray, last: float) -> float:
    """Undo the pre-emphasis in place, going on from the output `last`. Returns the new last output."""
    for i in range(len(samples)):
        last = samples[i] + _EMPHASIS * last
        samples[i] = last
    return last


@kernel
def _predict(
    spectra: np.ndarray, newest: int, weights: np.ndarray, variances: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The echo's spectrum, its derivative by the cubic coefficient, and its variance. Each is [bins]."""
    sums, uncertainty = np.zeros((2, 2, _BINS), np.float32), np.zeros(_BINS, np.float32)
    for p in range(_PARTITIONS):
        slot, w = (newest + p) % _PARTITIONS, weights[p]
        for branch in range(2 if p < 2 * _EARLY else 1):  # the tail adds little to the derivative
            x, total = spectra[branch, slot], sums[branch]
            for k in range(_BINS):
                total[0, k] += x[0, k] * w[0, k] - x[1, k] * w[1, k]
            for k in range(_BINS):
                total[1, k] += x[0, k] * w[1, k] + x[1, k] * w[0, k]
        x = spectra[0, slot]
        for k in range(_BINS):
            uncertainty[k] += variances[p, k] * (x[0, k] * x[0, k] + x[1, k] * x[1, k])
    both = np.empty((2, _BINS), np.complex64)
    for branch in range(2):
        for k in range(_BINS):
            both[branch, k] = complex(sums[branch, 0, k], sums[branch, 1, k])
    return both[0], both[1], uncertainty


@kernel
def _correct(
    spectra: np.ndarray,
    newest: int,
    weights: np.ndarray,
    variances: np.ndarray,
    gradients: np.ndarray,
    error: np.ndarray,
    precision: np.ndarray,
    decay: np.ndarray,
) -> None:
    """The Kalman update, in place. `gradients` holds the running mean of each weight's normalised gradient."""
    real, imaginary, gradient = error.real.copy(), error.imag.copy(), np.empty((2, _BINS), np.float32)
    steps, scales = np.empty(_BINS, np.float32), np.empty(_BINS, np.float32)
    by_partition, by_bin = np.empty(_PARTITIONS, np.float32), np.zeros(_BINS, np.float32)  # gradient correlations
    one, half, tiny = np.float32(1), np.float32(0.5), np.float32(_TINY)
    for p in range(_PARTITIONS):
        x, w, variance, mean = spectra[(newest + p) % _PARTITIONS], weights[p], variances[p], gradients[p]
        for k in range(_BINS):
            gradient[0, k] = x[0, k] * real[k] + x[1, k] * imaginary[k]
            gradient[1, k] = x[0, k] * imaginary[k] - x[1, k] * real[k]
            scales[k] = one / (abs(gradient[0, k]) + abs(gradient[1, k]) + tiny)
        for k in range(_BINS):
            steps[k] = variance[k] * precision[k]
            variance[k] *= one - half * steps[k] * (x[0, k] * x[0, k] + x[1, k] * x[1, k])
        total = np.float32(0)
        for part in range(2):
            for k in range(_BINS):
                w[part, k] += steps[k] * gradient[part, k]
                variance[k] += _PROCESS_NOISE * w[part, k] * w[part, k]
            for k in range(_BINS):
                direction = gradient[part, k] * scales[k]
                correlation = direction * mean[part, k]
                total += correlation
                by_bin[k] += correlation
                mean[part, k] = direction + _GRADIENT_MEMORY * (mean[part, k] - direction)
        by_partition[p] = total / _BINS
    overall = np.float32(0)  # counted once, with the partitions
    for p in range(_PARTITIONS):  # not `sum()`: in a kernel, it has every start import scipy.linalg
        overall += by_partition[p] / _PARTITIONS
    for k in range(_BINS):
        scales[k] = np.exp(_VARIANCE_RATE * (by_bin[k] / _PARTITIONS - overall) - decay[k])
    for p in range(_PARTITIONS):
        variance, scale = variances[p], np.exp(_VARIANCE_RATE * by_partition[p])
        for k in range(_BINS):
            variance[k] = min(max(variance[k] * scale * scales[k], tiny), _MAX_VARIANCE)
