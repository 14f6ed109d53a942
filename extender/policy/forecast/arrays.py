"""Reductions along the first axis that skip gaps. NumPy's own are slower, and warn where all is gap."""

import numpy as np

from extender.policy.forecast.history import Singles


def highest(values: Singles) -> Singles:
    peak: Singles = np.fmax.reduce(values)
    return peak


def mean(values: Singles) -> Singles:
    """Of amounts that are not negative."""
    count = (values >= 0).sum(axis=0, dtype=np.float32)
    average: Singles = np.fmax(values, 0).sum(axis=0) / np.where(count, count, np.nan)
    return average


def running_highest(values: Singles) -> Singles:
    """In place. `accumulate` walks across the memory, which is only quick while the array is small."""
    if values[0].size < 256:
        return np.fmax.accumulate(values, out=values)
    for index in range(1, len(values)):
        np.fmax(values[index - 1], values[index], out=values[index])
    return values


def otherwise(values: Singles, fallback: Singles) -> Singles:
    return np.where(np.isnan(values), fallback, values)
