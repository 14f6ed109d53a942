"""Turns readings at any cadence into steps of history, and history into bounds."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from extender.model.errors import InputError
from extender.model.resources import Floats, Rows
from extender.policy.forecast.history import KEPT, STEP, STEPS_A_DAY, STEPS_AN_HOUR, History, widen


class Forecaster:
    """Arrays are (resource, row), in bytes and millicores."""

    def __init__(self, miss_rate: float) -> None:
        self.miss_rate = miss_rate
        self._history = History()
        self._open: Floats = np.zeros((2, 0))
        self._bounds = np.zeros((STEPS_A_DAY, 2, 0), dtype=np.float32)
        self._margin = np.full((2, 1), 0.1)
        self._missed = np.full(2, np.nan)

    def resize(self, rows: int) -> None:
        if rows > self._open.shape[-1]:
            self._history.resize(rows)
            self._open, self._bounds = widen(self._open, rows), widen(self._bounds, rows)

    def reset(self, row: int) -> None:
        self._history.reset(row)
        self._open[:, row] = self._bounds[..., row] = np.nan

    def observe(self, now: float, use: Floats) -> None:
        step = int(now // STEP)
        if step > self._history.end:
            self._calibrate()
            self._history.append(self._open)
            while 0 < step - self._history.end < STEPS_AN_HOUR:
                self._history.append(self._open)
            self._history.move_to(step)
            self._open = use.copy()
            self._foretell()
        np.fmax(self._open, use, out=self._open)

    def bound(self, horizon: float, use_now: Floats) -> Floats:
        steps = min(math.ceil(min(horizon, STEP * STEPS_A_DAY) / STEP), STEPS_A_DAY - 1)
        return np.asarray(np.maximum(self._bounds[steps], use_now), dtype=np.float64)

    @property
    def known_for(self) -> Floats:
        return self._history.known.astype(np.float64) * STEP

    def history(self, row: int) -> tuple[Floats, Floats]:
        records = self._history.export(np.array([row]))[-max(1, self._history.known[row]) :]
        return records["time"], records["use"][..., 0].T.astype(np.float64)

    def achieved_miss_rate(self, horizon: float) -> Floats:
        return self._missed.copy()

    def export(self, rows: Rows | Sequence[int]) -> dict[str, NDArray[Any]]:
        """`history` is all that `restore` needs: records of `time` and `use` (resource, node), one for each step."""
        return {"history": self._history.export(np.asarray(rows, dtype=np.intp))}

    def restore(self, arrays: Mapping[str, NDArray[Any]], rows: Rows | Sequence[int]) -> None:
        """`rows` has the new row of each exported node, in the order of the export."""
        if "history" not in arrays:
            raise InputError("there is no history array")
        self._history.restore(arrays["history"], np.asarray(rows, dtype=np.intp))
        self._foretell()

    def _calibrate(self) -> None:
        judged = ~np.isnan(self._bounds[0] + self._open)
        if judged.any(axis=1).all():
            missed = (self._open > self._bounds[0]).sum(axis=1) / judged.sum(axis=1)
            self._missed = np.where(np.isnan(self._missed), missed, self._missed + (missed - self._missed) / 288)
            self._margin = self._margin * np.exp(0.1 * (missed - self.miss_rate))[:, None]

    def _foretell(self) -> None:
        history = self._history
        ahead = np.fmax(history.span(STEPS_A_DAY, STEPS_A_DAY), history.span(KEPT - STEPS_A_DAY, STEPS_A_DAY))
        ahead[0] = np.fmax(ahead[0], np.fmax.reduce(history.span(3, 3)))
        self._bounds = (np.fmax.accumulate(ahead) * (1 + self._margin)).astype(np.float32)
        self._bounds[..., history.known < STEPS_AN_HOUR] = np.nan
