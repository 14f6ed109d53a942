"""An upper bound on each node's online peak, calibrated to a miss rate."""

from extender.policy.forecast.forecaster import Forecaster
from extender.policy.forecast.history import STEP

__all__ = ["STEP", "Forecaster"]
