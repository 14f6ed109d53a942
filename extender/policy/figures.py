"""The figures that decisions rest on, for every node at once. Arrays are (resource, node row) or (node row,)."""

from functools import cached_property

import numpy as np

from extender.model.resources import Floats, Mask, Resources
from extender.policy.state import ClusterState


class Figures:
    """The cluster at `now`, looking `horizon` seconds ahead. Each figure is worked out when first asked for.

    The hold of the pod `ignoring` is left out, for a hold never counts against its own pod.
    """

    def __init__(self, state: ClusterState, now: float, horizon: float | None = None, ignoring: str = "") -> None:
        state.ledger.tally(state.settings, now)
        self.state, self.now = state, now
        self.nodes, self.settings = state.nodes, state.settings
        self.horizon = horizon or self.settings.forecast.horizon
        self.held, self.held_slots = self.nodes.held, self.nodes.held_slots
        if own := state.holds.by_pod.get(ignoring):
            self.held, self.held_slots = self.held.copy(), self.held_slots.copy()
            self.held[:, own.rows] -= own.size.amount.column()
            self.held_slots[own.rows] -= 1

    def line(self, shares: Resources) -> Floats:
        # The nudge keeps a product such as 0.57 * 100 from rounding down to 56.
        return np.floor(self.nodes.allocatable * shares.column() + 1e-3)

    @cached_property
    def scale(self) -> Floats:
        """Allocatable, safe to divide by."""
        return np.maximum(self.nodes.allocatable, 1.0)

    @cached_property
    def fresh(self) -> Mask:
        return self.nodes.read_at >= self.now - self.settings.usage.max_age

    @cached_property
    def online_peak(self) -> Floats:
        return self.nodes.online_floor + self.nodes.online_unused / 2

    @cached_property
    def offline_charge(self) -> Floats:
        return self.nodes.offline_charge + self.held

    @cached_property
    def reclaimable(self) -> Floats:
        return self.offline_charge - self.nodes.pinned

    @cached_property
    def headroom(self) -> Floats:
        return self.nodes.allocatable - self.online_peak - self.nodes.pinned

    @cached_property
    def measured_headroom(self) -> Floats:
        """Headroom with online use now in place of the online peak."""
        return self.nodes.allocatable - self.nodes.online_use - self.nodes.pinned

    @cached_property
    def offline_share(self) -> float:
        return self.settings.offline_share

    @cached_property
    def lendable(self) -> Floats:
        """Negative where more has been lent than would be now. It means nothing where usage is not fresh."""
        ceiling = self.line(self.settings.lines.admit) - self.online_peak
        if self.offline_share < 1:
            ceiling = np.minimum(ceiling, self.line(Resources(self.offline_share, self.offline_share)))
        return ceiling - self.offline_charge

    @cached_property
    def lendable_slots(self) -> Floats:
        line = np.floor(self.nodes.slots * self.settings.lines.memory.admit + 1e-3)
        return line - self.nodes.pod_count - self.held_slots
