"""The simulated nodes: what runs on them, what it uses, and how it progresses."""

from dataclasses import dataclass

import numpy as np

from extender.model.duration import MINUTE
from extender.model.resources import CPU, MEMORY, Floats, Rows
from extender.policy.ledger import sum_by
from extender.simulation.scenario import Job, Scenario

# A job's memory grows to its full size over this long, or over half of its life if that is shorter.
RAMP = 2 * MINUTE


@dataclass(eq=False, slots=True)
class Task:
    """One attempt at a job."""

    job: Job
    node: int
    started: float


class World:
    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        self.now = scenario.start
        self.node_count = scenario.allocatable.shape[1]
        self.tasks: list[Task] = []
        # Columns beside `tasks`.
        self.task_node: Rows = np.zeros(0, dtype=np.intp)
        self.task_use: Floats = np.zeros((2, 0))
        self._full_use: Floats = np.zeros((2, 0))
        self._duration: Floats = np.zeros(0)
        self._done: Floats = np.zeros(0)
        self.advance(0)

    def start(self, job: Job, node: int) -> Task:
        task = Task(job, node, self.now)
        self.tasks.append(task)
        self.task_node = np.append(self.task_node, node)
        self.task_use = np.append(self.task_use, np.zeros((2, 1)), axis=1)
        self._full_use = np.append(self._full_use, job.use.column(), axis=1)
        self._duration = np.append(self._duration, job.duration)
        self._done = np.append(self._done, 0.0)
        return task

    def advance(self, seconds: float) -> list[Task]:
        """Move on, and return the tasks that have finished."""
        scenario = self.scenario
        self.now += seconds
        self.service_use = scenario.service_use(self.now)
        self.online_use = sum_by(scenario.service_node, self.service_use, self.node_count)

        wanted = np.bincount(self.task_node, self._full_use[CPU], self.node_count)
        left = np.maximum(scenario.allocatable[CPU] - self.online_use[CPU], 0)
        speed = np.minimum(left / np.maximum(wanted, 1), 1)[self.task_node]
        self._done += seconds * speed
        self.task_use[CPU] = self._full_use[CPU] * speed
        grown = np.minimum(self._done / np.minimum(RAMP, self._duration / 2), 1)
        self.task_use[MEMORY] = self._full_use[MEMORY] * grown
        return self._remove(np.flatnonzero(self._done >= self._duration))

    @property
    def offline_use(self) -> Floats:
        return sum_by(self.task_node, self.task_use, self.node_count)

    def _remove(self, positions: Rows) -> list[Task]:
        removed = [self.tasks.pop(at) for at in positions[::-1].tolist()]
        self.task_node = np.delete(self.task_node, positions)
        self.task_use = np.delete(self.task_use, positions, axis=1)
        self._full_use = np.delete(self._full_use, positions, axis=1)
        self._duration = np.delete(self._duration, positions)
        self._done = np.delete(self._done, positions)
        return removed
