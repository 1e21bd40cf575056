"""Analyzes stored recordings with the active model."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

from ecgwin.analysis.alarms.limits import AlarmLimits
from ecgwin.core.progress import Progress, ignore_progress, make_partial_progress
from ecgwin.core.recording import Recording
from ecgwin.core.results import Reading
from ecgwin.review.session import ReviewSession
from ecgwin.review.stored_analysis import MIN_CACHED_BEATS
from ecgwin.services.model_registry import ModelRegistry
from ecgwin.storage.store import Store

if TYPE_CHECKING:
    from ecgwin.analysis.classification.classifier_head import ClassifierHead

ANALYSIS_FRACTION = 0.85
"""Of the time to analyze a long recording and to store the result with its waveforms."""


@dataclass(frozen=True)
class AnalysisRequest:
    """The settings of one analysis. It can be sent to another process."""

    lead_name: str | None
    """The only lead to analyze, or None for all."""
    limits: AlarmLimits
    head: ClassifierHead | None

    @classmethod
    def from_session(cls, session: ReviewSession, lead_name: str | None = None) -> Self:
        store = session.store
        limits = store.patients.get_limits(store.recordings.get_info(session.recording_id).patient_id)
        return cls(lead_name, limits, ModelRegistry(store.directory).load_head())

    def run(self, recording: Recording, progress: Progress) -> Reading:
        # Deferred, so that commands which only read stored results do not load the networks.
        from ecgwin.analysis.offline import analyze_recording

        if self.lead_name:
            recording = replace(recording, leads=(recording.lead(self.lead_name),))
        return analyze_recording(recording, limits=self.limits, head=self.head, progress=progress)


def analyze_session(session: ReviewSession, lead_name: str | None = None, progress: Progress = ignore_progress) -> None:
    """Analyze `lead_name` alone, or by default all leads, and store the result. Edits are retained."""
    request = AnalysisRequest.from_session(session, lead_name)
    result = request.run(session.recording, make_partial_progress(progress, 0, 1, ANALYSIS_FRACTION))
    store_analysis(session, result, progress)


def store_analysis(session: ReviewSession, result: Reading, progress: Progress) -> None:
    """Store `result`, and a long one's waveforms for the templates. `progress` continues from `ANALYSIS_FRACTION`."""
    session.save_result(result)
    if len(result.beats) >= MIN_CACHED_BEATS:
        session.load_waveforms(result, make_partial_progress(progress, ANALYSIS_FRACTION, 1, 1 - ANALYSIS_FRACTION))


def ensure_analyzed(session: ReviewSession, progress: Progress = ignore_progress) -> ReviewSession:
    """Return `session`, first analyzing its recording unless a stored result covers all of it."""
    if not session.is_analyzed:
        analyze_session(session, progress=progress)
    return session


def open_analyzed_session(store: Store, recording_id: int, progress: Progress = ignore_progress) -> ReviewSession:
    """Return the recording's shared session, analyzed if necessary."""
    return ensure_analyzed(ReviewSession.get_shared(store, recording_id), progress)
