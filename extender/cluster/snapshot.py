"""A cluster at one moment, put together from Kubernetes objects."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from extender.cluster.samples import read_metrics
from extender.model.budget import Budget, read_budget
from extender.model.errors import InputError
from extender.model.node import Node, read_node
from extender.model.objects import decode
from extender.model.pod import Pod, read_pod
from extender.model.usage import Sample

Object = dict[str, Any]


@dataclass
class Snapshot:
    """A later object replaces an earlier one of the same name."""

    nodes: dict[str, Node] = field(default_factory=dict)
    pods: dict[str, Pod] = field(default_factory=dict)
    budgets: dict[str, Budget] = field(default_factory=dict)
    node_usage: dict[str, Sample] = field(default_factory=dict)
    pod_usage: dict[str, Sample] = field(default_factory=dict)
    others: defaultdict[str, list[Object]] = field(default_factory=lambda: defaultdict(list))
    """By kind, as they came."""
    listed: set[str] = field(default_factory=set)
    """The kinds that were looked for: only of these does none mean that there are none."""
    warnings: list[str] = field(default_factory=list)
    """What could not be read, and was done without."""
    taken: float | None = None
    """Where that is known for certain."""

    def time(self, otherwise: float) -> float:
        """A snapshot is judged at its own time, which is that of its newest sample unless it says otherwise."""
        samples = (*self.node_usage.values(), *self.pod_usage.values())
        return self.taken or max((sample[1] for sample in samples), default=otherwise)

    def add(self, source: object, place: str) -> None:
        for where, kind, item in objects_in(source, place):
            self.listed.add(kind)
            try:
                self._add_object(item, kind)
            except InputError as error:
                raise InputError(f"{where} ({kind}): {error}") from None

    def _add_object(self, item: Object, kind: str) -> None:
        match kind:
            case "Node":
                node = read_node(item)
                self.nodes[node.name] = node
            case "Pod":
                pod = read_pod(item)
                self.pods[pod.key] = pod
            case "PodDisruptionBudget":
                budget = read_budget(item)
                self.budgets[budget.key] = budget
            case "NodeMetrics":
                sample = read_metrics(item)
                self.node_usage[sample[0]] = sample
            case "PodMetrics":
                # The metrics API lists a pod that is just starting without containers.
                if item.get("containers"):
                    name, *rest = read_metrics(item)
                    name = name if "/" in name else f"default/{name}"
                    self.pod_usage[name] = (name, *rest)  # type: ignore[assignment]
            case _:
                self.others[kind].append({**item, "kind": kind})


def objects_in(source: object, place: str, kind: str = "") -> Iterator[tuple[str, str, Object]]:
    """Place, kind and contents of each object in an object, an array, a List, or a typed list such as PodList, whose
    items have no kind."""
    if isinstance(source, list):
        for index, item in enumerate(source):
            yield from objects_in(item, f"{place}[{index}]", kind)
        return
    item = decode(source, Object, place)
    kind = decode(item.get("kind") or kind, str, f"{place}.kind")
    if kind.endswith("List") or (not kind and "items" in item):
        items = decode(item.get("items") or [], list[Any], f"{place}.items")
        yield from objects_in(items, f"{place}.items", kind.removesuffix("List"))
    elif kind:
        yield place, kind, item
    else:
        raise InputError(f"{place}: has no kind, so it is not a Kubernetes object")
