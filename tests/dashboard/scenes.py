"""Clusters to look at. A node has 100Gi and 100 cores, so amounts read as percentages."""

from extender.model.node import read_node
from tests.bench import Bench
from tests.builders import declared, guaranteed, node


def overridden(name, word):
    return node(name, annotations={"slackwater/offline": word})


def small_cluster(**settings):
    """node-1 lends 15Gi, node-2 45Gi and node-10 85Gi. The other two lend nothing."""
    bench = Bench("node-1", "node-2", "node-10", overridden("resting", "pause"), "silent", **settings)
    bench.run(guaranteed("web", memory="40Gi", cpu="10"), "node-1", "40Gi", 10)
    bench.run(guaranteed("db", memory="40Gi", cpu="60"), "node-2", "40Gi", 60)
    bench.run(declared("etl", memory="30Gi", millicpu=5000, namespace="batch"), "node-1", "30Gi", 5)
    bench.wait(600, reading=False)
    bench.read(omit=["silent"])
    return bench


def large_cluster(count):
    """Every hundredth node is stale, and node-7 is draining. Use rises with the number, in cycles of 80."""
    names = [f"node-{number}" for number in range(count)]
    bench = Bench(*(overridden(name, "drain") if name == "node-7" else name for name in names))
    bench.wait(600, reading=False)
    bench.read(extra={name: (f"{at % 80}Gi", 1) for at, name in enumerate(names)}, omit=set(names[::100]))
    return bench


def leave_waiting(bench, pod, offered=None):
    bench.put(pod)
    assert bench.filter(pod, offered) == []


def drain(bench, name):
    bench.state.put_node(read_node(overridden(name, "drain")))
    bench.names = list(dict.fromkeys([*bench.names, name]))
