"""All that is learned. It is shared by the nodes: a node has nothing of its own but its history."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from extender.model.resources import Floats
from extender.policy.forecast.cases import Cases
from extender.policy.forecast.claims import Outcome
from extender.policy.forecast.history import STEPS_A_DAY, STEPS_AN_HOUR
from extender.policy.forecast.horizons import ANCHORS
from extender.policy.forecast.signs import NAMES
from extender.policy.forecast.weights import UNTAUGHT, Fitter

# The miss rate is a ceiling, and misses come in clumps, so the aim is a little below it.
_AIM = 0.82
# A step without misses lowers the margin by this share, and a step at twice the aim raises it as much.
# Past an hour it is less, since one surprise is then a miss for many steps.
_GAINS = 3e-4 * np.minimum(1, np.sqrt(STEPS_AN_HOUR / ANCHORS))[:, None]
_TRIM_LIMITS = (-0.3, 0.7)
# Saved figures mean nothing under other signs or horizons.
_LAYOUT = f"{NAMES} at {ANCHORS.tolist()}"


class Calibration:
    """Arrays are (anchor, resource), then sign."""

    def __init__(self) -> None:
        self.cases = Cases()
        shape = (len(ANCHORS), 2)
        self._fitters = {place: Fitter() for place in np.ndindex(shape)}
        self._weights = np.full((*shape, len(NAMES)), UNTAUGHT)
        self._trim = np.zeros(shape)
        """The logarithm of a factor on the weights. It answers for whatever past cases did not foresee."""
        self._misses, self._checked = np.zeros(shape), np.zeros(shape)
        self._fitted_to = 0.0
        self._turn = 0

    def weights(self) -> Floats:
        trimmed: Floats = self._weights * np.exp(self._trim)[..., None]
        return trimmed

    def achieved_miss_rate(self, anchor: int) -> Floats:
        rate: Floats = self._misses[anchor] / np.where(self._checked[anchor], self._checked[anchor], np.nan)
        return rate

    def judge(self, outcome: Outcome, miss_rate: float) -> None:
        anchors, pages, bounds, peaks = outcome
        self.cases.close(anchors, pages, peaks)
        misses, checked = (peaks > bounds).sum(axis=-1), (peaks >= 0).sum(axis=-1)
        for tally, count in (self._misses, misses), (self._checked, checked):
            tally *= 1 - 1 / STEPS_A_DAY
            tally[anchors] += count
        excess = (misses / (miss_rate * _AIM) - checked) / np.maximum(checked, 1)
        self._trim[anchors] = np.clip(self._trim[anchors] + _GAINS[anchors] * excess, *_TRIM_LIMITS)

    def fit(self, miss_rate: float) -> None:
        """Fitting is the costly part, so the fitters take turns unless the miss rate has changed."""
        self._turn = (self._turn + 1) % len(self._fitters)
        for turn, ((anchor, resource), fitter) in enumerate(self._fitters.items()):
            if turn == self._turn or miss_rate != self._fitted_to:
                weights = fitter.fit(*self.cases.of(anchor, resource), self.cases.overlap(anchor), miss_rate * _AIM)
                if weights is not None:
                    self._weights[anchor, resource] = weights
        self._fitted_to = miss_rate

    def export(self) -> dict[str, NDArray[Any]]:
        """Leaves out the cases, which are large and can be drawn from history again."""
        log_shares = np.array([fitter.log_shares for fitter in self._fitters.values()])
        figures = {"log_shares": log_shares, "trim": self._trim, "misses": self._misses, "checked": self._checked}
        return {"layout": np.array(_LAYOUT)} | {name: array.copy() for name, array in figures.items()}

    def restore(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        """Takes all of an export, or nothing if any of it does not fit."""
        figures = self.export()
        if str(arrays.get("layout")) != str(figures.pop("layout")):
            return
        if not all(name in arrays and _fits(arrays[name], ours) for name, ours in figures.items()):
            return
        log_shares, trim, self._misses, self._checked = (arrays[name].copy() for name in figures)
        self._trim = np.clip(trim, *_TRIM_LIMITS)
        for fitter, saved in zip(self._fitters.values(), log_shares, strict=True):
            fitter.log_shares = saved - saved.max()
        self._fitted_to = 0.0


def _fits(saved: NDArray[Any], ours: Floats) -> bool:
    return saved.shape == ours.shape and saved.dtype == ours.dtype and bool(np.isfinite(saved).all())
