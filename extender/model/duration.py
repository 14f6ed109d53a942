"""Durations as Go writes them (90s, 1h30m), with days added."""

import re

from extender.model.errors import InputError

MINUTE = 60.0
HOUR = 60 * MINUTE
DAY = 24 * HOUR

_LONGEST = 2**63 / 1e9  # as in Go
_UNITS = {"d": DAY, "h": HOUR, "m": MINUTE, "s": 1.0, "ms": 0.001}
_PART = re.compile(r"(\d{1,12}(?:\.\d+)?|\.\d+)(ms|[dhms])", re.ASCII)


def parse_duration(text: str) -> float:
    """Seconds. A bare number other than 0 is refused: nobody can tell whether 40 means minutes."""
    text = text.strip()
    if text == "0":
        return 0.0
    if not text or _PART.sub("", text):
        raise InputError(f"{text[:40]!r} is not a duration; write it like 15s, 40m, 1h30m or 2d")
    seconds = sum(float(number) * _UNITS[unit] for number, unit in _PART.findall(text))
    if seconds > _LONGEST:
        raise InputError(f"{text[:40]!r} is too long; a duration is at most 292 years")
    return seconds


def format_duration(seconds: float) -> str:
    """The two largest units: 1h30m."""
    if 0 < seconds < 1:
        return f"{round(seconds * 1000)}ms"
    parts, rest = [], round(seconds)
    for unit in "dhms":
        count, rest = divmod(rest, int(_UNITS[unit]))
        if count:
            parts.append(f"{count}{unit}")
    return "".join(parts[:2]) or "0s"
