"""Two recordings of a patient, side by side."""

from dataclasses import dataclass

import numpy as np
from PySide6.QtWidgets import QWidget

from ecgwin.analysis.delineation.fiducial_points import MedianBeat, compute_median_beat, select_dominant_beats
from ecgwin.analysis.holter import compute_holter_summary
from ecgwin.analysis.hrv import compute_hrv
from ecgwin.analysis.rate_trend import RateTrend
from ecgwin.core.progress import Progress, make_partial_progress
from ecgwin.core.recording import Lead
from ecgwin.services.analysis import open_analyzed_session
from ecgwin.storage.recording_info import RecordingInfo
from ecgwin.storage.store import Store
from ecgwin.ui.context import AppContext
from ecgwin.ui.widgets import record_text
from ecgwin.ui.widgets.basics import GAP, create_column, create_label, create_row, create_table
from ecgwin.ui.widgets.dialogs import FormDialog
from ecgwin.ui.widgets.plot import Plot, SeriesStyle
from ecgwin.ui.workspaces.patients.list_widgets import fill_table
from ecgwin.ui.workspaces.patients.preview_strip import PreviewStrip

_COLUMN_NAMES = ("Earlier", "Later")
_HOURS_FROM_S = 7200


@dataclass(frozen=True, eq=False)
class RecordingSummary:
    info: RecordingInfo
    lead: Lead
    measurements: dict[str, tuple[float | None, int]]
    """Each measurement's value, and the number of decimals to show."""
    trend: RateTrend
    median: MedianBeat | None
    dominant_beat_time_s: float


def compare_recordings(context: AppContext, parent: QWidget, earlier: RecordingInfo, later: RecordingInfo) -> None:
    def summarize_recordings(progress: Progress) -> list[RecordingSummary]:
        pair = enumerate((earlier, later))
        return [
            _summarize_recording(context.store, info.id, make_partial_progress(progress, index, 2))
            for index, info in pair
        ]

    def show_comparison(summaries: list[RecordingSummary]) -> None:
        context.records_changed.emit()
        CompareDialog(context, parent, summaries).show_modeless()

    context.tasks.start("Comparing two recordings", summarize_recordings, show_comparison)


class CompareDialog(FormDialog):
    def __init__(self, context: AppContext, parent: QWidget, summaries: list[RecordingSummary]) -> None:
        measurements = create_table("Figures of the two recordings", ("", *_COLUMN_NAMES, "Change"))
        fill_table(measurements, (_format_comparison_row(name, summaries) for name in summaries[0].measurements))
        measurements.setFixedWidth(440)
        strips = [PreviewStrip(context, 150) for _ in summaries]
        for strip, summary, name in zip(strips, summaries, _COLUMN_NAMES, strict=True):
            strip.show_lead(
                summary.lead, f"{name}: {record_text.format_headline(summary.info)}", summary.dominant_beat_time_s
            )
        findings = [
            create_label(record_text.format_findings(summary.info), "muted", wrap=True) for summary in summaries
        ]
        plots = create_row(_create_median_plot(summaries), _create_trend_plot(summaries), spacing=GAP)
        signals = create_column(plots, strips[0], findings[0], strips[1], findings[1], spacing=4)
        signals.setStretch(0, 1)
        title = f"Two recordings of {summaries[0].info.patient}"
        super().__init__(parent, title, create_row(measurements, signals, spacing=GAP))
        self.table = measurements
        self.resize(1240, 680)


def _summarize_recording(store: Store, recording_id: int, progress: Progress) -> RecordingSummary:
    session = open_analyzed_session(store, recording_id, progress)
    analysis = session.reading
    holter, variability, intervals = (compute_holter_summary(analysis), compute_hrv(analysis), analysis.intervals_ms)
    readable, has_beats = holter.readable_s > 0, holter.beat_count > 0
    measurements = {
        "Readable, %": (100 * holter.readable_fraction, 0),
        "Mean rate, /min": (holter.mean_bpm, 0),
        "Lowest rate, /min": (holter.slowest.rate_bpm if holter.slowest else None, 0),
        "Highest rate, /min": (holter.fastest.rate_bpm if holter.fastest else None, 0),
        "Ventricular beats, %": (100 * holter.ventricular.burden if has_beats else None, 1),
        "Ventricular runs": (len(holter.ventricular.runs) if has_beats else None, 0),
        "Supraventricular beats, %": (100 * holter.supraventricular.burden if has_beats else None, 1),
        "Supraventricular runs": (len(holter.supraventricular.runs) if has_beats else None, 0),
        "AF burden, %": (100 * holter.af_burden if readable else None, 1),
        "Pauses": (len(holter.pauses) if has_beats else None, 0),
        "Longest RR, s": (holter.longest_interval.duration_s if holter.longest_interval else None, 2),
        "PR, ms": (intervals.pr, 0),
        "QRS, ms": (intervals.qrs, 0),
        "QT, ms": (intervals.qt, 0),
        "QTc, ms": (intervals.qtc, 0),
        "SDNN, ms": (variability.sdnn_ms if variability else None, 0),
        "RMSSD, ms": (variability.rmssd_ms if variability else None, 0),
    }
    times_s, _ = select_dominant_beats(analysis)
    median = compute_median_beat(session.lead, times_s)
    info = store.recordings.get_info(recording_id)
    return RecordingSummary(info, session.lead, measurements, holter.trend, median, times_s[0] if len(times_s) else 0)


def _format_comparison_row(name: str, summaries: list[RecordingSummary]) -> list[str]:
    (before, decimals), (after, _) = (summary.measurements[name] for summary in summaries)
    values = ["–" if value is None else f"{value:,.{decimals}f}" for value in (before, after)]
    change = 0 if before is None or after is None else round(after, decimals) - round(before, decimals)
    return [name, *values, f"{change:+,.{decimals}f}" if change else ""]


def _create_median_plot(summaries: list[RecordingSummary]) -> Plot:
    in_mv = all(summary.lead.calibrated for summary in summaries)
    plot, styles = _create_plot("Median beat", "ms from the QRS peak", "mV" if in_mv else "each scaled to its height")
    for summary, style in zip(summaries, styles, strict=True):
        if median := summary.median:
            samples = median.samples - np.median(median.samples)
            time_ms = 1000 * (np.arange(len(samples)) / median.rate_hz - median.peak_s)
            plot.add_curve(time_ms, samples / (1 if in_mv else np.ptp(samples) or 1), style)
    if len({summary.lead.name.casefold() for summary in summaries}) > 1:
        plot.title += f", in different leads: {summaries[0].lead.name} and {summaries[1].lead.name}"
    return plot


def _create_trend_plot(summaries: list[RecordingSummary]) -> Plot:
    is_long = max(summary.lead.duration_s for summary in summaries) > _HOURS_FROM_S
    unit, unit_s = ("hours", 3600) if is_long else ("minutes", 60)
    plot, styles = _create_plot("Heart rate", f"{unit} from the start", "/min")
    for summary, style in zip(summaries, styles, strict=True):
        middles_s = (summary.trend.edges_s[1:] + summary.trend.edges_s[:-1]) / 2
        plot.add_curve(middles_s / unit_s, summary.trend.mean_bpm, style)
    return plot


def _create_plot(title: str, x_label: str, y_label: str) -> tuple[Plot, list[SeriesStyle]]:
    plot, styles = (Plot(), [SeriesStyle.from_index(_COLUMN_NAMES[0], 1), SeriesStyle.from_index(_COLUMN_NAMES[1], 0)])
    plot.reset_plot(title, x_label, y_label)
    plot.set_legend(styles)
    return plot, styles
