"""What a pod asks for, by the rules of the API server and the scheduler in Kubernetes 1.34."""

from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from extender.model.errors import InputError
from extender.model.objects import Container, ContainerStatus, PodSpec, PodStatus, Requirements, ResourceList
from extender.model.quantity import to_milli

DECLARED_MEMORY = "slackwater/memory"
DECLARED_MILLICPU = "slackwater/millicpu"
_COMPUTE = ("memory", "cpu")
_READ = (*_COMPUTE, DECLARED_MEMORY, DECLARED_MILLICPU)

# Thousandths by resource name. An absent name and a zero differ: only the absent one is defaulted.
Amounts = dict[str, int]


class QoS(StrEnum):
    GUARANTEED = "Guaranteed"
    BURSTABLE = "Burstable"
    BEST_EFFORT = "BestEffort"


class Role(StrEnum):
    REGULAR = "regular"
    SIDECAR = "sidecar"
    INIT = "init"


class Part(NamedTuple):
    """One container's amounts."""

    name: str
    role: Role
    requests: Amounts
    limits: Amounts


class ContainerMemory(NamedTuple):
    name: str
    role: Role
    request: int
    """Bytes, with its share of a pod-level request that no container claims."""


class Demand:
    """A pod spec's amounts after the API server's defaulting, which changes nothing in a stored pod."""

    def __init__(self, spec: PodSpec, status: PodStatus) -> None:
        self._specified = [
            *(_part(each, "initContainers", index) for index, each in enumerate(spec.init_containers or ())),
            *(_part(each, "containers", index) for index, each in enumerate(spec.containers or ())),
        ]
        self._parts = _resized(self._specified, status)
        self._overhead = read_amounts(spec.overhead, "spec.overhead")
        self._pod_level = spec.resources is not None
        self._pod_requests, self._pod_limits = _requirements(spec.resources, "spec.resources")
        if self._pod_limits:
            from_containers = _aggregate((part.role, part.requests) for part in self._specified)
            defaults = self._pod_limits | from_containers
            self._pod_requests = {n: defaults[n] for n in _COMPUTE if n in defaults} | self._pod_requests

    def requests(self) -> Amounts:
        """What the scheduler reserves."""
        total = _aggregate((part.role, part.requests) for part in self._parts) | self._pod_requests
        return _sum(total, self._overhead)

    def limits(self) -> Amounts:
        total = _aggregate((part.role, part.limits) for part in self._parts) | self._pod_limits
        return {name: amount + self._overhead.get(name, 0) for name, amount in total.items() if amount}

    def memory_overhead(self) -> int:
        return whole(self._overhead, "memory")

    def containers(self) -> tuple[ContainerMemory, ...]:
        parts, unclaimed = self._specified, 0
        if parts and "memory" in self._pod_requests:
            claimed = _aggregate((part.role, part.requests) for part in parts)
            unclaimed = (whole(self._pod_requests, "memory") - whole(claimed, "memory")) // len(parts)
        return tuple(ContainerMemory(p.name, p.role, whole(p.requests, "memory") + unclaimed) for p in parts)

    def is_capped(self, name: str) -> bool:
        """Whether the limit binds the running pod: one container without a limit frees it."""
        lasting = [part for part in self._parts if part.role is not Role.INIT]
        return bool(self._pod_limits.get(name) or (lasting and all(p.limits.get(name) for p in lasting)))

    def qos(self) -> QoS:
        pairs = [(part.requests, part.limits) for part in self._specified]
        if self._pod_level:
            pairs = [(self._pod_requests, self._pod_limits)]
        requested = [sum(requests.get(name, 0) for requests, _ in pairs) for name in _COMPUTE]
        limited = [sum(limits.get(name, 0) for _, limits in pairs) for name in _COMPUTE]
        if not any(requested) and not any(limited):
            return QoS.BEST_EFFORT
        if requested == limited and all(limits.get(name) for _, limits in pairs for name in _COMPUTE):
            return QoS.GUARANTEED
        return QoS.BURSTABLE


def read_amounts(listed: ResourceList | None, place: str, names: Iterable[str] = _READ) -> Amounts:
    amounts = {}
    for name in names:
        if listed and name in listed:
            try:
                amounts[name] = to_milli(listed[name])
            except InputError as error:
                raise InputError(f"{place}.{name}: {error}") from None
            if amounts[name] < 0:
                raise InputError(f"{place}.{name}: {listed[name]!r} is negative")
    return amounts


def whole(amounts: Amounts, name: str) -> int:
    """In whole units, rounded up."""
    return -(-amounts.get(name, 0) // 1000)


def _requirements(stated: Requirements | None, place: str) -> tuple[Amounts, Amounts]:
    if stated is None:
        return {}, {}
    return read_amounts(stated.requests, f"{place}.requests"), read_amounts(stated.limits, f"{place}.limits")


def _part(container: Container, group: str, index: int) -> Part:
    role = Role.REGULAR
    if group == "initContainers":
        role = Role.SIDECAR if container.restart_policy == "Always" else Role.INIT
    requests, limits = _requirements(container.resources, f"spec.{group}[{index}].resources")
    return Part(container.name, role, limits | requests, limits)


def _resized(parts: list[Part], status: PodStatus) -> list[Part]:
    """During an in-place resize a container counts at the larger of what it wants and what it has."""
    statuses = (*(status.container_statuses or ()), *(status.init_container_statuses or ()))
    actual = {each.name: each for each in statuses if each.resources is not None}
    if not actual:
        return parts
    infeasible = status.condition("PodResizePending").reason == "Infeasible"

    def resize(part: Part, current: ContainerStatus) -> Part:
        place = f"status.containerStatuses[{part.name}]"
        requests, limits = _requirements(current.resources, f"{place}.resources")
        requests = _max(requests, read_amounts(current.allocated_resources, f"{place}.allocatedResources"))
        if infeasible:
            return Part(part.name, part.role, requests, limits)
        return Part(part.name, part.role, _max(part.requests, requests), _max(part.limits, limits))

    return [resize(p, actual[p.name]) if p.name in actual and p.role is not Role.INIT else p for p in parts]


def _aggregate(containers: Iterable[tuple[Role, Amounts]]) -> Amounts:
    """The most needed at once. Init containers come first and in order: each runs beside earlier sidecars."""
    lasting: Amounts = {}
    starting: Amounts = {}
    for role, amounts in containers:
        if role is Role.INIT:
            starting = _max(starting, _sum(lasting, amounts))
        else:
            lasting = _sum(lasting, amounts)
    return _max(lasting, starting)


def _sum(left: Amounts, right: Amounts) -> Amounts:
    if not left or not right:
        return left or right
    return left | {name: amount + left.get(name, 0) for name, amount in right.items()}


def _max(left: Amounts, right: Amounts) -> Amounts:
    if not right or left == right:
        return left
    return left | {name: max(amount, left.get(name, 0)) for name, amount in right.items()}
