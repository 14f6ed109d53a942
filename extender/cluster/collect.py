"""A snapshot of a live cluster. It only lists."""

from collections.abc import Callable

from extender.cluster.api import Api
from extender.cluster.errors import StatusError
from extender.cluster.kinds import NODES, PODS
from extender.cluster.metrics_api import METRICS_PATH
from extender.cluster.snapshot import Object, Snapshot
from extender.cluster.watch import list_pages
from extender.model.objects import decode


def collect_snapshot(api: Api, tell: Callable[[str], None]) -> Snapshot:
    snapshot = Snapshot()
    for _, nodes in list_pages(api, NODES):
        snapshot.nodes |= {node.name: node for node in nodes}
        tell(f"Listed {len(snapshot.nodes):,} nodes")
    for _, pods in list_pages(api, PODS):
        snapshot.pods |= {pod.key: pod for pod in pods}
        tell(f"Listed {len(snapshot.pods):,} pods")
    try:
        for kind in ("nodes", "pods"):
            snapshot.add(decode(api.call("GET", f"{METRICS_PATH}/{kind}", timeout=60), Object), f"{kind} metrics")
    except StatusError as error:
        snapshot.warnings.append(f"cannot read usage: {error}")
    return snapshot
