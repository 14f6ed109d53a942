"""What is carried over a restart, in --state-dir."""

from pathlib import Path

from extender.cluster.holds_file import read_holds, write_holds
from extender.cluster.state_dir import StateFile
from extender.engine.engine import Engine
from extender.policy.holds import SavedHold


class Checkpoints:
    def __init__(self, engine: Engine, directory: Path) -> None:
        self._engine = engine
        self._holds_file = StateFile(directory / "holds.json")
        self._saved_holds: list[SavedHold] = []

    def restore(self) -> None:
        self._saved_holds = self._holds_file.load(read_holds) or []
        with self._engine.locked() as (state, _):
            for saved in self._saved_holds:
                state.holds.restore(saved)

    def save_holds(self) -> None:
        with self._engine.locked() as (state, _):
            holds = state.holds.durable()
        if holds != self._saved_holds:
            with self._holds_file.replace() as file:
                write_holds(file, holds)
            self._saved_holds = holds
