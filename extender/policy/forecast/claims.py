"""Bounds that were given at the calibrated horizons, kept until they can be checked."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from extender.model.resources import Rows
from extender.policy.forecast.arrays import highest
from extender.policy.forecast.history import History, Singles, widen
from extender.policy.forecast.horizons import ANCHORS

# A bound is in use until the end of its step, so it must hold for one step more than its horizon.
_LIVES = ANCHORS + 1
_FIRST_SLOTS = np.cumsum(_LIVES) - _LIVES


class Outcome(NamedTuple):
    anchors: Rows
    """Those that have a claim due. It is the first axis of the rest."""
    pages: NDArray[np.int64]
    bounds: Singles
    peaks: Singles
    """NaN where there was no bound, or use is unknown."""


class Claims:
    """A ring for each anchor, laid end to end."""

    def __init__(self) -> None:
        self._bounds: Singles = np.zeros((_LIVES.sum(), 2, 0), dtype=np.float32)
        self._due = np.full(_LIVES.sum(), np.nan)
        self._pages = np.zeros(_LIVES.sum(), dtype=np.int64)

    def resize(self, rows: int) -> None:
        self._bounds = widen(self._bounds, rows)

    def withdraw(self, row: int) -> None:
        self._bounds[..., row] = np.nan

    def make(self, step: int, bounds: Singles, page: int) -> None:
        slots = _FIRST_SLOTS + step % _LIVES
        self._bounds[slots], self._due[slots], self._pages[slots] = bounds, step + _LIVES, page

    def settle(self, history: History) -> Outcome | None:
        """The claims whose last step is the latest in history."""
        slots = _FIRST_SLOTS + history.end % _LIVES
        anchors = np.flatnonzero(self._due[slots] == history.end)
        if not len(anchors):
            return None
        slots = slots[anchors]
        self._due[slots] = np.nan
        bounds, recent = self._bounds[slots], history.span(_LIVES[-1], _LIVES[-1])
        peaks = np.array([highest(recent[-life:]) for life in _LIVES[anchors]])
        return Outcome(anchors, self._pages[slots], bounds, np.where(np.isnan(bounds), np.nan, peaks))
