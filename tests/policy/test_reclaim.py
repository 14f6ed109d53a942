import pytest

from extender.cluster.errors import StatusError, UnreachableError
from extender.model.pod import read_pod
from extender.policy.verdicts import Verdict
from tests.bench import START, Bench
from tests.builders import GI, budget, declared, guaranteed, node, pod, timestamp

PROTECT = {"slackwater/protect": "true"}


def filled(sizes, *nodes, **settings):
    """Node "a" with an offline pod of each size in Gi, which uses what it declared."""
    bench = Bench("a", *nodes, **{"mode": "enforce", **settings})
    bench.pods = {
        name: bench.run(declared(name, memory=f"{size}Gi", labels={"app": name}), "a", f"{size}Gi")
        for name, size in sizes.items()
    }
    return bench


def load(bench, memory, cpu=0, node="a"):
    bench.run(pod(f"service-{node}", tier="online"), node, f"{memory}Gi", cpu)


def test_between_the_lines_nothing_happens():
    bench = filled({"p": 20})
    load(bench, 72)
    assert bench.reclaim() == []


def test_over_the_reclaim_line_enough_goes_to_get_under_the_admit_line_and_no_more():
    bench = filled({f"p{n}": 3 for n in range(10)})
    load(bench, 63)
    assert len(bench.reclaim()) == 3
    (notice, *_) = bench.notices
    assert notice.reason == "Evicted"
    assert "a uses 93Gi memory. Its reclaim line is 92Gi memory; 8Gi memory must go" in notice.message


@pytest.mark.peer_fault("koordinator-sh/koordinator#1975")
def test_the_victim_suits_the_shortfall():
    bench = filled({"one": 1, "another": 1, "four": 4, "twenty": 20}, lines={"memory": {"reclaim": 0.87}})
    load(bench, 62)
    assert bench.reclaim() == ["four"]


def test_oversize_pods_go_first_then_low_priority_then_the_least_work():
    bench = filled({})
    for name, fields, started in (
        ("old", {}, START - 3600),
        ("young", {}, START - 600),
        ("low", {"priority": -5}, START - 7200),
        ("oversize", {"priority": 5, "memory": "1Gi"}, START - 7200),
    ):
        bench.run(declared(name, **{"memory": "3Gi", **fields}), "a", "3Gi", started=started)
    load(bench, 82)
    assert bench.reclaim() == ["oversize", "low", "young"]


@pytest.mark.peer_fault("koordinator-sh/koordinator#3137")
def test_a_slow_victim_is_neither_evicted_for_twice_nor_lent_again():
    bench = filled({"p": 10, "q": 10})
    load(bench, 73)
    (victim,) = bench.reclaim()
    assert bench.reclaim() == []
    bench.pods[victim]["metadata"]["deletionTimestamp"] = timestamp(START)
    bench.put(bench.pods[victim])
    bench.wait(600)
    assert (bench.reclaim(), bench.filter(declared())) == ([], [])
    bench.delete(bench.pods[victim])
    assert bench.reclaim() == []


@pytest.mark.parametrize(("offline", "online_use"), [("run", 99), ("drain", 1)])
def test_the_last_victim_may_be_gone_before_its_eviction_is_answered(offline, online_use):
    bench = filled({"p": 10}, offline=offline)
    load(bench, online_use)
    bench.evict = lambda victim: bench.delete(bench.pods[victim.name])
    bench.reclaim()
    assert [eviction.name for eviction in bench.engine.evictions] == ["p"]


def test_a_victim_that_lets_go_of_memory_before_its_node_is_sampled_again_costs_no_second_one():
    bench = filled({"p": 10, "q": 10})
    load(bench, 73)
    (victim,) = bench.reclaim()
    bench.use[f"default/{victim}"] = (0, 0)
    bench.read(extra={"a": ("10Gi", 0)})
    assert bench.reclaim() == []
    bench.read()
    load(bench, 83)
    assert bench.reclaim() == list(bench.pods.keys() - {victim})


def test_a_sample_from_before_the_start_may_count_a_pod_that_an_earlier_leader_evicted():
    bench = filled({"p": 10})
    load(bench, 73)
    bench.read(extra={"a": ("10Gi", 0)}, age=20)
    assert bench.reclaim() == []
    bench.now += 30
    bench.read(extra={"a": ("10Gi", 0)}, age=20)
    assert bench.reclaim() == ["p"]


def test_cpu_must_stay_high_for_a_while():
    bench = filled({})
    bench.run(declared(millicpu=30_000), "a", "1Gi", 30)
    for online, seconds in ((65, 45), (10, 15), (65, 45)):
        load(bench, 1, online)
        bench.wait(seconds)
        assert bench.reclaim() == []
    bench.wait(15)
    assert bench.reclaim() == ["batch"]


def test_room_is_made_for_newly_bound_online_pods():
    bench = filled({f"p{n}": 10 for n in range(8)})
    for name, victims in (("first", 0), ("second", 2), ("third", 0), ("fourth", 2)):
        bench.bind(guaranteed(name, memory="10Gi"), "a")
        assert len(bench.reclaim()) == victims


def test_no_room_is_made_for_a_newcomer_that_is_already_being_deleted():
    bench = filled({"p": 80})
    newcomer = guaranteed(memory="20Gi")
    newcomer["metadata"]["deletionTimestamp"] = timestamp(START)
    bench.bind(newcomer, "a")
    assert bench.reclaim() == []


def test_a_pod_that_has_yet_to_start_is_a_newcomer_however_short_the_warm_up():
    bench = filled({"p": 80}, forecast={"warmup": "10s"})
    bench.bind(guaranteed(memory="20Gi"), "a")
    bench.wait(15)
    assert bench.reclaim() == ["p"]


def test_a_steady_climb_is_met_ahead_of_time_and_a_pod_that_ends_first_is_spared():
    bench = filled({"long": 10})
    bench.run(declared("short", memory="5Gi", annotations={"slackwater/runtime": "4m"}), "a", "5Gi", started=START)
    for online in (20, 32, 44):
        load(bench, online)
        assert bench.reclaim() == []
        bench.now += 60
    load(bench, 60)
    assert bench.reclaim() == ["long"]
    assert "is forecast to use 94Gi memory within 2m" in bench.notices[0].message


def test_one_jump_is_no_trend():
    bench = filled({"p": 10})
    for online in (10, 10, 10, 80):
        bench.now += 60
        load(bench, online)
    assert bench.reclaim() == []


@pytest.mark.parametrize(
    "spoil",
    [
        pytest.param(lambda bench: bench.wait(121, reading=False), id="stale"),
        pytest.param(lambda bench: bench.read(omit=["a"]), id="missing"),
        pytest.param(lambda bench: bench.state.settling.lose("pods"), id="watch down"),
        pytest.param(lambda bench: setattr(bench, "leads", False), id="not the leader"),
    ],
)
@pytest.mark.peer_fault("koordinator-sh/koordinator#1563")
def test_nothing_is_evicted_on_doubtful_knowledge(spoil):
    bench = filled({"p": 20})
    load(bench, 79)
    spoil(bench)
    assert bench.reclaim() == []


def test_what_is_only_allowed_for_evicts_nothing():
    bench = filled({"p": 30})
    bench.run(guaranteed(memory="100Gi"), "a", "40Gi")
    bench.filter(declared("held", memory="1Gi"))
    assert bench.reclaim() == []
    bench.read(omit=["default/service"])
    assert bench.reclaim() == []


def test_protected_and_online_pods_stay_whatever_the_load():
    bench = filled({"loose": 1})
    bench.run(declared("protected", memory="20Gi", annotations=PROTECT), "a", "20Gi")
    load(bench, 99)
    assert bench.reclaim() == ["loose"]


def test_a_budget_takes_its_pods_out_of_reclaimable_until_it_allows():
    bench = filled({"guarded": 10})
    bench.put_budget(budget({"app": "guarded"}, allowed=0))
    load(bench, 85)
    assert (bench.figure("reclaimable")[0], bench.reclaim()) == (0, [])
    bench.put_budget(budget({"app": "guarded"}, allowed=1))
    assert (bench.figure("reclaimable")[0], bench.reclaim()) == (10, ["guarded"])


@pytest.mark.parametrize("status", [429, 403, 500])
@pytest.mark.peer_fault("koordinator-sh/koordinator#1757")
def test_a_refusal_leads_to_another_victim(status):
    bench = filled({"best": 8, "second": 12})
    bench.failures["best"] = StatusError(status, "no")
    load(bench, 73)
    assert bench.reclaim() == ["second"]


@pytest.mark.parametrize("silence", [UnreachableError("timed out"), StatusError(504, "timed out")], ids=repr)
@pytest.mark.parametrize(("went_through", "next_victims"), [(True, []), (False, ["second"])])
def test_an_unanswered_request_costs_a_second_victim_only_once_it_has_clearly_failed(
    silence, went_through, next_victims
):
    bench = filled({"best": 8, "second": 12})
    bench.failures["best"] = silence
    load(bench, 73)
    with pytest.raises(type(silence)):
        bench.reclaim()
    assert bench.reclaim() == []
    if went_through:
        bench.pods["best"]["metadata"]["deletionTimestamp"] = timestamp(START)
        bench.put(bench.pods["best"])
    bench.wait(15)
    assert bench.reclaim() == next_victims


@pytest.mark.parametrize("cap", ["node", "owner", "cluster"])
def test_caps_spread_evictions_over_time_and_the_job_is_still_finished(cap):
    bench = filled({}, reclaim={"caps": {cap: 2}})
    for n in range(10):
        bench.run(declared(f"p{n}", memory="2Gi", owner="Job/etl"), "a", "2Gi")
    load(bench, 74)
    counts = []
    for _ in range(4):
        counts.append(len(bench.reclaim()))
        bench.wait(15)
    assert counts == [2, 2, 1, 0]


@pytest.mark.parametrize(("mode", "events"), [("observe", []), ("place", ["WouldEvict"] * 3)])
def test_other_modes_report_once_what_enforce_would_do(mode, events):
    bench = filled({f"p{n}": 3 for n in range(10)}, mode=mode)
    load(bench, 63)
    assert bench.reclaim() == bench.reclaim() == []
    reported = [eviction.name for eviction in bench.engine.evictions]
    assert [notice.reason for notice in bench.notices] == events
    bench.configure(mode="enforce")
    assert bench.reclaim() == reported


@pytest.mark.peer_fault("koordinator-sh/koordinator#2477")
def test_a_replacement_does_not_bounce_back():
    bench = filled({}, "cool")
    victim = bench.run(declared("victim", memory="20Gi", owner="Job/etl"), "a", "20Gi")
    load(bench, 75)
    assert bench.reclaim() == ["victim"]
    bench.delete(victim)
    load(bench, 10)
    replacement = declared("replacement", memory="20Gi", owner="Job/etl")
    assert bench.verdicts(replacement) == [Verdict.COOLDOWN, Verdict.FITS]
    assert bench.filter(declared("stranger"), ["a"]) == ["a"]
    bench.wait(120)
    assert bench.filter(replacement, ["a"]) == ["a"]


def test_a_replica_that_did_not_evict_learns_of_it_from_the_watch():
    bench = filled({}, mode="place")
    victim = bench.run(declared("victim", memory="20Gi", owner="Job/etl"), "a", "20Gi")
    load(bench, 75)
    victim["status"]["conditions"] = [{"type": "DisruptionTarget", "status": "True"}]
    bench.put(victim)
    assert bench.state.evictions.barred_nodes(read_pod(victim), bench.now) == ["a"]


@pytest.mark.peer_fault("kubernetes-sigs/descheduler#1695")
def test_an_owner_that_keeps_outgrowing_its_declared_size_is_no_longer_believed():
    bench = filled({})
    for attempt in range(2):
        hog = declared(f"hog{attempt}", owner="Job/hog")
        assert bench.filter(hog) == ["a"]
        hog = bench.run(hog, "a", "96Gi")
        assert bench.reclaim() == [f"hog{attempt}"]
        bench.delete(hog)
        bench.wait(300)
    again = declared("again", owner="Job/hog")
    assert (bench.filter(again), bench.state.size_of(read_pod(again)).amount.memory) == ([], 120 * GI)
    assert bench.filter(declared("corrected", memory="2Gi", owner="Job/hog")) == ["a"]


def test_the_all_day_share_is_enforced_with_some_slack():
    bench = filled({f"p{n}": 7 for n in range(6)}, offlineShare=0.4)
    assert bench.reclaim() == []
    bench.configure(mode="enforce", offlineShare=0.3)
    assert len(bench.reclaim()) == 2


@pytest.mark.parametrize(("word", "evicted"), [("pause", []), ("drain", ["p"]), ("Drain ", ["p"]), ("drian", [])])
def test_a_node_annotation_overrides_even_without_usage(word, evicted):
    bench = Bench(node("a", annotations={"slackwater/offline": word}), "b", mode="enforce")
    bench.run(pod("p"), "a", "0")
    bench.run(pod("q"), "b", "0")
    assert bench.verdicts(declared()) == [Verdict.PAUSED, Verdict.FITS]
    bench.wait(200, reading=False)
    assert bench.reclaim() == evicted


def test_one_setting_overrides_the_cluster():
    bench = filled({"p": 1})
    bench.configure(mode="enforce", offline="pause")
    assert (bench.verdicts(declared()), bench.reclaim()) == ([Verdict.PAUSED], [])
    bench.configure(mode="enforce", offline="drain")
    assert bench.reclaim() == ["p"]
    bench.configure(mode="enforce")
    assert bench.wake() == ["batch"]
