from extender.policy.explain import waiting_notices
from tests.bench import Bench
from tests.builders import declared, pod

FULL = ("85Gi", 0)


def full_bench(*names):
    bench = Bench(*names)
    bench.read(extra=dict.fromkeys(names, FULL))
    return bench


def refuse(bench, manifest, names=None):
    bench.put(manifest)
    assert bench.filter(manifest, names) == []


def test_as_many_pods_are_woken_as_fit_by_priority_and_then_age():
    bench = full_bench("a")
    for name, priority in (("old", 0), ("young", 0), ("urgent", 5), ("last", 0)):
        refuse(bench, declared(name, memory="40Gi", priority=priority))
    assert bench.wake() == []
    bench.read()
    assert bench.wake() == ["urgent", "old"]
    assert bench.wake() == []


def test_a_pod_that_does_not_come_back_gives_up_its_turn_and_is_woken_again_later():
    bench = full_bench("a")
    refuse(bench, declared("silent", memory="80Gi"))
    refuse(bench, declared("next", memory="80Gi"))
    bench.read()
    assert bench.wake() == ["silent"]
    bench.wait(2.5)
    assert bench.wake() == ["next"]
    bench.delete(declared("next"))
    bench.wait(2)
    assert bench.wake() == ["silent"]


def test_room_on_a_node_that_the_scheduler_rules_out_wakes_nobody():
    bench = full_bench("a", "tainted")
    refuse(bench, declared(), ["a"])
    bench.read(extra={"a": FULL})
    assert bench.wake() == []


def test_a_pod_that_was_offered_a_sample_is_woken_until_the_offer_repeats():
    names = [f"n{index}" for index in range(300)]
    bench = Bench(*names)
    bench.read(extra=dict.fromkeys(names[:-1], FULL))
    for sample, woken in ((names[:100], ["batch"]), *[(names[100:200], ["batch"])] * 3, (names[100:200], [])):
        refuse(bench, declared(), sample)
        assert bench.wake() == woken


def test_pods_refused_before_a_restart_are_woken_and_other_pending_pods_are_left_alone():
    def unschedulable(name, message):
        return declared(name, status={"conditions": [{"type": "PodScheduled", "status": "False", "message": message}]})

    bench = Bench("a", listed=[unschedulable("ours", "1 slackwater: syncing"), unschedulable("theirs", "1 tainted")])
    assert bench.wake() == []
    bench.wait(5)
    assert bench.wake() == ["ours"]


def test_a_switch_to_observe_lets_waiting_pods_go():
    bench = full_bench("a")
    refuse(bench, declared())
    bench.configure(mode="observe")
    assert bench.wake() == ["batch"]


def test_a_waiting_pod_is_told_its_shortfall_now_and_then():
    bench = Bench("a", "b")
    busy = {"a": ("84Gi", 0), "b": ("82Gi", 0)}
    bench.read(extra=busy)
    refuse(bench, declared(memory="4Gi", annotations={"slackwater/runtime": "soon"}))
    (notice,) = waiting_notices(bench.state, bench.now, 10)
    assert notice.reason == "WaitingForRoom"
    for part in ("needs 4Gi memory and 100m CPU (declared)", "nodes, b, can lend 3Gi", "short by 1Gi memory", "'soon'"):
        assert part in notice.message
    for seconds, count in ((290, 0), (10, 1)):
        bench.now += seconds
        bench.read(extra=busy)
        assert len(waiting_notices(bench.state, bench.now, 10)) == count


def test_a_pod_larger_than_any_node_is_told_so():
    bench = Bench("a")
    refuse(bench, pod(tier="offline", requests={"memory": "0"}, limits={"memory": "90Gi"}))
    (notice,) = waiting_notices(bench.state, bench.now, 10)
    assert (notice.reason, notice.warning) == ("NeverFits", True)
    assert "the best node lends 85Gi" in notice.message
