"""Signs of how far use may rise. Each is an amount of the resource, and none is negative."""

from typing import NamedTuple

import numpy as np

from extender.model.resources import Mask
from extender.policy.forecast.arrays import highest, mean, otherwise, running_highest
from extender.policy.forecast.history import KEPT, STEPS_A_DAY, STEPS_AN_HOUR, History, Singles
from extender.policy.forecast.horizons import ANCHOR_RUNGS, ANCHORS
from extender.policy.forecast.tide import DAYS_AGO, read_tide

_DAY = 24
_HOURS = KEPT // STEPS_AN_HOUR
_TRAILING_HOURS = np.array([1, 3, 12, 48, 168])
# A lower level is believed once it has held this long.
_SETTLED_HOURS = 4
# Bursts that come at about the same time of day come up to this much earlier or later.
_AROUND_HOURS = 3
_AROUND = np.arange(-_AROUND_HOURS, _DAY)[:, None]
_AROUND_ANCHORS = np.minimum(-(-ANCHORS // STEPS_AN_HOUR) + 2 * _AROUND_HOURS, len(_AROUND)) - 1
# Brings a node's size to the order of the other signs.
_SIZE_SHARE = 0.05

SWINGS = ("use", "size", "jitter", "cluster jitter", "recent rise", "worst rise", "usual rise", "cluster tide")
"""How much use moves, wherever it stands."""
MARKS = (
    *(f"peak of {hours}h" for hours in _TRAILING_HOURS),
    "usual tide",
    "worst tide",
    "weekly tide",
    "usual around",
    "worst around",
)
"""How far the floor is below a level that use has reached before."""
NAMES = SWINGS + MARKS


class Signs(NamedTuple):
    fresh: Mask
    """(resource, row): use was known within the last hour."""
    amounts: Singles
    """(anchor, resource, sign, row)."""
    floor: Singles
    """(rung, resource, row): use now, or the peak that the tide is all but sure to bring. The margin is above it."""


def read_signs(history: History, use: Singles) -> Signs:
    hourly, rises = _hours(history)
    latest = np.concatenate([use[None], history.at(np.arange(1, STEPS_AN_HOUR + 1))])
    now = _first_known(latest)
    fresh = now >= 0
    if (~fresh & (history.known > 0)).any():
        now = otherwise(now, _first_known(hourly))
    tide = read_tide(history, hourly, now)

    peaks = _less_departed(hourly)
    trailing = [highest(peaks[:hours]) for hours in _TRAILING_HOURS]
    around = running_highest(peaks[DAYS_AGO * _DAY - 1 - _AROUND])[_AROUND_ANCHORS].swapaxes(0, 1)
    daily = [tide.usual, tide.worst, tide.weekly, mean(around), highest(around)]
    # Until a node has seen this time of day, the worst that it has seen may come at any time.
    marks = trailing + [otherwise(mark, trailing[-1]) for mark in daily]
    floor = np.fmax(tide.sure, now)

    # Independent loads add up as their squares do, so a node twice the size swings about 1.4 times as far.
    root = np.sqrt(otherwise(mean(peaks[:_DAY]), now))
    usual_rise = mean(np.sqrt(rises)) ** 2
    jitter = otherwise(mean(np.abs(latest[1:] - latest[:-1])), usual_rise)
    swings = [
        _SIZE_SHARE * now,
        _SIZE_SHARE * _pooled(root**2, root),
        jitter,
        _pooled(jitter, root),
        otherwise(mean(rises[:6]), usual_rise),
        otherwise(highest(rises[:_DAY]), usual_rise) / 4,
        usual_rise,
        _pooled(np.maximum(tide.usual - floor[ANCHOR_RUNGS], 0), root),
    ]

    amounts = np.empty((len(ANCHORS), 2, len(NAMES), now.shape[-1]), dtype=np.float32)
    for index, amount in enumerate(swings + marks):
        amounts[:, :, index] = amount
    amounts[:, :, len(swings) :] -= floor[ANCHOR_RUNGS, :, None]
    return Signs(fresh, np.fmax(amounts, 0, out=amounts), floor)


def _hours(history: History) -> tuple[Singles, Singles]:
    """For each hour, the latest first: its peak, and how far that was above use just before the hour."""
    days = (history.span(ago, STEPS_A_DAY) for ago in range(KEPT, 0, -STEPS_A_DAY))
    hourly = np.concatenate([np.fmax.reduce(day.reshape(_DAY, STEPS_AN_HOUR, 2, -1), axis=1) for day in days])[::-1]
    before = history.at(np.arange(1, _HOURS) * STEPS_AN_HOUR + 1)
    return hourly, np.maximum(hourly[:-1] - before, 0)


def _less_departed(hourly: Singles) -> Singles:
    """Lowers each past day by as much as every one of the last few hours is below the same hour then.

    So peaks are forgotten soon after the pods that made them have left. Pods that come need no such care: the
    tide and the swings stand on use now.
    """
    recent = np.arange(_SETTLED_HOURS)[:, None]
    changes = hourly[recent] - hourly[recent + DAYS_AGO * _DAY]
    shifts = np.fmin(changes.max(axis=0), 0)
    day = np.minimum(np.arange(_HOURS) // _DAY, len(DAYS_AGO) - 1)
    peaks: Singles = np.maximum(hourly + shifts[day], 0)
    peaks[:_SETTLED_HOURS] = hourly[:_SETTLED_HOURS]
    return peaks


def _pooled(amounts: Singles, root: Singles) -> Singles:
    """The cluster's total, shared out in proportion to `root`. Replicas make nodes move together."""
    known = amounts + root >= 0
    total, whole = np.where(known, amounts, 0).sum(axis=-1), np.where(known, root, 0).sum(axis=-1)
    pooled: Singles = root * (total / np.where(whole, whole, 1))[..., None]
    return pooled


def _first_known(values: Singles) -> Singles:
    first: Singles = np.take_along_axis(values, np.isnan(values).argmin(axis=0)[None], axis=0)[0]
    return first
