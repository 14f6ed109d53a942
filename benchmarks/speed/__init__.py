"""Timings, as ratios from interleaved runs. Run them on a quiet machine."""
