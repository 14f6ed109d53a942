"""The two-rush day on a fast clock, as a service for the real server to run."""

from extender.engine.loops import Loops
from extender.model.duration import MINUTE
from extender.model.pod import Pod
from extender.model.requests import QoS
from extender.model.resources import Resources
from extender.model.settings import Mode, Settings
from extender.simulation.control_plane import ControlPlane, Placement
from extender.simulation.two_rush import two_rush_day
from extender.simulation.world import World

_NODES = 12
_BACKLOG = 12
_STEP = MINUTE
# A day takes six minutes.
_REAL_STEP = 0.25
_SERVICE = Pod(
    uid="dispatch", namespace="rides", name="dispatch", qos=QoS.GUARANTEED, request=Resources(8.0 * 2**30, 2000.0)
)


class Demo:
    def __init__(self) -> None:
        scenario = two_rush_day(_NODES, seed=0)
        self._world, self._jobs = World(scenario), scenario.jobs()
        self._plane = ControlPlane(self._world, Settings(mode=Mode.ENFORCE))
        self.engine, self.node_names = self._plane.engine, self._world.node_names
        self._loops = Loops(self.engine)

        outcomes = [outcome for _ in range(20) for outcome in self._step()]
        placed, refused = [each for each in outcomes if each[1]], [each for each in outcomes if not each[1]]
        self.samples = [*placed[:2], *refused[:1], self._plane.choose_node(_SERVICE)]

    def start(self) -> None:
        self._loops.start("simulation", self._step, _REAL_STEP)

    def stop(self) -> None:
        self._loops.stop()

    def _step(self) -> list[Placement]:
        # Under the lock throughout, or a request could see the clock a step ahead of the readings.
        with self.engine.locked():
            while len(self._plane.pending) < _BACKLOG:
                self._plane.submit(next(self._jobs))
            return self._plane.step(_STEP)
