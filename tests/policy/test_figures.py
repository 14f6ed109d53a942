import pytest

from extender.model.node import read_node
from extender.policy.verdicts import Verdict
from tests.bench import START, Bench
from tests.builders import declared, guaranteed, node, pod, timestamp

PROTECT = {"slackwater/protect": "true"}


def test_the_figures_follow_their_definitions():
    bench = Bench("a")
    bench.run(guaranteed(memory="60Gi", cpu="40"), "a", "20Gi", 10)
    bench.run(declared("loose", memory="10Gi", millicpu=4000), "a", "8Gi", 1)
    bench.run(declared("protected", memory="5Gi", millicpu=2000, annotations=PROTECT), "a", "5Gi", 1)
    assert bench.figure("online_peak") == (40, 25)
    assert bench.figure("offline_charge") == (15, 6)
    assert bench.figure("reclaimable") == (10, 4)
    assert bench.figure("headroom") == (55, 73)
    assert bench.figure("lendable") == (30, 44)
    bench.configure(offlineShare=0.2, reclaim={"protectNamespaces": ["elsewhere"]})
    assert bench.figure("lendable") == (5, 14)
    assert bench.figure("reclaimable") == (15, 6)


@pytest.mark.peer_fault("koordinator-sh/koordinator#2231")
def test_an_online_pod_counts_at_its_request_until_it_is_measured_and_warm():
    bench = Bench("a")
    service = bench.run(guaranteed(memory="60Gi"), "a", started=START)
    assert bench.figure("online_peak")[0] == 60
    bench.measure(service, "20Gi")
    assert bench.figure("online_peak")[0] == 60
    bench.wait(300)
    assert bench.figure("online_peak")[0] == 40
    bench.read(omit=["default/service"])
    assert bench.figure("online_peak")[0] == 60


def test_use_that_no_pod_accounts_for_is_online_beyond_the_system_reserve():
    bench = Bench(node("a", capacity={"memory": "104Gi"}))
    bench.read(extra={"a": ("14Gi", 3)})
    assert bench.figure("online_peak") == (10, 3)


def test_a_new_offline_pod_in_node_usage_is_not_counted_twice():
    bench = Bench("a")
    bench.read(extra={"a": ("2Gi", 0)})
    bench.run(declared(memory="30Gi"), "a", started=START)
    bench.read(extra={"a": ("27Gi", 0)})
    assert (bench.figure("online_peak")[0], bench.figure("lendable")[0]) == (2, 53)


def test_use_beyond_what_unmeasured_pods_could_explain_still_counts():
    bench = Bench("a")
    bench.run(declared(memory="10Gi"), "a", started=START)
    bench.read(extra={"a": ("80Gi", 0)})
    assert (bench.figure("lendable")[0], bench.figure("unaccounted")[0]) == (5, 0)


def test_a_pod_that_has_left_does_not_turn_into_online_use():
    bench = Bench("a")
    batch = bench.run(declared(memory="30Gi"), "a", "30Gi")
    bench.delete(batch)
    bench.now += 5
    bench.read(extra={"a": ("30Gi", 0)}, age=10)
    assert (bench.figure("online_peak")[0], bench.figure("used")[0]) == (0, 0)
    bench.now += 30
    bench.read(extra={"a": ("30Gi", 0)})
    assert bench.figure("online_peak")[0] == 30


def test_a_terminating_pod_is_charged_until_it_is_gone():
    bench = Bench("a")
    batch = bench.run(declared(memory="30Gi"), "a", "30Gi")
    batch["metadata"]["deletionTimestamp"] = timestamp(START)
    bench.put(batch)
    assert bench.figure("lendable")[0] == 55
    bench.put({**batch, "status": {"phase": "Failed"}})
    assert bench.figure("lendable")[0] == 85


def test_a_reused_name_does_not_inherit_a_measurement():
    bench = Bench("a", forecast={"warmup": "0s"})
    successor = guaranteed(memory="60Gi", uid="second")
    successor["metadata"]["creationTimestamp"] = timestamp(START)
    bench.run(successor, "a", started=START)
    bench.use["default/service"] = (2**30, 0)
    bench.read(age=10)
    assert bench.figure("online_peak")[0] == 60


@pytest.mark.parametrize(
    "spoil",
    [
        pytest.param(lambda bench: bench.read(omit=["a"]), id="missing"),
        pytest.param(lambda bench: bench.read(age=121), id="old sample"),
        pytest.param(lambda bench: bench.read(age=-3600), id="from the future"),
        pytest.param(lambda bench: bench.wait(121, reading=False), id="no reading"),
        pytest.param(lambda bench: bench.state.put_node(read_node(_renewed("a"))), id="node replaced"),
        pytest.param(lambda bench: bench.state.remove_node("a"), id="node deleted"),
    ],
)
def test_unknown_is_not_free(spoil):
    bench = Bench("a")
    spoil(bench)
    assert bench.verdicts(pod()) == [Verdict.STALE]
    assert bench.filter(guaranteed()) == ["a"]


def _renewed(name):
    renewed = node(name)
    renewed["metadata"]["uid"] = "another"
    return renewed


def test_rows_of_deleted_nodes_are_reused_only_when_nothing_points_to_them():
    bench = Bench("held", "inhabited", "empty")
    bench.filter(declared(), ["held"])
    bench.run(guaranteed(), "inhabited")
    bench.state.keep_nodes(set())
    bench.wait(1)
    assert set(bench.state.nodes.rows) == {"held", "inhabited"}


def test_pods_change_tier_when_the_settings_do():
    bench = Bench("a")
    bench.run(pod(), "a", "10Gi")
    bench.configure(tiers={"bestEffort": "online"})
    assert (bench.figure("online_peak")[0], bench.figure("offline_charge")[0]) == (10, 0)
