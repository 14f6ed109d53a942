"""What followed this time of day on each of the last seven days."""

from typing import NamedTuple

import numpy as np

from extender.policy.forecast.arrays import mean, otherwise, running_highest
from extender.policy.forecast.history import STEPS_A_DAY, STEPS_AN_HOUR, History, Singles
from extender.policy.forecast.horizons import ANCHOR_RUNGS, FINE, RUNGS

DAYS_AGO = np.arange(1, 8)
_AGO = DAYS_AGO * STEPS_A_DAY
_LEAD_UP = np.arange(1, 7)


class Tide(NamedTuple):
    """Peaks to come, if use rises from its present level as it did then. NaN without a day of history."""

    sure: Singles
    """(rung, resource, row): reached on two days, and on this day of the week."""
    usual: Singles
    """(anchor, resource, row), like the rest."""
    worst: Singles
    weekly: Singles


def read_tide(history: History, hourly: Singles, now: Singles) -> Tide:
    """`hourly` has the peak of each hour before the end of history, the latest first."""
    level = otherwise(mean(history.at(_LEAD_UP)), now)
    # An earlier day's bound must reach as far as today's, which starts within the step that is open.
    steps = history.at(_AGO - np.arange(FINE + 1)[:, None])
    ends = _AGO - RUNGS[FINE:, None]
    hours = np.fmax(hourly[ends // STEPS_AN_HOUR], history.at(np.maximum(ends, 1)))
    rises = running_highest(np.concatenate([steps, hours]))[1:]
    rises -= mean(history.at(_AGO + _LEAD_UP[:, None]))
    rises += level
    days = np.maximum(rises, 0, out=rises).swapaxes(0, 1)

    first, second = days[0], np.full_like(days[0], np.nan)
    for day in days[1:]:
        first, second = np.fmax(first, day), np.fmax(second, np.minimum(first, day))
    sure = np.fmin(otherwise(second, first), days[-1])

    days, worst = days[:, ANCHOR_RUNGS], first[ANCHOR_RUNGS]
    usual = mean(days)
    return Tide(sure, usual, worst, otherwise(days[-1], sure[ANCHOR_RUNGS]))
