"""From signs and their weights to a table of bounds."""

from typing import NamedTuple

import numpy as np

from extender.model.resources import Floats
from extender.policy.forecast.arrays import running_highest
from extender.policy.forecast.history import Singles
from extender.policy.forecast.horizons import ANCHORS, BLEND, RUNGS
from extender.policy.forecast.signs import SWINGS, Signs

# Use that never moves still gets a margin, well above the rounding of single precision.
_LEAST_MARGIN = 1e-3
# A surprise that no sign foretold raises all weights at once. Marks then say no more than this times the highest.
_FURTHEST = 1.5


class Outlook(NamedTuple):
    """Both are (rung, resource, row), and never fall from one rung to the next."""

    bounds: Singles
    swings: Singles
    """The part of the margin that is due above any level, and so above use that jumps within the step."""


def weigh(signs: Signs, weights: Floats) -> Outlook:
    factors, split = weights.astype(np.float32)[:, :, None], len(SWINGS)
    swings = (factors[..., :split] @ signs.amounts[:, :, :split])[:, :, 0]
    marks = signs.amounts[:, :, split:]
    climbs = np.minimum((factors[..., split:] @ marks)[:, :, 0], _FURTHEST * marks.max(axis=2))
    # The floor is known at every rung, and only the margin is blended, so a rush is not smeared out.
    bounds = signs.floor * (1 + _LEAST_MARGIN) + _blend(swings + climbs)
    return Outlook(running_highest(bounds), running_highest(_blend(swings)))


def _blend(anchored: Singles) -> Singles:
    blended: Singles = BLEND @ anchored.reshape(len(ANCHORS), -1)
    return blended.reshape(len(RUNGS), *anchored.shape[1:])
