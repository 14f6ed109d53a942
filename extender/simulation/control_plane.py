"""Plays the API server, the scheduler and the usage source between a simulated world and a real engine."""

import numpy as np
from msgspec.structs import replace

from extender.engine import duties
from extender.engine.engine import Engine
from extender.model.duration import DAY
from extender.model.node import Node
from extender.model.pod import Pod
from extender.model.requests import QoS
from extender.model.resources import Floats, Resources
from extender.model.settings import Settings
from extender.model.usage import Reading, Samples
from extender.policy.explain import Decision, Notice
from extender.simulation.scenario import Job
from extender.simulation.world import Task, World

_SLOTS = 250


class ControlPlane:
    def __init__(self, world: World, settings: Settings) -> None:
        self.world = world
        self.engine = Engine(settings, lambda: world.now)
        self.node_names = world.scenario.node_names
        self.pending: dict[str, tuple[Pod, Job]] = {}
        self._queued: list[str] = []
        self._running: dict[Task, Pod] = {}
        self._services = self._populate()

    def submit(self, job: Job) -> None:
        pod = Pod(
            uid=job.name,
            namespace="batch",
            name=job.name,
            owner_kind="Job",
            workload=f"batch/Job/{job.workload}",
            declared=job.declared,
            runtime=job.stated_runtime,
            restarts_always=False,
            created=self.world.now,
        )
        self.pending[pod.uid] = pod, job
        self._queued.append(pod.uid)
        self._put(pod)

    def choose_node(self, pod: Pod) -> tuple[Decision, str | None]:
        """One scheduling cycle."""
        result = self.engine.filter(pod, self.node_names)
        names = [self.node_names[at] for at in result.passed.tolist()]
        if len(names) > 1:
            # The real scheduler breaks ties at random.
            scores = self.engine.prioritize(pod, names) + 0.5 * np.equal(names, result.decision.node)
            names = [names[int(np.argmax(scores))]]
        return result.decision, next(iter(names), None)

    def schedule(self) -> list[tuple[Decision, str | None]]:
        """Try the new pods, and those that the engine wakes."""
        duties.wake_pods(self.engine, self)
        outcomes = []
        queued, self._queued = self._queued, []
        for uid in queued:
            pod, job = self.pending[uid]
            decision, node = self.choose_node(pod)
            outcomes.append((decision, node))
            if node is not None:
                del self.pending[uid]
                pod = replace(pod, node=node, phase="Running", running=True, ready=True, started=self.world.now)
                self._running[self.world.start(job, self.node_names.index(node))] = pod
                self._put(pod)
        return outcomes

    def finish(self, task: Task) -> None:
        self._put(replace(self._running.pop(task), phase="Succeeded"))

    def read_usage(self) -> Reading:
        world = self.world
        pods = [*self._services, *(self._running[task] for task in world.tasks)]
        return Reading(
            nodes=self._samples(self.node_names, world.online_use + world.offline_use),
            pods=self._samples([pod.key for pod in pods], np.hstack([world.service_use, world.task_use])),
        )

    def wake(self, pod: Pod, now: float) -> None:
        if pod.uid in self.pending and pod.uid not in self._queued:
            self._queued.append(pod.uid)

    def announce(self, notice: Notice, now: float) -> None:
        """Nobody reads Events here."""

    def _samples(self, names: list[str], use: Floats) -> Samples:
        return Samples.of(zip(names, [self.world.now] * len(names), *use.tolist(), strict=True))

    def _put(self, pod: Pod) -> None:
        with self.engine.locked() as (state, now):
            state.put_pod(pod, now)

    def _populate(self) -> list[Pod]:
        scenario = self.world.scenario
        services = [
            Pod(
                uid=f"service-{index}",
                namespace="rides",
                name=f"service-{index}",
                node=self.node_names[node],
                qos=QoS.BURSTABLE,
                request=Resources.of(scenario.service_request[:, index]),
                phase="Running",
                running=True,
                ready=True,
                started=scenario.start - 30 * DAY,
            )
            for index, node in enumerate(scenario.service_node.tolist())
        ]
        with self.engine.locked() as (state, now):
            for index, name in enumerate(self.node_names):
                size = Resources.of(scenario.allocatable[:, index])
                state.put_node(Node(name=name, capacity=size, allocatable=size, slots=_SLOTS))
            for pod in services:
                state.put_pod(pod, now)
            state.keep_nodes(set(self.node_names))
            state.keep_pods({pod.uid for pod in services}, now)
        return services
