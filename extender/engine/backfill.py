"""Fills the forecast's history from Prometheus, so that a first start need not wait days to learn the tides."""

import logging
import math

import numpy as np

from extender.cluster.errors import StatusError
from extender.cluster.prometheus_history import read_peaks
from extender.engine.engine import Engine
from extender.engine.history import NODES_A_SLICE, restore_nodes
from extender.model.duration import DAY, format_duration
from extender.model.settings import PrometheusSettings, Settings
from extender.policy.forecast import STEP, Forecaster
from extender.policy.state import ClusterState

log = logging.getLogger(__name__)

# About 5 MB of reply.
_MOST_POINTS = 200_000
# Too many samples, or out of time: by Prometheus's limits or by a proxy's.
_TOO_MUCH = (422, 503, 504)


class Backfill:
    """Each step reads one chunk, so a failure loses only that. Changed settings begin again."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._source = PrometheusSettings()
        self._replay: _Replay | None = None

    @property
    def busy(self) -> bool:
        return self._replay is not None

    def step(self) -> None:
        settings = self._engine.settings
        if settings.usage.prometheus != self._source:
            self._begin(settings.usage.prometheus)
        if replay := self._replay:
            present = int(self._engine.clock() // STEP)
            if replay.next_step < present:
                replay.advance(settings, present)
            else:
                self._hand_over(replay)
                self._replay = None

    def _begin(self, source: PrometheusSettings) -> None:
        self._replay = None
        with self._engine.locked() as (state, now):
            if not state.nodes.objects:
                return
            self._source = source
            # With a day of its own, this is no first start.
            if source.url and state.forecaster.known_for.max() < min(source.history, DAY):
                self._replay = _Replay(state, int((now - source.history) // STEP))
        if self._replay:
            log.info("filling history", extra={"span": format_duration(source.history)})

    def _hand_over(self, replay: "_Replay") -> None:
        """Only to nodes that know less, for what they have measured themselves is replaced."""
        known_for = replay.forecaster.known_for
        with self._engine.locked() as (state, _):
            live = state.nodes.find(replay.names)
            rows = np.flatnonzero(state.nodes.present[live] & (known_for > state.forecaster.known_for[live]))
        for first in range(0, len(rows), NODES_A_SLICE):
            some = rows[first : first + NODES_A_SLICE]
            restore_nodes(self._engine, [replay.names[row] for row in some], replay.forecaster.export(some))
        if known_for.any():
            log.info("history filled", extra={"nodes": len(rows), "longest": format_duration(known_for.max())})
        else:
            log.warning("Prometheus has no history of these nodes; check usage.prometheus.queries")


class _Replay:
    """The past, oldest first, played to a forecaster that nobody else uses and that so needs no lock."""

    def __init__(self, state: ClusterState, first_step: int) -> None:
        nodes = state.nodes
        rows = np.flatnonzero(nodes.present)
        rows = rows[np.argsort(nodes.key[rows])]
        self.names = [nodes.names[row] for row in rows.tolist()]
        self.forecaster = Forecaster(state.settings.forecast.miss_rate)
        self.next_step = first_step
        self._keys, self._reserved = nodes.key[rows], nodes.reserved[:, rows]
        self._chunk = self._longest_chunk = max(1, min(int(DAY / STEP), _MOST_POINTS // len(rows)))

    def advance(self, settings: Settings, present: int) -> None:
        steps = range(self.next_step, min(self.next_step + self._chunk, present))
        try:
            peaks = read_peaks(settings, self._keys, steps)
        except StatusError as error:
            if error.status not in _TOO_MUCH or len(steps) == 1:
                raise
            self._chunk = len(steps) // 2
            return
        self._chunk = min(math.ceil(self._chunk * 1.1), self._longest_chunk)
        self.forecaster.resize(len(self.names))
        for step, peak in zip(steps, peaks, strict=True):
            self.forecaster.observe(step * STEP, np.maximum(peak - self._reserved, 0))
        # A step becomes history when the next one opens.
        self.forecaster.observe(steps.stop * STEP, np.full_like(self._reserved, np.nan))
        self.next_step = steps.stop
