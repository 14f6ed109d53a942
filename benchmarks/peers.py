"""Models of other systems' rules, as read from their source. They are not those systems, and none of those was run.

With `line` unset a model has its system's defaults. With it, every threshold moves to that share of a node, and a node
agent evicts for memory just above it. Pairs are (memory, CPU).
"""

from collections.abc import Callable

import numpy as np

from benchmarks.model import Model, where
from benchmarks.replay import STEP
from extender.model.duration import HOUR, MINUTE
from extender.model.resources import CPU, MEMORY, Floats, Resources
from extender.simulation.scenario import Job
from extender.simulation.world import World

_HIGHEST_EVICTION_LINE = 0.97


class Peer(Model):
    def __init__(self, world: World, line: float | None = None) -> None:
        super().__init__(world)
        self.line = line

    def threshold(self, memory: float, cpu: float, above_line: float = 0) -> Floats:
        return Resources(memory, cpu).column() if self.line is None else np.full((2, 1), self.line + above_line)

    def reclaim(self) -> None:
        """Koordinator's rule, which is off by default: the largest use first, to two points below the threshold."""
        if self.line is not None:
            limit = min(self.line + 0.1, _HIGHEST_EVICTION_LINE)
            for node in np.flatnonzero(self.load()[MEMORY] > limit).tolist():
                self.evict(node, MEMORY, limit - 0.02, lambda at: float(self.world.task_use[MEMORY, at]))


class Koordinator(Peer):
    """Batch room by thresholds over five minutes, and a load filter that estimates pods not yet measured."""

    def offer(self) -> Callable[[Job], Floats]:
        room = self.threshold(0.65, 0.60) - self.online(5 * MINUTE).mean(axis=0)
        measured, limit = (
            self.total(5 * MINUTE).mean(axis=0),
            np.maximum(self.threshold(0.95, 0.65, 0.05), Resources(0.95, 0).column()),
        )

        def score(job: Job) -> Floats:
            unmeasured = self.bound_lately(MINUTE)[1] + job.declared.column() / self.allocatable
            load = measured + unmeasured * Resources(0.70, 0.85).column()
            return where(self.fits(job, room) & np.all(load <= limit, axis=0), 1 - load.mean(axis=0))

        return score


class Volcano(Peer):
    """Lends a share of what online work leaves. A node that has had to evict is closed until it is much cooler."""

    def __init__(self, world: World, line: float | None = None) -> None:
        super().__init__(world, line)
        self._high = np.minimum(self.threshold(0.60, 0.80, 0.1), [[_HIGHEST_EVICTION_LINE], [np.inf]])
        self._low = self.threshold(0.30, 0.30)
        self._closed = np.zeros(world.node_count, dtype=np.bool_)

    def reclaim(self) -> None:
        load = self.load()
        self._closed &= np.any(load >= self._low, axis=0)
        # A step stands for six 10 s readings, and each reading costs one pod.
        for resource, node in np.argwhere(load > self._high).tolist():
            self._closed[node] = True
            requests = [task.job.declared[resource] for task in self.world.tasks]
            self.evict(node, resource, self._high[resource, 0], requests.__getitem__, most=int(STEP // 10))

    def offer(self) -> Callable[[Job], Floats]:
        room = self.threshold(0.60, 0.60) * (1 - self.online(MINUTE).mean(axis=0))
        measured = self.total(10 * MINUTE).mean(axis=0)
        allowed = ~self._closed & np.all(measured <= np.maximum(self.threshold(0.80, 0.80), 0.80), axis=0)
        estimate = np.where(measured > 0.6, 0.7 * 1.2, 0.7)

        def score(job: Job) -> Floats:
            load = measured + self.bound_lately(MINUTE)[1] * estimate
            return where(allowed & self.fits(job, room), 1 - load.mean(axis=0))

        return score


class Crane(Peer):
    """Lends all that a forecast peak leaves, behind a load filter. The last day's peak stands for its FFT forecast."""

    def offer(self) -> Callable[[Job], Floats]:
        online_peak, total_peak = self.day_peaks()
        mean, hour = self.total(5 * MINUTE).mean(axis=0), self.total(HOUR).max(axis=0)
        allowed = np.all((mean <= self.threshold(0.65, 0.65)) & (hour <= self.threshold(0.75, 0.75, 0.1)), axis=0)
        idle = 100 * (1 - (0.2 * mean + 0.3 * hour + 0.5 * total_peak).mean(axis=0))

        def score(job: Job) -> Floats:
            heat = self.bound_lately(5 * MINUTE)[0] // 5 + self.bound_lately(MINUTE)[0] // 2
            return where(allowed & self.fits(job, 1 - online_peak), idle - 10 * heat)

        return score


class Trimaran(Peer):
    """Only scores, so it refuses and evicts nothing. By default it balances risk; `line` is its packing target."""

    def reclaim(self) -> None:
        pass

    def offer(self) -> Callable[[Job], Floats]:
        window = self.total(15 * MINUTE)
        mean, deviation = window.mean(axis=0), window.std(axis=0)

        def score(job: Job) -> Floats:
            load = mean + self.bound_lately(MINUTE)[1] + job.declared.column() / self.allocatable
            if self.line is None:
                return np.asarray((1 - (load + deviation) / 2).min(axis=0))
            return np.asarray(np.where(load[CPU] <= self.line, 1 + load[CPU], -load[CPU]))

        return score
