"""A stored recording's metadata."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from ecgwin.core.labels import AlarmKind


class RecordingState(StrEnum):
    RECORDING = "recording"
    COMPLETE = "complete"
    INTERRUPTED = "interrupted"


class StudyStatus(StrEnum):
    NEW = "new"
    IN_REVIEW = "in_review"
    TO_SIGN = "to_sign"
    SIGNED = "signed"
    AMENDED = "amended"
    CHANGED = "changed"
    """Signed, but the latest signed report no longer matches the study."""


@dataclass(frozen=True)
class RecordingInfo:
    id: int
    patient_id: int
    patient: str
    record_number: str
    started_at: datetime | None
    stored_at: datetime
    duration_s: float
    source: str
    simulated: bool
    leads: tuple[str, ...]
    rate_hz: float
    state: RecordingState
    status: StudyStatus
    warnings: tuple[str, ...]
    findings: tuple[str, ...] | None
    """None until the recording has been analyzed."""
    beat_count: int | None
    mean_hr_bpm: float | None
    live_alarms: tuple[AlarmKind, ...] = ()
    """While it is being recorded, the kinds of its alarms that are not marked false, most severe first."""

    @property
    def signed(self) -> bool:
        """Whether a signed report exists, current or not."""
        return self.status in (StudyStatus.SIGNED, StudyStatus.AMENDED, StudyStatus.CHANGED)
