"""The trends that a Holter report draws: rate and rhythm, intervals, and ST level."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from ecgwin.core.array_types import FloatArray
from ecgwin.core.formatting import RHYTHM_NAMES
from ecgwin.core.labels import Rhythm
from ecgwin.reporting.document import Band, Element, Heading, Series, TrendChart
from ecgwin.reporting.episodes import ARRHYTHMIAS
from ecgwin.reporting.report_data import ReportData

_TICK_STEPS_S = (5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 10_800, 14_400, 43_200, 86_400, 172_800, 604_800, 1e9)
_MAX_TIME_TICKS, _MAX_VALUE_TICKS = 7, 6
_MAX_BPM = 350
_MAX_LEADS_PER_CHART = 6
_ST_RANGE_MV = (-0.1, 0.1)


def build_rate_chart(report_data: ReportData) -> list[Element]:
    """Return the mean rate and its range, above a band for each arrhythmia and for unreadable signal."""
    holter, rates = report_data.holter, report_data.holter.trend
    bounds = np.fmin(rates.min_bpm, rates.mean_bpm), np.fmax(rates.max_bpm, rates.mean_bpm)
    bands = [
        *(Band(RHYTHM_NAMES[key], key, holter.episode_ranges_s[key]) for key in (*ARRHYTHMIAS, Rhythm.PACED)),
        *(Band(name, Rhythm.UNDETERMINED, ranges_s) for name, ranges_s in holter.custom_ranges_s.items()),
        Band("Unreadable", Rhythm.NOISE, holter.unreadable),
    ]
    chart = TrendChart(
        [Series("", rates.edges_s, rates.mean_bpm, bounds)],
        _compute_value_ticks([np.minimum(bounds[1], _MAX_BPM)], (0, 100), 25),
        _compute_time_ticks(report_data),
        holter.duration_s,
        height_mm=30,
        bands=[band for band in bands if len(band.ranges_s)],
    )
    return [Heading("Trend of the heart rate (/min): mean and range"), chart]


def build_interval_charts(report_data: ReportData) -> Iterator[Element]:
    if (trend := report_data.interval_trend) is None:
        return
    duration_s, st_columns = report_data.analysis.duration_s, list(trend.st_mv.items())
    edges_s = np.minimum(np.arange(len(trend.time_s) + 1) * trend.bin_s, duration_s)
    charts = [
        ("QT and QTc (ms)", [("QTc", trend.qtc_ms), ("QT", trend.qt_ms)], (400, 450), 25.0),
        ("PR and QRS (ms)", [("PR", trend.pr_ms), ("QRS", trend.qrs_ms)], (100, 150), 25.0),
        *(
            ("ST level (mV)", st_columns[first : first + _MAX_LEADS_PER_CHART], _ST_RANGE_MV, 0.05)
            for first in range(0, len(st_columns), _MAX_LEADS_PER_CHART)
        ),
    ]
    for title, columns, min_range, step in charts:
        if series := [Series(name, edges_s, values) for name, values in columns if np.isfinite(values).any()]:
            ticks = _compute_value_ticks([item.values for item in series], min_range, step)
            yield Heading(f"Trend of {title}")
            yield TrendChart(series, ticks, _compute_time_ticks(report_data), duration_s, height_mm=20)


def _compute_value_ticks(columns: Sequence[FloatArray], min_range: tuple[float, float], step: float) -> list[float]:
    values = np.concatenate([min_range, *columns])
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    while math.ceil(high / step) - math.floor(low / step) > _MAX_VALUE_TICKS:
        step *= 2
    return [index * step for index in range(math.floor(low / step), math.ceil(high / step) + 1)]


def _compute_time_ticks(report_data: ReportData) -> list[tuple[float, str]]:
    """Return ticks at round clock times, or at round elapsed times if the start time is unknown."""
    duration_s, start = report_data.analysis.duration_s, report_data.recording.started_at
    step_s = next(step for step in _TICK_STEPS_S if duration_s / step <= _MAX_TIME_TICKS)
    since_midnight_s = start.hour * 3600 + start.minute * 60 + start.second if start else 0
    times_s = np.arange(-since_midnight_s % min(step_s, 86_400), duration_s, step_s).tolist()
    return [(time_s, report_data.format_time(time_s, seconds=step_s < 60)) for time_s in times_s]
