"""Results as Markdown: a table for each case, and the targets."""

from collections.abc import Iterator

import numpy as np
from msgspec.structs import astuple

from benchmarks.contenders import PEERS, Entry, Name
from benchmarks.replay import Run, Tally
from benchmarks.scenarios import SYNTHETIC

# By case and entry: one run for each seed.
Results = dict[str, dict[Entry, list[Run]]]
OURS = Entry(Name.SLACKWATER)

_COLUMNS = (
    "Finished work (core-h)",
    "Pressure (node-min)",
    "Online CPU shortfall",
    "Lost work (core-h)",
    "Wait (min)",
    "CPU use",
    "Memory use",
)


def mean(runs: list[Run]) -> Tally:
    return Tally(*np.mean([astuple(run.tally) for run in runs], axis=0).tolist())


def markdown(results: Results) -> str:
    lines = ["### Targets", "", *_table(["Target", *results], _targets(results))]
    for case, entries in results.items():
        rows = ([str(entry), *_cells(runs)] for entry, runs in sorted(entries.items(), key=_order))
        lines += ["", f"### {case}", "", *_table(["Contender", *_COLUMNS], rows)]
    return "\n".join(lines) + "\n"


def _order(item: tuple[Entry, list[Run]]) -> tuple[int, float, str]:
    entry = item[0]
    return -list(Name).index(entry.name), entry.line or 0, entry.without or ""


def _cells(runs: list[Run]) -> list[str]:
    tally, work = mean(runs), [run.tally.finished_work for run in runs]
    return [
        f"{tally.finished_work:,.0f} ± {np.std(work):,.0f}",
        f"{tally.pressure_minutes:,.1f}",
        f"{tally.cpu_shortfall:.2%}",
        f"{tally.lost_work:,.0f}",
        f"{tally.waiting_minutes:.0f}",
        f"{tally.online_cpu + tally.offline_cpu:.0%}",
        f"{tally.memory:.0%}",
    ]


def _table(header: list[str], rows: Iterator[list[str]]) -> Iterator[str]:
    for row in (header, ["---"] * len(header), *rows):
        yield f"| {' | '.join(row)} |"


def _targets(results: Results) -> Iterator[list[str]]:
    cases = [{entry: mean(runs) for entry, runs in entries.items()} for entries in results.values()]
    yield ["1.25 x the best peer model, all at defaults", *(against_peers(each, 1.25) for each in cases)]
    yield ["The same, with our lines swept", *(against_peers(each, 1.25, ours_swept=True) for each in cases)]
    yield ["1 x every peer model, all swept", *(against_peers(each, 1, True, peers_swept=True) for each in cases)]
    yield ["0.85 x clairvoyant", *(_against_clairvoyant(each) for each in cases)]
    yield ["1/100 of BestEffort's pressure", *(_against_best_effort(each) for each in cases)]
    synthetic = dict(zip(results, cases, strict=True))[SYNTHETIC]
    for entry in sorted(
        (e for e in synthetic if e.name is Name.SLACKWATER and not e.without), key=lambda e: e.line or 0
    ):
        cells = (_mix(synthetic[entry]) if case == SYNTHETIC else "" for case in results)
        yield [f"Online : offline CPU 4:6, and 10:0 in the rush: {entry}", *cells]


def against_peers(
    tallies: dict[Entry, Tally], target: float, ours_swept: bool = False, peers_swept: bool = False
) -> str:
    """The lowest ratio against any rival, each time with our best entry that has no more pressure than it has."""
    ours = [e for e in tallies if e.name is Name.SLACKWATER and not e.without and (ours_swept or e.line is None)]
    rivals = [e for e in tallies if e.name in PEERS and (peers_swept or e.line is None)]

    def ratio(rival: Entry) -> float:
        calm = [
            tallies[e].finished_work for e in ours if tallies[e].pressure_minutes <= tallies[rival].pressure_minutes
        ]
        return max(calm, default=0) / max(tallies[rival].finished_work, 1)

    hardest = min(rivals, key=ratio)
    if not ratio(hardest):
        return _verdict(False, f"more pressure than {hardest}")
    return _verdict(ratio(hardest) >= target, f"{ratio(hardest):.2f} x {hardest}")


def _against_clairvoyant(tallies: dict[Entry, Tally]) -> str:
    ours, bound = tallies[OURS], tallies[Entry(Name.CLAIRVOYANT)]
    ratio, extra = ours.finished_work / bound.finished_work, ours.pressure_minutes - bound.pressure_minutes
    return _verdict(
        ratio >= 0.85 and extra <= 0, f"{ratio:.2f}" + f", with {extra:.1f} min more pressure" * (extra > 0)
    )


def _against_best_effort(tallies: dict[Entry, Tally]) -> str:
    ours, theirs = tallies[OURS].pressure_minutes, tallies[Entry(Name.BEST_EFFORT)].pressure_minutes
    return _verdict(theirs > 0 and ours * 100 <= theirs, f"{ours:.1f} against {theirs:,.0f} min")


def _mix(tally: Tally) -> str:
    online = 10 * tally.online_cpu / (tally.online_cpu + tally.offline_cpu)
    figure = f"{online:.2f}:{10 - online:.2f}; offline CPU in the rush {tally.offline_cpu_in_peaks:.2%}"
    return _verdict(online <= 4 and tally.offline_cpu_in_peaks == 0, figure)


def _verdict(met: bool, figure: str) -> str:
    return f"{'met' if met else '**missed**'}: {figure}"
