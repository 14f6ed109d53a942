"""`make bench`: every contender on every case, over several seeds. It is a simulation."""

import json
from concurrent.futures import ProcessPoolExecutor
from functools import lru_cache, partial
from itertools import product
from pathlib import Path
from typing import Annotated

import msgspec
import typer
from rich.console import Console
from rich.progress import track

from benchmarks import plots
from benchmarks.contenders import ENTRIES, Entry
from benchmarks.replay import Run, Span, replay
from benchmarks.report import Results, markdown
from benchmarks.scenarios import SYNTHETIC, TRACES, build_case
from extender.model.duration import DAY, HOUR

_case = lru_cache(maxsize=1)(build_case)


def play(traces: Path | None, nodes: int, span: Span, kept: Path, game: tuple[str, int, Entry]) -> Run:
    name, seed, entry = game
    file = kept / f"{name}, {nodes} nodes, {span.history:.0f}+{span.counted:.0f} s, seed {seed}, {entry}.json"
    if not file.exists():
        case = _case(name, traces, nodes, seed)
        file.write_bytes(msgspec.json.encode(replay(case, partial(entry.make, case, span), span, seed)))
    return msgspec.json.decode(file.read_bytes(), type=Run)


def main(
    traces: Annotated[
        Path | None, typer.Option(exists=True, file_okay=False, help="Without it, only the synthetic day is run.")
    ] = None,
    out: Path = Path("results"),
    seeds: Annotated[int, typer.Option(min=1)] = 3,
    nodes: Annotated[int, typer.Option(min=1)] = 6,
    history_days: Annotated[float, typer.Option(min=0.25, max=7)] = 3,
    hours: Annotated[float, typer.Option(min=1, max=48)] = 24,
    workers: int | None = None,
    resume: Annotated[bool, typer.Option(help="Keep the runs that an interrupted comparison finished.")] = False,
) -> None:
    """Compare Slackwater with the stock scheduler, models of its peers and a clairvoyant bound."""
    span = Span(history_days * DAY, hours * HOUR)
    games = list(product([SYNTHETIC, *(TRACES if traces else ())], range(seeds), ENTRIES))
    kept = out / "runs"
    kept.mkdir(parents=True, exist_ok=True)
    for file in () if resume else kept.glob("*.json"):
        file.unlink()
    results: Results = {}
    with ProcessPoolExecutor(workers) as pool:
        runs = pool.map(partial(play, traces, nodes, span, kept), games)
        for (name, _, entry), run in track(
            zip(games, runs, strict=True), total=len(games), console=Console(stderr=True)
        ):
            results.setdefault(name, {}).setdefault(entry, []).append(run)

    figures = {
        name: {str(entry): [run.tally for run in runs] for entry, runs in entries.items()}
        for name, entries in results.items()
    }
    (out / "results.json").write_text(json.dumps(msgspec.to_builtins(figures), indent=1))
    (out / "results.md").write_text(markdown(results))
    plots.work_against_pressure(results, out / "work-against-pressure.png")
    plots.tide(results, out / "tide.png")
    print(f"{markdown(results)}\nThe table, JSON and plots are in {out}/")


if __name__ == "__main__":
    typer.run(main)
