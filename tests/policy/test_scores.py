import pytest

from tests.bench import Bench
from tests.builders import declared, guaranteed, node

ANTI_AFFINITY = {"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100}]}}


@pytest.fixture
def bench():
    bench = Bench("idle", "offline-busy", "online-busy")
    for name, use in zip(bench.names, (5, 5, 60), strict=True):
        bench.run(guaranteed(name, memory="70Gi", cpu="70"), name, f"{use}Gi", use)
    bench.run(declared(memory="55Gi", millicpu=55_000), "offline-busy", "55Gi", 55)
    return bench


def test_free_beats_reclaimable_beats_online_use(bench):
    assert bench.scores(guaranteed()) == [10, 6, 0]


def test_a_pods_own_wishes_get_the_larger_say(bench):
    assert bench.scores(guaranteed(affinity=ANTI_AFFINITY)) == [10, 8, 5]
    assert bench.scores(guaranteed(topologySpreadConstraints=[{"whenUnsatisfiable": "ScheduleAnyway"}])) == [10, 10, 9]


def test_small_differences_are_not_blown_up():
    bench = Bench("a", "b")
    bench.read(extra={"b": ("1Gi", 0)})
    assert bench.scores(guaranteed()) == [10, 10]


@pytest.mark.peer_fault("kubernetes/kubernetes#83522")
def test_odd_nodes_get_plain_scores():
    bench = Bench("a", node("nothing", memory="0", cpu="0"), "stale")
    bench.read(omit=["stale"])
    assert bench.scores(guaranteed(), [*bench.names, "unheard-of"]) == [10, 0, 5, 5]
    assert bench.scores(declared(), [*bench.names, "unheard-of"]) == [10, 0, 0, 0]


def test_a_wave_of_online_pods_does_not_herd():
    bench = Bench("a", "b")
    bench.read(extra={"b": ("10Gi", 0)})
    first = guaranteed("first", memory="30Gi")
    assert bench.scores(first) == bench.scores(first) == [10, 7]
    assert bench.scores(guaranteed("second")) == [3, 10]
    bench.wait(31)
    assert bench.figure("soft_charge") == (0, 0)


def test_an_offline_pod_prefers_room_and_then_the_node_where_online_work_cannot_grow():
    bench = Bench("roomy", "steady", "volatile")
    bench.run(guaranteed("steady", memory="45Gi"), "steady", "45Gi")
    bench.run(guaranteed("volatile", memory="90Gi"), "volatile", "0")
    roomy, steady, volatile = bench.scores(declared(memory="35Gi"))
    assert roomy > steady > volatile
