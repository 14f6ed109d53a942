"""Learns what each sign is worth, for one resource and one horizon."""

import math

import numpy as np

from extender.model.resources import Floats
from extender.policy.forecast.history import Singles
from extender.policy.forecast.signs import MARKS, NAMES, SWINGS

UNTAUGHT = np.array([1.0] * len(SWINGS) + [1 / len(MARKS)] * len(MARKS))
"""The weights until there are cases to learn from. They err on the wide side."""

_FEWEST_CASES = 48
_STRIDE = 0.1
_FADE = 0.05
# A case is near its bound if it is within about this share of the margin.
_NEAR = 0.1
# No sign's weight falls so far behind that it could not soon come back.
_LOWEST_LOG_SHARE = -6.0


class Fitter:
    """Learns the weights' proportions. Their common scale follows from the miss rate."""

    def __init__(self) -> None:
        self.log_shares: Floats = np.zeros(len(NAMES))
        self._squares = np.zeros(len(NAMES))
        self._steps = 0

    def fit(self, signs: Singles, rises: Singles, overlap: float, miss_rate: float) -> Floats | None:
        """Weights that miss at the given rate on these cases. Each call also moves towards less slack at that rate."""
        shares = np.exp(self.log_shares)
        margins = shares.astype(np.float32) @ signs
        # A node that has never used anything shows no signs, and no scale would cover it.
        usable = (margins > 0) & ~np.isnan(rises)
        count = int(np.count_nonzero(usable))
        if count < _FEWEST_CASES:
            return None
        needed: Singles = np.divide(rises, np.where(usable, margins, np.nan))
        rank = min(int(count * (1 - miss_rate)), count - 1)
        scale = max(float(np.partition(needed, rank)[rank]), 0)
        independent = count / overlap
        if scale > 0:
            # A handful of misses says little, so until there are more the weights are drawn towards equal shares.
            pull = (1 / len(shares) - shares / shares.sum()) / (1 + miss_rate * independent)
            self._climb(shares * _savings(signs, margins, needed / scale) + pull)
        weights: Floats = shares * scale * _allowance(miss_rate, independent)
        return weights

    def _climb(self, slope: Floats) -> None:
        """RMSProp, so that a sign with little weight moves as readily as one with much."""
        self._steps += 1
        self._squares += (slope**2 - self._squares) * max(_FADE, 1 / self._steps)
        moved = self.log_shares + _STRIDE * slope / (np.sqrt(self._squares) + 1e-6)
        self.log_shares = np.maximum(moved - moved.max(), _LOWEST_LOG_SHARE)


def _savings(signs: Singles, margins: Singles, filled: Singles) -> Floats:
    """The share of the mean margin that a unit more of each weight saves, once the miss rate is restored.

    A sign deserves more weight if it makes up more of the margins that were nearly filled than of all margins.
    """
    near = np.flatnonzero(filled > math.exp(-3 * _NEAR))
    closeness = np.exp(-0.5 * (np.log(filled[near], dtype=np.float64) / _NEAR) ** 2)
    counted = (~np.isnan(filled)).astype(np.float32)
    savings: Floats = signs[:, near] @ (closeness / margins[near]) / closeness.sum()
    return savings - signs @ counted / (margins @ counted)


def _allowance(miss_rate: float, cases: float) -> float:
    """A quantile of n cases is exceeded 1/n more often than it says. This makes up for it on an exponential tail."""
    return max(1, math.log(miss_rate) / math.log(min(miss_rate + 1 / cases, 0.5)))
