"""Where in an utterance there is sound above its background."""

import numpy as np

_SMOOTHING = 5  # frames
_MARGIN = 18  # frames kept on either side, for soft onsets and fading ends
_BACKGROUND_QUANTILE = 0.15
_RISE = 0.45  # of the way from the background to the peak
_RANGE_DB = 28.0  # and never further under the peak than this


def active_span(energies: np.ndarray) -> slice:
    """The frames from the first sound to the last, with a margin.

    Only these are recognised, so a result does not depend on how long the passenger waited.
    """
    if len(energies) <= max(_MARGIN, _SMOOTHING):
        return slice(0, len(energies))
    loudness = np.convolve(10 * np.log10(energies.mean(axis=1) + 1e-20), np.full(_SMOOTHING, 1 / _SMOOTHING), "valid")
    ranked = np.sort(loudness)
    background, peak = ranked[int(_BACKGROUND_QUANTILE * len(ranked))], ranked[-1]
    active = np.flatnonzero(loudness >= max(background + _RISE * (peak - background), peak - _RANGE_DB))
    return slice(max(0, active[0] - _MARGIN), min(len(energies), active[-1] + _SMOOTHING + _MARGIN))
