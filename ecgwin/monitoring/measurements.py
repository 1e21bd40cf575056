"""PR, QRS, QTc and ST level of a short range of signal, and their display text."""

from dataclasses import replace

import numpy as np

from ecgwin.core.recording import Lead
from ecgwin.core.results import Beats, Intervals, Reading

MIN_MEASURED_BEATS = 5
_MARGIN_S = 1.0


def cut_measured_range(lead: Lead, beats: Beats) -> tuple[Lead, Beats]:
    """Return a copy of the signal around `beats`, and the beats with times relative to it."""
    first_s, last_s = beats.time_s[[0, -1]] if len(beats) else (0, 0)
    start_s = np.floor(first_s - _MARGIN_S)
    samples = lead.between(start_s, last_s + _MARGIN_S)
    return replace(lead, samples=samples), replace(beats, time_s=beats.time_s - start_s)


def measure_median_beat(lead: Lead, beats: Beats) -> tuple[Intervals, float | None]:
    """Return the intervals and the ST level in mV of the dominant beats, for a range from `cut_measured_range`."""
    # Imported lazily, so that window startup does not wait for the networks.
    from ecgwin.analysis.delineation.measurements import measure_recording

    if len(beats) < MIN_MEASURED_BEATS:
        return Intervals(), None
    result = measure_recording([lead], Reading(lead.name, lead.rate_hz, lead.duration_s, "", beats, ()))
    return result.intervals_ms, next(iter(result.st_mv.values()), None)


def format_measurements(intervals: Intervals, st_mv: float | None) -> dict[str, str | None]:
    """Return the text of each measurement without its unit, or None if it is unknown."""
    values_ms = {"PR": intervals.pr, "QRS": intervals.qrs, "QTc": intervals.qtc}
    texts = {name: None if value is None else f"{value:.0f}" for name, value in values_ms.items()}
    return texts | {"ST": None if st_mv is None else format_st_level(st_mv)}


def format_st_level(level_mv: float) -> str:
    return f"{level_mv:+z.2f}".replace("+0.00", "0.00").replace("-", "−")
