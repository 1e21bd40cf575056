"""A report's measurements as tables of text."""

import numpy as np

from ecgwin.analysis.holter import NIGHT_END_HOUR, NIGHT_START_HOUR, Ectopy, PeriodSummary
from ecgwin.analysis.rate_trend import BeatRun
from ecgwin.core.array_types import FloatArray
from ecgwin.core.formatting import (
    BEAT_NAMES,
    NOT_MEASURED,
    RHYTHM_NAMES,
    format_duration,
    format_measurement,
    format_percentage,
)
from ecgwin.core.labels import Rhythm
from ecgwin.reporting.document import MeasurementGroup, Table
from ecgwin.reporting.report_data import ReportData
from ecgwin.reporting.twelve_lead import RESTING_MEASUREMENTS, collect_measurements, collect_st_levels

PERIOD_COLUMN_WEIGHTS = {
    "Hour": 2.1, "Readable": 1.45, "Beats": 1, "Lowest": 1, "Mean": 0.9, "Highest": 1, "V beats": 1, "V runs": 1,
    "S beats": 1, "S runs": 1, "Pauses": 1, "AF": 1.45,
}  # fmt: skip
_MAX_LISTED_ST_LEADS = 3


def format_run(run: BeatRun) -> str:
    return f"{run.beats:,} beats, {run.rate_bpm:.0f} /min"


def format_burden(ectopy: Ectopy) -> str:
    return f"{ectopy.count:,} ({format_percentage(ectopy.burden)})" if ectopy.count else "0"


def summarize_heart_rate(report_data: ReportData) -> MeasurementGroup:
    holter = report_data.holter
    if report_data.is_strip:
        # A strip has too few beats for a running mean to have a range.
        rates_bpm = (60 / np.diff(holter.rates.elapsed_s)).tolist()
        extremes = [
            (f"{name}, one beat", format_measurement(select(rates_bpm, default=None), "/min"))
            for name, select in (("Lowest", min), ("Highest", max))
        ]
    else:
        extremes = [
            (name, _append_time(f"{run.rate_bpm:.0f} /min", run, report_data) if run else NOT_MEASURED)
            for name, run in (("Lowest", holter.slowest), ("Highest", holter.fastest))
        ]
    rows = [("Mean", format_measurement(holter.mean_bpm, "/min")), *extremes, ("Beats", f"{holter.beat_count:,}")]
    return MeasurementGroup("Heart rate", rows)


def summarize_ectopy(report_data: ReportData, adjective: str, ectopy: Ectopy) -> MeasurementGroup:
    runs = [
        (name, _append_time(format_run(run), run, report_data) if run else NOT_MEASURED)
        for name, run in (("Longest run", ectopy.longest_run), ("Fastest run", ectopy.fastest_run))
    ]
    rows = [
        ("Beats (burden)", format_burden(ectopy)),
        ("Singles", f"{ectopy.singles:,}"),
        ("Couplets", f"{ectopy.couplets:,}"),
        ("Runs of 3 or more", f"{len(ectopy.runs):,}"),
    ]
    return MeasurementGroup(f"{adjective.title()} ectopy", rows + runs)


def summarize_ectopy_briefly(report_data: ReportData) -> MeasurementGroup:
    holter = report_data.holter
    rows = [
        ("Ventricular", format_burden(holter.ventricular)),
        ("Supraventricular", format_burden(holter.supraventricular)),
        ("Ventricular runs", str(len(holter.ventricular.runs))),
        ("Supraventricular runs", str(len(holter.supraventricular.runs))),
    ]
    return MeasurementGroup("Ectopy", rows)


def summarize_pauses(report_data: ReportData) -> MeasurementGroup:
    holter, longest = report_data.holter, report_data.holter.longest_interval
    rows = [
        (f"Pauses of {holter.pause_s:g} s or more", f"{len(holter.pauses):,}" if longest else NOT_MEASURED),
        ("Longest RR", _append_time(f"{longest.duration_s:.2f} s", longest, report_data) if longest else NOT_MEASURED),
        ("AF burden", format_percentage(holter.af_burden) if holter.readable_s else NOT_MEASURED),
        ("AF episodes", f"{holter.af_episode_count:,}" if holter.readable_s else NOT_MEASURED),
    ]
    return MeasurementGroup("Pauses and atrial fibrillation", rows)


def summarize_intervals(report_data: ReportData) -> MeasurementGroup:
    intervals, trend = report_data.analysis.intervals_ms, report_data.interval_trend
    values = {"PR": intervals.pr, "QRS": intervals.qrs, "QT": intervals.qt, "QTc (Fridericia)": intervals.qtc}
    columns = (trend.pr_ms, trend.qrs_ms, trend.qt_ms, trend.qtc_ms) if trend else [np.empty(0)] * len(values)
    rows = [(name, _format_interval(values[name], column)) for name, column in zip(values, columns, strict=True)]
    return MeasurementGroup("Intervals (range over time)" if trend else "Intervals", rows)


def summarize_st_and_axis(report_data: ReportData) -> MeasurementGroup:
    """List the leads with the largest deviations, if there are many."""
    analysis = report_data.analysis
    names = sorted(analysis.st_mv, key=lambda name: -abs(analysis.st_mv[name]))[:_MAX_LISTED_ST_LEADS]
    rows = [(f"ST, {name}", f"{level:+z.2f} mV") for name, level in analysis.st_mv.items() if name in names]
    title = "Largest ST levels, and axis" if len(names) < len(analysis.st_mv) else "ST level and axis"
    return MeasurementGroup(
        title, [*(rows or [("ST", NOT_MEASURED)]), ("QRS axis", format_measurement(analysis.axis_deg, "°"))]
    )


def summarize_hrv(report_data: ReportData) -> MeasurementGroup:
    if (hrv := report_data.hrv) is None:
        return MeasurementGroup("Heart rate variability", [("Withheld; see the conclusion", "")])
    rows = [
        ("Normal intervals", f"{hrv.nn_count:,}"),
        ("SDNN", format_measurement(hrv.sdnn_ms, "ms")),
        ("RMSSD", format_measurement(hrv.rmssd_ms, "ms")),
        ("pNN50", f"{hrv.pnn50_percent:.1f}%"),
    ]
    if hrv.sdann_ms is not None:
        rows.append(("SDANN", format_measurement(hrv.sdann_ms, "ms")))
    if hrv.lf_hf is not None:
        rows.append(("LF / HF", f"{hrv.lf_ms2:,.0f} / {hrv.hf_ms2:,.0f} ms² = {hrv.lf_hf:.2f}"))
        rows.append(("LF, HF", f"{hrv.lf_nu:.0f}, {hrv.hf_nu:.0f} n.u."))
    return MeasurementGroup("Heart rate variability", rows)


def summarize_rhythms(report_data: ReportData) -> MeasurementGroup:
    """List the time that the table of arrhythmias does not."""
    holter, listed = report_data.holter, {episode.rhythm for episode in report_data.episodes}
    rows = []
    for rhythm, seconds in sorted(holter.rhythm_s.items(), key=lambda pair: -pair[1]):
        if seconds and rhythm in (Rhythm.NOISE, Rhythm.UNKNOWN):
            rows.append(("Noise" if rhythm == Rhythm.NOISE else "No signal", format_duration(seconds)))
        elif seconds and rhythm not in listed:
            burden = format_percentage(seconds / max(holter.readable_s, seconds))
            rows.append((RHYTHM_NAMES[rhythm], f"{format_duration(seconds)} ({burden})"))
    return MeasurementGroup("Other rhythms" if listed else "Rhythms", rows or [("None", "")])


def summarize_beats(report_data: ReportData) -> MeasurementGroup:
    holter = report_data.holter
    rows = [
        (BEAT_NAMES[beat], f"{count:,} ({format_percentage(count / holter.beat_count)})")
        for beat, count in sorted(holter.counts.items(), key=lambda pair: -pair[1])
        if count
    ]
    return MeasurementGroup("Beats", rows or [("None found", "")])


def build_episode_table(report_data: ReportData) -> Table:
    rows = [
        (
            episode.name,
            f"{episode.count:,}",
            format_duration(episode.total_s),
            format_percentage(episode.burden),
            episode.length_text,
            format_measurement(episode.rate_bpm, "/min"),
            report_data.format_time(episode.start_s),
        )
        for episode in report_data.episodes
    ]
    headings = ("Rhythm", "Episodes", "Total", "Burden", "Longest", "Its rate", "Its onset")
    return Table(headings, rows, (2.8, 1, 1.3, 1, 1.3, 1, 1.5))


def build_symptom_table(report_data: ReportData) -> Table:
    rows = [
        (report_data.format_time(match.symptom.time_s, seconds=False), match.symptom.text, match.description)
        for match in report_data.symptoms
    ]
    return Table(("Time", "Symptom", "Rhythm at that time"), rows, (1, 2.6, 4.4), text_column_count=3)


def build_period_table(report_data: ReportData) -> Table:
    holter = report_data.holter
    periods: list[tuple[str, PeriodSummary]] = [
        (report_data.format_time(hour.start_s, seconds=False), hour) for hour in holter.hours
    ]
    if holter.day and holter.night:
        periods[:0] = [
            (f"Day, {NIGHT_END_HOUR}–{NIGHT_START_HOUR} h", holter.day),
            (f"Night, {NIGHT_START_HOUR}–{NIGHT_END_HOUR} h", holter.night),
        ]
    rows = [[name, *format_period(period)] for name, period in periods]
    return Table(list(PERIOD_COLUMN_WEIGHTS), rows, list(PERIOD_COLUMN_WEIGHTS.values()))


def build_resting_table(report_data: ReportData) -> Table:
    measured = collect_measurements(report_data.analysis, report_data.holter.mean_bpm)
    sources = {
        "ECGWin (QTc by Fridericia)": measured,
        "Recording device (its own QTc)": report_data.recording.device_measurements,
    }
    rows = [
        [name, *(format_measurement(values.get(key), unit) for key, (_, unit) in RESTING_MEASUREMENTS.items())]
        for name, values in sources.items()
        if values
    ]
    return Table(
        ["Measured by", *(title for title, _ in RESTING_MEASUREMENTS.values())],
        rows,
        (2, *[1] * len(RESTING_MEASUREMENTS)),
    )


def build_st_table(report_data: ReportData) -> Table:
    levels_mv = collect_st_levels(report_data.analysis)
    row = [
        "ST at J + 60 ms (mV)",
        *(NOT_MEASURED if level is None else f"{level:+z.2f}" for level in levels_mv.values()),
    ]
    return Table(["Lead", *levels_mv], [row], (3, *[1] * len(levels_mv)))


def format_period(period: PeriodSummary) -> list[str]:
    """Return the cells after the first of `PERIOD_COLUMN_WEIGHTS`."""
    if not period.readable_s:  # Zeros would wrongly report an absence of events.
        return ["0 s", *[NOT_MEASURED] * (len(PERIOD_COLUMN_WEIGHTS) - 2)]
    counts = (period.ventricular, period.ventricular_runs, period.supraventricular, period.supraventricular_runs)
    return [
        _format_minutes(period.readable_s),
        f"{period.beats:,}",
        *map(format_measurement, (period.min_bpm, period.mean_bpm, period.max_bpm)),
        *(f"{count:,}" for count in (*counts, period.pauses)),
        _format_minutes(period.af_s) if period.af_s else "0",
    ]


def _format_minutes(seconds: float) -> str:
    """Format a duration, from ten minutes on without its seconds, which a column has no room for."""
    return format_duration(seconds if seconds < 600 else 60 * round(seconds / 60))


def _format_interval(value_ms: float | None, trend_ms: FloatArray) -> str:
    """Format the median beat's interval, with the range of it and its trend."""
    if value_ms is None or not np.isfinite(trend_ms).any():
        return format_measurement(value_ms, "ms")
    return f"{value_ms:.0f} ms ({np.nanmin([value_ms, *trend_ms]):.0f}–{np.nanmax([value_ms, *trend_ms]):.0f})"


def _append_time(text: str, run: BeatRun, report_data: ReportData) -> str:
    return text if report_data.is_strip else f"{text}, {report_data.format_time(run.start_s)}"
