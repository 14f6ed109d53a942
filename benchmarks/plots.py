"""Results as pictures."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.contenders import Entry, Name
from benchmarks.report import OURS, Results, mean
from benchmarks.scenarios import SYNTHETIC


def work_against_pressure(results: Results, path: Path) -> None:
    figure = Figure(figsize=(4.2 * len(results) + 2, 4), layout="constrained")
    for axes, (case, entries) in zip(figure.subplots(1, len(results), squeeze=False)[0], results.items(), strict=True):
        for colour, name in enumerate(reversed(Name)):
            swept = sorted((e for e in entries if e.name is name and not e.without), key=lambda e: e.line or 0)
            tallies = [mean(entries[entry]) for entry in swept]
            pressure, work = [t.pressure_minutes for t in tallies], [t.finished_work for t in tallies]
            axes.plot(pressure, work, ".:", color=f"C{colour}")
            axes.plot(pressure[0], work[0], "o", color=f"C{colour}", markersize=9, label=name)
        axes.set_xscale("symlog", linthresh=1)
        axes.set(title=case, xlabel="memory pressure (node-minutes)", ylabel="finished offline work (core-hours)")
        axes.set_ylim(bottom=0)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", title="large: defaults\nsmall: swept")
    figure.savefig(path, dpi=80)


def tide(results: Results, path: Path) -> None:
    figure = Figure(figsize=(11, 3.2), layout="constrained")
    for axes, entry in zip(figure.subplots(1, 2, sharey=True), (OURS, Entry(Name.KOORDINATOR)), strict=True):
        hours, online, offline = np.array(results[SYNTHETIC][entry][0].tide).T
        axes.stackplot(hours, 100 * online, 100 * offline, labels=["online", "offline"])
        axes.set(title=f"{entry}, {SYNTHETIC}", xlabel="hour", ylabel="CPU (% of allocatable)", ylim=(0, 100))
        axes.set(xlim=(0, 24), xticks=range(0, 25, 3))
    axes.legend(loc="upper left", ncols=2)
    figure.savefig(path, dpi=80)
