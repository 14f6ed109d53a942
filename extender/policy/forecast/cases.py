"""A week of examples: the signs on a few nodes at every step, and how far above the floor use then rose."""

import numpy as np
from numpy.typing import NDArray

from extender.model.resources import Rows
from extender.policy.forecast.history import STEPS_A_DAY, Singles
from extender.policy.forecast.horizons import ANCHOR_RUNGS, ANCHORS
from extender.policy.forecast.signs import NAMES, Signs

# A sample, so that learning costs the same in a cluster of any size.
_NODES = 8
_PAGES = 7 * STEPS_A_DAY


class Cases:
    """A ring with a page for each step's sample."""

    def __init__(self) -> None:
        self._signs = np.zeros((len(ANCHORS), 2, len(NAMES), _PAGES, _NODES), dtype=np.float32)
        self._rises = np.full((len(ANCHORS), 2, _PAGES, _NODES), np.nan, dtype=np.float32)
        self._floors = np.zeros((_PAGES, len(ANCHORS), 2, _NODES), dtype=np.float32)
        self._rows: Rows = np.zeros((_PAGES, _NODES), dtype=np.intp)
        self._opened = 0
        self._population = 1
        self._random = np.random.default_rng(0)

    def open(self, signs: Signs, rows: Rows) -> int:
        """Starts a page on some of `rows`, and returns its number."""
        page = self._opened % _PAGES
        self._opened += 1
        self._population = len(rows)
        sample = self._rows[page] = self._random.permutation(rows)[np.arange(_NODES) % len(rows)]
        self._signs[..., page, :] = signs.amounts[..., sample]
        self._floors[page] = signs.floor[..., sample][ANCHOR_RUNGS]
        self._rises[..., page, :] = np.nan
        return page

    def close(self, anchors: Rows, pages: NDArray[np.int64], peaks: Singles) -> None:
        """Enters the outcome of one page for each of `anchors`. `peaks` is (anchor, resource, row)."""
        sampled = np.take_along_axis(peaks, self._rows[pages, None], axis=-1)
        self._rises[anchors, :, pages] = sampled - self._floors[pages, anchors]

    def of(self, anchor: int, resource: int) -> tuple[Singles, Singles]:
        """Signs (sign, case), and rises, which are NaN where the outcome is not known."""
        signs, rises = self._signs[anchor, resource, :, : self._opened], self._rises[anchor, resource, : self._opened]
        return signs.reshape(len(NAMES), rises.size), rises.ravel()

    def overlap(self, anchor: int) -> float:
        """How many cases see the same stretch of the same node, and so count as one."""
        return max(1, (int(ANCHORS[anchor]) + 1) * _NODES / self._population)
