import pytest

from extender.model.pod import read_pod
from tests.bench import START, Bench
from tests.builders import GI, MI, container, declared, pod

ZERO = {"memory": "0", "cpu": "0"}


def job_pod(name, **fields):
    return pod(name, tier="offline", owner="Job/etl", **fields)


def memory_size(bench, manifest):
    size = bench.state.size_of(read_pod(manifest))
    return size.amount.memory, size.rules[0]


CASES = {
    "declared over limit": (job_pod("p", limits={"slackwater/memory": "3Gi", "memory": "4Gi"}), 3 * GI, "declared"),
    "limit": (job_pod("p", requests=ZERO, limits={"memory": "4Gi"}), 4 * GI, "limit"),
    "request": (job_pod("p", requests={"memory": "1Gi"}), GI, "request"),
    "tiny request": (job_pod("p", requests={"memory": "1Mi"}), 256 * MI, "default"),
    "only the sidecar has a limit": (
        job_pod("p", containers=[container("a"), container("b", limits={"memory": "16Mi"})]),
        256 * MI,
        "default",
    ),
}


@pytest.mark.parametrize(("manifest", "memory", "rule"), CASES.values(), ids=CASES)
def test_size_before_anything_is_learned(manifest, memory, rule):
    assert memory_size(Bench("a"), manifest) == (memory, rule)


def test_later_pods_get_the_measured_peak_of_earlier_ones():
    bench = Bench("a")
    first = bench.run(job_pod("first", requests=ZERO, limits={"memory": "20Gi"}), "a", "6Gi")
    bench.measure(first, "2Gi")
    bench.delete(first)
    assert memory_size(bench, job_pod("next", requests=ZERO, limits={"memory": "20Gi"})) == (6 * GI, "learned")
    assert memory_size(bench, job_pod("capped", requests=ZERO, limits={"memory": "5Gi"})) == (5 * GI, "learned")
    assert memory_size(bench, pod("stranger", owner="Job/other", restartPolicy="Never")) == (256 * MI, "default")


def test_a_pod_that_is_starting_can_raise_the_learned_size_but_not_lower_it():
    bench = Bench("a")
    first = bench.run(job_pod("first"), "a", "1Mi", started=START)
    assert memory_size(bench, job_pod("next")) == (256 * MI, "default")
    bench.measure(first, "3Gi")
    assert memory_size(bench, job_pod("next")) == (3 * GI, "learned")


def test_a_guessed_size_gives_way_to_measurement_and_a_declared_one_holds():
    bench = Bench("a", "b")
    bench.run(job_pod("guessed", requests=ZERO, limits={"memory": "8Gi"}), "a", "1Gi", started=START)
    bench.run(declared(memory="8Gi"), "b", "1Gi", started=START)
    assert [bench.figure("offline_charge", name)[0] for name in "ab"] == [8, 8]
    bench.wait(300)
    assert [bench.figure("offline_charge", name)[0] for name in "ab"] == [1, 8]


def test_a_charge_is_never_below_measured_use():
    bench = Bench("a")
    bench.run(declared(memory="1Gi", millicpu=1000), "a", "5Gi", 3, started=START)
    assert bench.figure("offline_charge") == (5, 3)


def test_a_saw_tooth_is_charged_near_its_teeth():
    bench = Bench("a")
    running = bench.run(job_pod("p"), "a", "10Gi")
    bench.now += 15
    bench.measure(running, "2Gi")
    assert 9 < bench.figure("offline_charge")[0] < 10
    bench.wait(3600)
    assert bench.figure("offline_charge")[0] == 2
