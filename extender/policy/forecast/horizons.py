"""The horizons, in steps, that have a bound, and the few among them that are calibrated."""

import math

import numpy as np

from extender.model.duration import DAY
from extender.policy.forecast.history import STEP, STEPS_A_DAY, STEPS_AN_HOUR

FINE = 4 * STEPS_AN_HOUR
RUNGS = np.r_[1 : FINE + 1, FINE + STEPS_AN_HOUR : STEPS_A_DAY + 1 : STEPS_AN_HOUR]
"""Every step for four hours, then every hour."""
ANCHORS = np.array([1, 3, 6, 12, 24, 48, 120, 288])
ANCHOR_RUNGS = np.searchsorted(RUNGS, ANCHORS)
BLEND = np.array([np.interp(np.log(RUNGS), np.log(ANCHORS), one) for one in np.eye(len(ANCHORS))], dtype=np.float32).T
"""(rung, anchor): how a rung is mixed from the anchors on either side."""

_RUNG_OF: list[int] = np.searchsorted(RUNGS, np.arange(STEPS_A_DAY + 1)).tolist()


def rung_for(horizon: float) -> int:
    """The first that covers so many seconds."""
    return _RUNG_OF[math.ceil(min(max(horizon, 0), DAY) / STEP)]
