import pytest

from extender.policy.placement import FEW
from extender.policy.verdicts import Verdict
from tests.bench import Bench
from tests.builders import declared, guaranteed, node, pod

WISH = {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1}]}}
CLAIM = [{"persistentVolumeClaim": {"claimName": "data"}}]
MANY = [f"n{index:02}" for index in range(20)]


def test_each_refusal_names_what_is_short():
    bench = Bench("fits", "memory", "cpu", node("slots", pods=2), "stale")
    bench.run(guaranteed(), "slots", "1Gi")
    bench.read(extra={"memory": ("84Gi", 0), "cpu": (0, 75)}, omit=["stale"])
    verdicts = bench.verdicts(declared(memory="2Gi"), [*bench.names, "unheard-of"])
    assert verdicts == [Verdict.FITS, Verdict.MEMORY, Verdict.CPU, Verdict.SLOTS, Verdict.STALE, Verdict.STALE]


def test_a_pod_may_take_the_last_byte_and_no_more():
    bench = Bench("a", lines={"memory": {"admit": 0.57}})
    assert bench.filter(declared("over", memory=57 * 2**30 + 1)) == []
    assert bench.filter(declared("exact", memory="57Gi")) == ["a"]


@pytest.mark.peer_fault("koordinator-sh/koordinator#1327")
def test_room_for_three_admits_three_though_nothing_is_bound():
    bench = Bench("a")
    assert [bench.filter(declared(f"p{n}", memory="25Gi")) for n in range(4)] == [["a"], ["a"], ["a"], []]


@pytest.mark.peer_fault("volcano-sh/volcano#5314")
def test_a_lone_pod_passes_everywhere_and_a_burst_is_narrowed_and_spread():
    bench = Bench(*"abcde")
    assert bench.filter(declared("first")) == list("abcde")
    chosen = [name for n in range(50) for name in bench.filter(declared(f"p{n}"))]
    assert [chosen.count(name) for name in "abcde"] == [10] * 5


def test_pods_with_wishes_or_claims_keep_a_few_nodes():
    bench = Bench(*MANY)
    assert len(bench.filter(declared("claims", volumes=CLAIM))) == FEW
    assert len(bench.filter(declared("wishes", affinity=WISH))) == FEW


def test_the_second_extender_entry_gets_the_same_answer_and_no_second_charge():
    bench = Bench("a", "b")
    batch = declared(memory="80Gi")
    passed = bench.filter(batch)
    bench.filter(declared("other"))
    assert bench.filter(batch, passed) == passed == ["a", "b"]
    assert bench.figure("held", "b")[0] == 80
    assert bench.scores(batch) == [10, 10]


def test_a_hold_becomes_the_charge_in_one_step():
    bench = Bench("a", "b")
    batch = declared(memory="50Gi")
    bench.filter(batch)
    bench.bind(batch, "b")
    assert [bench.figure("lendable", name)[0] for name in "ab"] == [85, 35]


def test_a_hold_outlasts_volume_binding_and_ends_at_last():
    bench = Bench("a")
    bench.filter(declared(memory="50Gi"))
    bench.wait(620)
    assert bench.figure("held")[0] == 50
    bench.wait(60)
    assert bench.figure("held")[0] == 0


def test_holds_do_not_expire_while_bindings_could_go_unseen():
    bench = Bench("a")
    bench.filter(declared(memory="50Gi"))
    bench.state.settling.lose("pods")
    bench.wait(3600)
    assert bench.figure("held")[0] == 50


def test_a_superseded_hold_lingers_but_not_against_its_own_pod():
    bench = Bench("a", "b")
    batch = declared(memory="50Gi")
    bench.filter(batch, ["a"])
    bench.filter(batch, ["b"])
    assert bench.filter(declared("other", memory="50Gi")) == []
    assert bench.filter(batch, ["a"]) == ["a"]
    bench.wait(70)
    assert [bench.figure("held", name)[0] for name in "ab"] == [50, 0]


@pytest.mark.peer_fault("Project-HAMi/HAMi#2923")
def test_a_relist_frees_the_hold_of_a_pod_that_was_known_and_keeps_that_of_one_never_seen():
    bench = Bench("a")
    known = declared("known", memory="10Gi")
    bench.put(known)
    bench.filter(known)
    bench.filter(declared("newer-than-the-list", memory="20Gi"))
    bench.state.keep_pods(set(), bench.now)
    assert bench.figure("held")[0] == 20


@pytest.mark.parametrize("event", [Bench.delete, lambda bench, pod: bench.bind(pod, "a")], ids=["deleted", "bound"])
def test_a_late_call_leaves_no_hold_behind(event):
    bench = Bench("a")
    event(bench, declared())
    bench.filter(declared())
    assert bench.figure("held") == (0, 0)


def test_after_a_gap_lending_waits_for_five_quiet_seconds():
    bench = Bench("a")
    in_flight = [declared("offline"), guaranteed("online"), declared("stays")]
    bench.state.settling.lose("pods")
    assert bench.verdicts(pod()) == [Verdict.SYNCING]
    bench.put(*in_flight)
    bench.state.keep_pods(set(bench.state.pending), bench.now)
    for bound in in_flight[:2]:
        bench.wait(4)
        bench.bind(bound, "a")
    bench.wait(4)
    bench.bind(guaranteed("created-since"), "a")
    assert bench.verdicts(pod()) == [Verdict.SYNCING]
    assert bench.filter(guaranteed()) == ["a"]
    bench.wait(1)
    assert bench.verdicts(pod()) == [Verdict.FITS]


def test_a_stopped_process_settles_before_it_lends_again():
    bench = Bench("a")
    bench.engine.pulse()
    bench.now += 20
    assert bench.verdicts(pod()) == [Verdict.SYNCING]


def test_an_online_pod_is_refused_only_on_measurement_and_only_if_it_has_an_alternative():
    bench = Bench("hot", "reserved", "full-of-offline", "stale")
    bench.run(pod("burst", requests={"memory": "1Gi"}), "hot", "95Gi")
    bench.run(guaranteed("idle", memory="99Gi"), "reserved", "1Gi")
    bench.run(declared(memory="99Gi"), "full-of-offline", "99Gi")
    bench.read(omit=["stale"])
    service = guaranteed(memory="10Gi")
    assert bench.filter(service) == ["reserved", "full-of-offline", "stale"]
    assert bench.filter(service, ["hot", "stale"]) == ["hot", "stale"]
    assert bench.filter(service, ["hot"]) == ["hot"]


def test_observe_mode_passes_everything_holds_nothing_and_records_what_it_would_do():
    bench = Bench("a", "b", mode="observe")
    bench.read(extra={"a": ("90Gi", 0)})
    assert bench.filter(declared()) == ["a", "b"]
    assert bench.scores(guaranteed()) == [0, 0]
    assert bench.figure("held", "b") == (0, 0)
    assert bench.engine.decisions[-1].passed == 1


def test_a_repeat_is_one_decision_unless_there_is_news_in_between():
    bench = Bench("a", "b")
    passed = bench.filter(declared())
    assert (bench.filter(declared(), passed[::-1]), len(bench.engine.decisions)) == (["b", "a"], 1)
    bench.read(omit=["a"])
    assert bench.filter(declared(), passed) == ["b"]
    assert bench.filter(declared(), passed) == ["b"]
