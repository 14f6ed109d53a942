"""What a simulation plays: nodes, the use of online services over time, and batch jobs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from extender.model.duration import DAY
from extender.model.pod import Pod
from extender.model.requests import ContainerMemory, QoS, Role
from extender.model.resources import Floats, Resources

START = 1_767_571_200.0  # a Monday, 00:00 UTC


@dataclass(frozen=True, slots=True)
class Job:
    name: str
    workload: str
    use: Resources
    """What it really takes, once it has started up."""
    declared: Resources
    duration: float
    """With all the CPU that it wants."""
    stated_runtime: float | None = None

    def pod(self, now: float) -> Pod:
        """A new pod for it. Attempts differ by their time."""
        return Pod(
            uid=f"{self.name}@{now:.0f}",
            namespace="batch",
            name=self.name,
            owner_kind="Job",
            workload=f"batch/Job/{self.workload}",
            declared=self.declared,
            runtime=self.stated_runtime,
            containers=(ContainerMemory("main", Role.REGULAR, 0),),
            priority=-100,
            restarts_always=False,
            created=now,
        )


@dataclass(frozen=True)
class Scenario:
    allocatable: Floats
    """(resource, node)"""
    services: list[Pod]
    service_use: Callable[[float], Floats]
    """(resource, service), so many seconds after the start."""
    jobs: Callable[[], Iterator[Job]]
    """The same stream at each call."""

    @property
    def node_names(self) -> list[str]:
        return [node_name(index) for index in range(self.allocatable.shape[1])]


def node_name(index: int) -> str:
    return f"node-{index:02}"


def service(name: str, node: int, request: Resources, qos: QoS = QoS.BURSTABLE) -> Pod:
    """An online pod that has been running since long before the start."""
    return Pod(
        uid=name,
        namespace="online",
        name=name,
        node=node_name(node),
        qos=qos,
        request=request,
        containers=(ContainerMemory("main", Role.REGULAR, int(request.memory)),),
        phase="Running",
        running=True,
        ready=True,
        started=START - 30 * DAY,
    )
