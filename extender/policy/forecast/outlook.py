"""From signs and their weights to a table of bounds."""

from typing import NamedTuple

import numpy as np

from extender.model.resources import Floats
from extender.policy.forecast.arrays import running_highest
from extender.policy.forecast.history import Singles
from extender.policy.forecast.horizons import ANCHOR_RUNGS, ANCHORS, BLEND, RUNGS
from extender.policy.forecast.signs import SWINGS, Signs

# Use that never moves still gets a margin, well above the rounding of single precision.
_LEAST_MARGIN = 1e-3


class Outlook(NamedTuple):
    """Both are (rung, resource, row), and never fall from one rung to the next."""

    bounds: Singles
    swings: Singles
    """The part of the margin that is due above any level, and so above use that jumps within the step."""


def weigh(signs: Signs, weights: Floats) -> Outlook:
    now, amounts, sure = signs.now, signs.amounts, signs.sure
    factors = weights.astype(np.float32)[:, :, None]
    margins = (factors @ amounts)[:, :, 0]
    swings = (factors[..., : len(SWINGS)] @ amounts[:, :, : len(SWINGS)])[:, :, 0]
    # The tide is known at every rung, so only what lies above it is blended: a rush is not smeared out.
    above_tide = np.maximum(margins - sure[ANCHOR_RUNGS], _LEAST_MARGIN * np.fmax(now, 0))
    return Outlook(running_highest(now + sure + _blend(above_tide)), running_highest(_blend(swings)))


def _blend(anchored: Singles) -> Singles:
    blended: Singles = BLEND @ anchored.reshape(len(ANCHORS), -1)
    return blended.reshape(len(RUNGS), *anchored.shape[1:])
