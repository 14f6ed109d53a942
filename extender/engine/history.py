"""Moves what has been learned in and out of the live state, without holding its lock for long."""

from collections import OrderedDict
from collections.abc import Iterator

from extender.cluster.history_file import NodesPart, Part, WorkloadsPart, encode_part
from extender.engine.engine import Engine
from extender.policy.forecast import Forecaster
from extender.policy.state import ClusterState
from extender.policy.workloads import Workload

NODES_A_SLICE = 128
_WORKLOADS_A_SLICE = 500


def export_parts(engine: Engine) -> Iterator[bytes]:
    """Events get in between the slices, so each looks its names up afresh."""
    with engine.locked() as (state, _):
        names, keys = list(state.nodes.rows), list(state.workloads.by_key)
    for first in range(0, len(keys), _WORKLOADS_A_SLICE):
        with engine.locked() as (state, _):
            known = state.workloads.by_key
            workloads = {key: known[key] for key in keys[first : first + _WORKLOADS_A_SLICE] if key in known}
            # Workloads change in place; encoding them is the cheapest copy.
            encoded = encode_part(WorkloadsPart(workloads))
        yield encoded
    for first in range(0, len(names), NODES_A_SLICE):
        with engine.locked() as (state, _):
            kept = [name for name in names[first : first + NODES_A_SLICE] if name in state.nodes.rows]
            arrays = state.forecaster.export(state.nodes.find(kept))
        yield encode_part(NodesPart.of(kept, arrays))


def restore_parts(engine: Engine, parts: Iterator[Part]) -> tuple[int, int]:
    """For a state that has seen no pod yet: all of it or, on an error, nothing. Counts the nodes and workloads."""
    forecaster, nodes = Forecaster(engine.settings.forecast.miss_rate), 0
    workloads: dict[str, Workload] = {}
    for part in parts:
        if isinstance(part, WorkloadsPart):
            workloads |= part.by_key
            continue
        with engine.locked() as (state, _):
            # A node that no longer exists gets a row too, which the ledger sweeps away after the first list.
            rows, capacity = [state.ledger.node_row(name) for name in part.names], state.nodes.capacity
        forecaster.resize(capacity)
        forecaster.restore(part.arrays(), rows)
        nodes += len(rows)
    by_age = OrderedDict(sorted(workloads.items(), key=lambda item: item[1].heard_at))
    with engine.locked() as (state, _):
        adopt(state, forecaster)
        state.workloads.by_key = by_age
    return nodes, len(workloads)


def adopt(state: ClusterState, forecaster: Forecaster) -> None:
    """Put a forecaster with the ledger's rows in charge. Restoring into the live one would hold the lock for long."""
    forecaster.resize(state.nodes.capacity)
    forecaster.miss_rate = state.settings.forecast.miss_rate
    state.ledger.forecaster = forecaster
    state.ledger.outlooks.clear()
