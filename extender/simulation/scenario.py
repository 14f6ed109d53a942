"""What a simulation plays: nodes, the use of online services over time, and batch jobs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from extender.model.resources import Floats, Resources, Rows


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


@dataclass(frozen=True)
class Scenario:
    start: float
    allocatable: Floats
    """(resource, node)"""
    service_node: Rows
    service_request: Floats
    """(resource, service)"""
    service_use: Callable[[float], Floats]
    """(resource, service) at a time."""
    jobs: Callable[[], Iterator[Job]]
    """The same endless stream at each call: batch work is always waiting."""

    @property
    def node_names(self) -> list[str]:
        return [f"node-{index:02}" for index in range(self.allocatable.shape[1])]
