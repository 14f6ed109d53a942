"""Turns readings at any cadence into steps of history, and history into bounds."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from extender.model.errors import InputError
from extender.model.resources import Floats, Rows
from extender.policy.forecast.calibration import Calibration
from extender.policy.forecast.claims import Claims
from extender.policy.forecast.history import KEPT, STEP, STEPS_A_DAY, STEPS_AN_HOUR, History, plausible, widen
from extender.policy.forecast.horizons import ANCHOR_RUNGS, BLEND, RUNGS, rung_for
from extender.policy.forecast.outlook import Outlook, weigh
from extender.policy.forecast.signs import read_signs

_REPLAYED_NODES = 32


class Forecaster:
    """Arrays are (resource, row), in bytes and millicores. All the work is done when a step closes."""

    def __init__(self, miss_rate: float) -> None:
        self.miss_rate = miss_rate
        self._history = History()
        self._calibration = Calibration()
        self._claims = Claims()
        self._open: Floats = np.zeros((2, 0))
        """The highest use so far in the step after the end of history."""
        self._outlook = Outlook(*np.zeros((2, len(RUNGS), 2, 0), dtype=np.float32))

    def resize(self, rows: int) -> None:
        if rows > self._open.shape[-1]:
            self._history.resize(rows)
            self._claims.resize(rows)
            self._open = widen(self._open, rows)
            self._outlook = Outlook(*(widen(table, rows) for table in self._outlook))

    def reset(self, row: int) -> None:
        self._history.reset(row)
        self._claims.withdraw(row)
        self._open[:, row] = self._outlook.bounds[..., row] = np.nan

    def observe(self, now: float, use: Floats) -> None:
        """`use` is NaN where it is unknown. A clock that steps back by up to an hour is waited for."""
        step, use = int(now // STEP), plausible(use)
        if self._history.end - STEPS_AN_HOUR <= step <= self._history.end:
            np.fmax(self._open, use, out=self._open)
        else:
            self._advance(step)
            self._open = use
            self._foretell(use)

    def bound(self, horizon: float, use_now: Floats) -> Floats:
        """On the peak over the next `horizon` seconds, up to a day. NaN for a node with under an hour of history."""
        rung = rung_for(horizon)
        bound: Floats = np.maximum(self._outlook.bounds[rung], np.fmax(use_now + self._outlook.swings[rung], 0))
        return bound

    @property
    def known_for(self) -> Floats:
        """Seconds of history, not counting gaps."""
        return self._history.known.astype(np.float64) * STEP

    def history(self, row: int) -> tuple[Floats, Floats]:
        """When each closed step began, from the row's first on, and its highest use (resource, step)."""
        records = self._history.export(np.array([row]))
        records = records[np.logical_or.accumulate((records["use"] >= 0).any(axis=(1, 2)))]
        return records["time"], records["use"][..., 0].T.astype(np.float64)

    def achieved_miss_rate(self, horizon: float) -> Floats:
        """For each resource, at the nearest calibrated horizon. Outcomes fade over a day."""
        return self._calibration.achieved_miss_rate(int(BLEND[rung_for(horizon)].argmax()))

    def export(self, rows: Rows | Sequence[int]) -> dict[str, NDArray[Any]]:
        """`history` is all that `restore` needs: records of `time` and `use` (resource, node), one for each step."""
        return {"history": self._history.export(np.asarray(rows, dtype=np.intp))} | self._calibration.export()

    def restore(self, arrays: Mapping[str, NDArray[Any]], rows: Rows | Sequence[int]) -> None:
        """`rows` has the new row of each exported node, in the order of the export. A full history takes seconds."""
        rows = np.asarray(rows, dtype=np.intp)
        if "history" not in arrays:
            raise InputError("there is no history array")
        self.resize(int(rows.max(initial=-1)) + 1)
        self._history.restore(arrays["history"], rows)
        self._calibration = self._replay()
        self._calibration.restore(arrays)
        self._calibration.fit(self.miss_rate)
        self._claims = Claims()
        self._claims.resize(self._open.shape[-1])
        self._open = np.full_like(self._open, np.nan)
        self._foretell(self._open)

    def _advance(self, step: int) -> None:
        history = self._history
        steps = step - history.end
        # Readings about an hour apart or less are a slow cadence, not a gap: each stands until the next.
        for _ in range(steps if steps <= STEPS_AN_HOUR + 1 else 1):
            history.append(self._open)
            if outcome := self._claims.settle(history):
                self._calibration.judge(outcome, self.miss_rate)
            self._calibration.fit(self.miss_rate)
        history.move_to(step)

    def _foretell(self, use: Floats) -> None:
        history, calibration = self._history, self._calibration
        ready = history.known >= STEPS_AN_HOUR
        if not ready.any():
            self._outlook.bounds.fill(np.nan)
            return
        signs = read_signs(history, use.astype(np.float32))
        self._outlook = weigh(signs, calibration.weights())
        self._outlook.bounds[..., ~ready] = np.nan
        # A node's first day is all surprises, and a bound from stale use is not acted on. Neither should widen the
        # bounds of other nodes.
        claimed = (history.known >= STEPS_A_DAY) & signs.fresh
        if len(rows := np.flatnonzero(claimed.any(axis=0))):
            bounds = np.where(claimed, self._outlook.bounds[ANCHOR_RUNGS], np.nan)
            self._claims.make(history.end, bounds, calibration.cases.open(signs, rows))

    def _replay(self) -> Calibration:
        """What living through the history would have taught. A sample of the nodes teaches enough."""
        rows = np.random.default_rng(0).permutation(np.flatnonzero(self._history.known))[:_REPLAYED_NODES]
        pupil = Forecaster(self.miss_rate)
        pupil.resize(len(rows))
        for step, use in enumerate(self._history.export(rows)["use"], start=self._history.end - KEPT):
            if not np.isnan(use).all():
                pupil.observe(step * STEP, use.astype(np.float64))
        return pupil._calibration
