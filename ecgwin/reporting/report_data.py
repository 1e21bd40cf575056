"""A report's data, captured once so that the signed report equals the preview."""

import re
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cached_property
from typing import Self

import numpy as np

from ecgwin.analysis.delineation.fiducial_points import select_dominant_beats
from ecgwin.analysis.holter import HolterSummary, compute_holter_summary
from ecgwin.analysis.hrv import HrvMetrics, Tachogram
from ecgwin.analysis.summary import findings
from ecgwin.core.array_types import FloatArray
from ecgwin.core.formatting import format_time_offset
from ecgwin.core.progress import Progress, ignore_progress
from ecgwin.core.recording import Lead, Recording
from ecgwin.core.results import Alarm, Reading
from ecgwin.dsp.display_filters import MAINS_HZ, DisplayFilters
from ecgwin.formats.anonymization import anonymize_lead_names, anonymize_recording
from ecgwin.formats.probing import sample_windows
from ecgwin.reporting.episodes import EpisodeSummary, summarize_episodes
from ecgwin.reporting.symptoms import SymptomMatch, match_symptoms
from ecgwin.review.corrections import get_adjusted_fiducials, get_pinned_strips
from ecgwin.review.interval_trend import IntervalTrend
from ecgwin.review.session import ReviewSession
from ecgwin.review.stored_analysis import get_analyzed_leads
from ecgwin.storage.patients import Patient
from ecgwin.storage.recording_info import StudyStatus
from ecgwin.storage.reports import ReportDraft, SignedReport, StudyState
from ecgwin.storage.store import Store
from ecgwin.storage.studies import Study

MAX_STRIP_REPORT_S = 31.0
"""A recording up to this length is printed whole."""
MIN_HOLTER_S = 600
DEFAULT_FILTERS = DisplayFilters(low_pass=False, wander=True)

_DAY_S = 86_400
_HUM_FRACTION = 0.15
_ALLOWED_MODEL_NAME = re.compile(r"(reader|classic)( [0-9a-f]{8}|-v\d+)?")
"""The names that ECGWin generates. Any other model is named after a user's file."""


@dataclass(frozen=True)
class Signature:
    signer: str
    signed_at: datetime


@dataclass(frozen=True)
class PageSetup:
    letter: bool = False
    """US Letter paper instead of A4."""
    clinic: str = ""
    """The letterhead: the clinic's name, and on further lines its address."""


DEFAULT_PAGE_SETUP = PageSetup()


@dataclass(frozen=True)
class ReportOptions:
    """What the clinician writes and selects."""

    draft: ReportDraft = field(default_factory=ReportDraft)
    page_setup: PageSetup = DEFAULT_PAGE_SETUP
    filters: DisplayFilters = DEFAULT_FILTERS
    signature: Signature | None = None


@dataclass(frozen=True)
class SigningHistory:
    state: StudyState
    latest: SignedReport | None
    is_outdated: bool

    @classmethod
    def load(cls, store: Store, recording_id: int) -> Self:
        state, signed = store.reports.get_state(recording_id), store.reports.list_signed(recording_id)
        return cls(
            state, next(iter(signed), None), store.recordings.get_info(recording_id).status == StudyStatus.CHANGED
        )


@dataclass(frozen=True, eq=False)
class ReportData:
    patient: Patient | None
    """None in an anonymous report, as is `history`."""
    history: SigningHistory | None
    study: Study
    recording: Recording
    analysis: Reading
    holter: HolterSummary
    hrv: HrvMetrics | None
    hrv_withheld_reason: str
    interval_trend: IntervalTrend | None
    measured_beats_s: FloatArray
    """The times of the beats whose median gave the intervals, the axis and the ST levels."""
    has_adjusted_intervals: bool
    bedside_alarms: tuple[Alarm, ...]
    """The alarms that sounded while the recording was made."""
    labeled_beats: int
    pinned_s: tuple[float, ...]
    filters: DisplayFilters
    is_simulated: bool

    @classmethod
    def from_session(cls, session: ReviewSession, progress: Progress = ignore_progress) -> Self:
        """Summarize the corrected result of an analyzed `session`."""
        store, recording_id = session.store, session.recording_id
        # The state is read first: a change during the rest then prevents signing, and cannot pass unnoticed.
        history = SigningHistory.load(store, recording_id)
        corrected, recording = session.get_corrected(), store.recordings.open_recording(recording_id)
        edit_id = corrected.edits[-1].id if corrected.edits else 0
        measured_beats_s = select_dominant_beats(corrected.original)[0]
        analysis = corrected.reading
        tachogram = Tachogram.from_reading(analysis)
        trend = session.measure_interval_trend(progress) if analysis.duration_s >= MIN_HOLTER_S else None
        return cls(
            patient=store.patients.get_patient(history.state.patient_id),
            history=replace(history, state=history.state._replace(edit_id=edit_id)),
            study=store.studies.get_study(recording_id),
            recording=recording,
            analysis=analysis,
            holter=corrected.compute_holter(recording.started_at),
            hrv=tachogram.compute_metrics(),
            hrv_withheld_reason=tachogram.withheld_reason,
            interval_trend=trend,
            measured_beats_s=measured_beats_s,
            has_adjusted_intervals=get_adjusted_fiducials(corrected.edits) is not None,
            bedside_alarms=tuple(entry.alarm for entry in store.alarms.list_alarms(recording_id=recording_id)),
            labeled_beats=int(corrected.labeled.sum()),
            pinned_s=tuple(get_pinned_strips(corrected.edits)),
            filters=_select_filters(session.lead),
            is_simulated=store.recordings.get_info(recording_id).simulated,
        )

    @property
    def is_strip(self) -> bool:
        return self.analysis.duration_s <= MAX_STRIP_REPORT_S

    @cached_property
    def leads(self) -> list[Lead]:
        return get_analyzed_leads(self.recording, self.analysis)

    @cached_property
    def findings(self) -> list[str]:
        return findings(self.analysis)

    @cached_property
    def episodes(self) -> list[EpisodeSummary]:
        return summarize_episodes(self.analysis, self.holter)

    @cached_property
    def symptoms(self) -> list[SymptomMatch]:
        return match_symptoms(self.study.symptoms, self.analysis)

    def format_time(self, time_s: float, seconds: bool = True) -> str:
        """Format a clock time, with its date if the recording is longer than a day."""
        started_at = self.recording.started_at
        if started_at is None:
            return format_time_offset(time_s + 1e-3)
        moment = started_at + timedelta(seconds=time_s + 1e-3)
        has_date = self.analysis.duration_s > _DAY_S or not -60 < time_s <= self.analysis.duration_s
        return f"{moment.day} {moment:%b} " * has_date + f"{moment:%H:%M{':%S' * seconds}}"

    def to_anonymous(self) -> Self:
        """List every field instead of calling `replace`, so that a new field is never copied unreviewed."""
        names, original, trend = anonymize_lead_names(self.recording.leads), self.analysis, self.interval_trend
        analysis = replace(
            original,
            lead=names[original.lead],
            leads=tuple(names[name] for name in original.leads),
            st_mv={names[name]: level for name, level in original.st_mv.items()},
            model=original.model if _ALLOWED_MODEL_NAME.fullmatch(original.model) else "user-trained",
        )
        custom_s = self.holter.custom_ranges_s.values()
        custom_ranges_s = {f"User-defined rhythm {number}": rows for number, rows in enumerate(custom_s, 1)}
        return type(self)(
            patient=None,
            history=None,
            study=Study(symptoms=tuple(replace(symptom, text="Symptom") for symptom in self.study.symptoms)),
            recording=anonymize_recording(self.recording),
            analysis=analysis,
            holter=compute_holter_summary(analysis, None, self.holter.pause_s, custom_ranges_s),
            hrv=self.hrv,
            hrv_withheld_reason=self.hrv_withheld_reason,
            interval_trend=trend and replace(trend, st_mv={names[name]: row for name, row in trend.st_mv.items()}),
            measured_beats_s=self.measured_beats_s,
            has_adjusted_intervals=self.has_adjusted_intervals,
            bedside_alarms=self.bedside_alarms,
            labeled_beats=self.labeled_beats,
            pinned_s=self.pinned_s,
            filters=self.filters,
            is_simulated=self.is_simulated,
        )


def _select_filters(lead: Lead) -> DisplayFilters:
    """Select no low-pass, which attenuates the QRS, and a notch only if mains noise hides the trace."""
    votes = np.zeros(len(MAINS_HZ))
    for window in sample_windows(lead.samples, lead.rate_hz):
        power = np.abs(np.fft.rfft(window - window.mean())) ** 2
        frequency_hz = np.fft.rfftfreq(len(window), 1 / lead.rate_hz)
        hum = np.array([power[np.abs(frequency_hz - mains_hz) < 1.1].sum() for mains_hz in MAINS_HZ])
        votes += hum > _HUM_FRACTION * power[frequency_hz > 2].sum()
    return replace(DEFAULT_FILTERS, mains_hz=MAINS_HZ[votes.argmax()] if votes.max() > 1 else None)
