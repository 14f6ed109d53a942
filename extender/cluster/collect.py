"""A snapshot of a live cluster. It only lists."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from extender.cluster.api import Api
from extender.cluster.errors import ClusterError
from extender.cluster.kinds import BUDGETS, NODES, PODS, Kind
from extender.cluster.metrics_api import METRICS_PATH
from extender.cluster.snapshot import Object, Snapshot
from extender.cluster.watch import list_pages
from extender.model.objects import decode

T = TypeVar("T")


def _plain(name: str, path: str, **query: str) -> Kind[Object]:
    return Kind(name, path, lambda raw: {"kind": name} | decode(raw, Object), str, lambda _: None, query)


_FOR_DOCTOR = (
    _plain("LimitRange", "/api/v1/limitranges"),
    _plain("ResourceQuota", "/api/v1/resourcequotas"),
    _plain("Job", "/apis/batch/v1/jobs"),
    _plain("CronJob", "/apis/batch/v1/cronjobs"),
    _plain("PriorityClass", "/apis/scheduling.k8s.io/v1/priorityclasses"),
    _plain("Lease", "/apis/coordination.k8s.io/v1/leases", fieldSelector="metadata.namespace!=kube-node-lease"),
)


def collect_snapshot(api: Api, tell: Callable[[str], None], for_doctor: bool = False) -> Snapshot:
    snapshot = Snapshot(listed={"Node", "Pod"})

    def listing(kind: Kind[T]) -> list[T]:
        items: list[T] = []
        for _, page in list_pages(api, kind):
            items += page
            tell(f"Listing {kind.name}: {len(items):,}")
        return items

    @contextmanager
    def optional(kind: str) -> Iterator[None]:
        try:
            yield
            snapshot.listed.add(kind)
        except ClusterError as error:
            snapshot.warnings.append(f"cannot list {kind}: {error}")

    snapshot.nodes = {node.name: node for node in listing(NODES)}
    snapshot.pods = {pod.key: pod for pod in listing(PODS)}
    with optional("PodDisruptionBudget"):
        snapshot.budgets = {budget.key: budget for budget in listing(BUDGETS)}
    for kind in _FOR_DOCTOR if for_doctor else ():
        with optional(kind.name):
            snapshot.others[kind.name] = listing(kind)
    for name, path in (("NodeMetrics", "nodes"), ("PodMetrics", "pods")):
        with optional(name):
            snapshot.add(decode(api.call("GET", f"{METRICS_PATH}/{path}", timeout=60), Object), name)
    snapshot.taken = time.time()
    return snapshot
