"""Quantising GMMs to 8 bits."""

import numpy as np
from msgspec.structs import replace

from stationvoice.acoustic.gmm import DiagonalGmms
from stationvoice.acoustic.gmm_scorer import GmmScorer

_TOP_UNSIGNED_CODE = 255


def quantise_mixtures(model: DiagonalGmms) -> DiagonalGmms:
    """Round means and roots of inverse deviations to uint8, with steps that span each dimension's range."""
    offset, mean_step, root_step = model.scales
    means, roots = offset + mean_step * model.mean_codes, root_step * model.root_codes
    offset = means.min(axis=0)
    mean_step = np.maximum(np.ptp(means, axis=0), 1e-6) / _TOP_UNSIGNED_CODE
    root_step = roots.max(axis=0) / _TOP_UNSIGNED_CODE
    mean_codes = np.round((means - offset) / mean_step).astype(np.uint8)
    root_codes = np.round(roots / root_step).clip(1).astype(np.uint8)
    constants = model.constants + 2 * np.log(root_step * root_codes / roots).sum(axis=1)  # normalised as rounded
    scales = np.stack([offset, mean_step, root_step]).astype(np.float32)
    return DiagonalGmms(model.sizes.astype(np.uint16), constants.astype(np.float32), mean_codes, root_codes, scales)


def quantise_gmm(scorer: GmmScorer) -> GmmScorer:
    """The scorer with its means and deviations in 8 bits."""
    return replace(scorer, mixtures=quantise_mixtures(scorer.mixtures))
