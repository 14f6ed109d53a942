"""Results as Markdown: a table for each case, and the targets."""

from collections.abc import Iterator
from typing import NamedTuple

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


class _Standing(NamedTuple):
    """Ordered so that no amount of work makes up for pressure."""

    calm: float
    """Zero, less any minutes of pressure beyond the rival's."""
    ratio: float

    def meets(self, target: float) -> bool:
        return self.ratio >= target and not self.calm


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
    """The lowest ratio, a miss if there is one. Each rival faces the entry of ours that stands best against it."""
    ours = [e for e in tallies if e.name is Name.SLACKWATER and not e.without and (ours_swept or e.line is None)]
    rivals = [e for e in tallies if e.name in PEERS and (peers_swept or e.line is None)]

    def standing(rival: Entry) -> _Standing:
        return max(_standing(tallies[entry], tallies[rival]) for entry in ours)

    hardest = min(rivals, key=lambda rival: (standing(rival).meets(target), standing(rival).ratio))
    return _against(standing(hardest), target, f" x {hardest}")


def _against_clairvoyant(tallies: dict[Entry, Tally]) -> str:
    return _against(_standing(tallies[OURS], tallies[Entry(Name.CLAIRVOYANT)]), 0.85)


def _standing(ours: Tally, theirs: Tally) -> _Standing:
    calm = min(theirs.pressure_minutes - ours.pressure_minutes, 0)
    return _Standing(calm, ours.finished_work / max(theirs.finished_work, 1))


def _against(standing: _Standing, target: float, rival: str = "") -> str:
    calm, ratio = standing
    # A near miss must not be rounded up to its target.
    digits = 3 if ratio < target <= round(ratio, 2) else 2
    extra = f", with {-calm:.1f} min more pressure" if calm else ""
    return _verdict(standing.meets(target), f"{ratio:.{digits}f}{rival}{extra}")


def _against_best_effort(tallies: dict[Entry, Tally]) -> str:
    ours, theirs = tallies[OURS].pressure_minutes, tallies[Entry(Name.BEST_EFFORT)].pressure_minutes
    return _verdict(theirs > 0 and ours * 100 <= theirs, f"{ours:.1f} against {theirs:,.0f} min")


def _mix(tally: Tally) -> str:
    online = 10 * tally.online_cpu / (tally.online_cpu + tally.offline_cpu)
    figure = f"{online:.2f}:{10 - online:.2f}; offline CPU in the rush {tally.offline_cpu_in_peaks:.2%}"
    return _verdict(online <= 4 and tally.offline_cpu_in_peaks == 0, figure)


def _verdict(met: bool, figure: str) -> str:
    return f"{'met' if met else '**missed**'}: {figure}"
