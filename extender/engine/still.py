"""An engine whose clock stands at the time of a snapshot."""

import time

from extender.cluster.snapshot import Snapshot
from extender.engine.engine import Engine
from extender.model.settings import Settings
from extender.model.usage import Reading, Samples


def still_engine(snapshot: Snapshot, settings: Settings) -> Engine:
    """It has no history, so its online peaks are those of a Slackwater that has just started."""
    now = snapshot.time(otherwise=time.time())
    engine = Engine(settings, lambda: now)
    with engine.locked() as (state, _):
        # Listed while still empty: nothing is in flight here, so there is nothing to settle.
        state.keep_nodes(set())
        state.keep_pods(set(), now)
        for node in snapshot.nodes.values():
            state.put_node(node)
        for budget in snapshot.budgets.values():
            state.put_budget(budget, now)
        for pod in snapshot.pods.values():
            state.put_pod(pod, now)
        usage = (Samples.of(samples.values()) for samples in (snapshot.node_usage, snapshot.pod_usage))
        state.enter_reading(Reading(*usage), now)
    engine.usage_tried = True
    return engine
