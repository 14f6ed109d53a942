"""The clusters and the work that every contender gets. docs/benchmarks.md states each assumption."""

import csv
import gzip
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import numpy as np

from benchmarks.traces import load_series
from extender.model.duration import HOUR
from extender.model.resources import Floats, Resources
from extender.model.settings import Peak
from extender.simulation.scenario import Job, Scenario, service
from extender.simulation.two_rush import PEAKS, two_rush_day

SYNTHETIC = "two-rush (synthetic)"
TRACES = ("google", "bitbrains")

NODE = Resources(192.0 * 2**30, 64_000.0)
_REQUESTED = 0.85
_GOOGLE_SERVICES_PER_NODE = 10
_TRACE_STEP = 300
_LONGEST_JOB = 4 * HOUR
# Use as a multiple of the declared size is log-normal: about a quarter of the jobs take more than they declare.
_USE_MEDIAN, _USE_SIGMA = 0.8, 0.35


@dataclass(frozen=True)
class Case:
    scenario: Scenario
    peaks: tuple[Peak, ...] = ()


def build_case(name: str, traces: Path | None, nodes: int, seed: int) -> Case:
    if name == SYNTHETIC:
        return Case(two_rush_day(nodes, seed), PEAKS)
    assert traces is not None
    random = np.random.default_rng(seed)
    request, use, homes = (_google if name == "google" else _bitbrains)(traces, nodes, random)
    use = np.minimum(use, request[..., None])
    services = [service(f"service-{at}", node, Resources.of(request[:, at])) for at, node in enumerate(homes)]
    shapes = _batch_shapes(traces)
    return Case(
        Scenario(
            allocatable=np.repeat(NODE.column(), nodes, axis=1),
            services=services,
            # A step, not a slope: interpolation would give warning that the trace does not.
            service_use=lambda seconds: use[..., int(seconds // _TRACE_STEP)],
            jobs=lambda: _jobs(shapes, seed),
        )
    )


def _google(traces: Path, nodes: int, random: np.random.Generator) -> tuple[Floats, Floats, list[int]]:
    """The trace has percentages and no requests, so services get equal requests and use that share of them."""
    percent = load_series(traces, "google").use
    chosen = np.concatenate([random.choice(percent.shape[1], _GOOGLE_SERVICES_PER_NODE, False) for _ in range(nodes)])
    request = np.repeat(np.floor(NODE.column() * _REQUESTED / _GOOGLE_SERVICES_PER_NODE), len(chosen), axis=1)
    homes = [at // _GOOGLE_SERVICES_PER_NODE for at in range(len(chosen))]
    return request, percent[:, chosen] / 100 * request[..., None], homes


def _bitbrains(traces: Path, nodes: int, random: np.random.Generator) -> tuple[Floats, Floats, list[int]]:
    """Machines in random order, each on the first node whose requests it fits."""
    series = load_series(traces, "bitbrains")
    assert series.requests is not None
    room = np.repeat(NODE.column() * _REQUESTED, nodes, axis=1)
    chosen, homes = [], []
    for index in random.permutation(series.use.shape[1]).tolist():
        fits = np.flatnonzero((room >= series.requests[:, [index]]).all(axis=0))
        if len(fits):
            room[:, fits[0]] -= series.requests[:, index]
            chosen.append(index)
            homes.append(int(fits[0]))
    return np.floor(series.requests[:, chosen]), series.use[:, chosen], homes


def _batch_shapes(traces: Path) -> list[tuple[Resources, float]]:
    """Request and run time of Alibaba's best-effort pods, up to a quarter of a node and four hours."""
    with gzip.open(traces / "alibaba2023_openb_pods.csv.gz", "rt") as file:
        rows = [row for row in csv.DictReader(file) if row["qos"] == "BE" and row["run_s"]]
    shapes = [(Resources(float(r["memory_mib"]) * 2**20, float(r["cpu_milli"])), float(r["run_s"])) for r in rows]
    return [
        (size, time) for size, time in shapes if 0 < time <= _LONGEST_JOB and (4 * size.column() <= NODE.column()).all()
    ]


def _jobs(shapes: list[tuple[Resources, float]], seed: int) -> Iterator[Job]:
    """The trace names no owners, so pods of one size are taken for one workload. None states its run time."""
    random = np.random.default_rng([seed, 1])
    for number in count():
        declared, duration = shapes[random.integers(len(shapes))]
        use = Resources.of(declared * random.lognormal(np.log(_USE_MEDIAN), _USE_SIGMA, 2))
        yield Job(f"job-{number}", f"{declared.memory:.0f}-{declared.cpu:.0f}", use, declared, duration)
