"""Beat, rhythm, class and alarm labels. The codes are stored, so they never change."""

from enum import IntEnum, StrEnum
from typing import Self

from ecgwin.core.errors import EcgError


class CodedLabel(IntEnum):
    """A label stored as a small integer in arrays and as a string in files."""

    @property
    def label(self) -> str:
        return self.name.lower()

    @classmethod
    def from_label(cls, label: str) -> Self:
        try:
            return cls[label.strip().upper()]
        except KeyError:
            valid_labels = ", ".join(member.label for member in cls)
            raise EcgError(f"{label!r} is not a {cls.__name__.lower()}; use one of {valid_labels}") from None


class Beat(CodedLabel):
    NORMAL = 0
    LBBB = 1
    RBBB = 2
    APC = 3
    PVC = 4
    FUSION = 5
    ESCAPE = 6
    PACED = 7
    UNKNOWN = 8


class Rhythm(CodedLabel):
    SINUS = 0
    SINUS_BRADY = 1
    SINUS_TACHY = 2
    SINUS_ARRHYTHMIA = 3
    AFIB = 4
    AFLUTTER = 5
    SVT = 6
    VT = 7
    VF = 8
    PACED = 9
    ASYSTOLE = 10
    NOISE = 11
    UNKNOWN = 12
    """No signal."""
    WENCKEBACH = 13
    AV_BLOCK_2 = 14
    """Mobitz II, 2:1 or high-grade block."""
    AV_BLOCK_3 = 15
    JUNCTIONAL = 16
    IVR = 17
    ECTOPIC_ATRIAL = 18
    BIGEMINY = 19
    TRIGEMINY = 20
    UNDETERMINED = 21
    """Beats without evidence for any rhythm."""


class AtrialRhythm(CodedLabel):
    SINUS = 0
    AFIB = 1
    AFLUTTER = 2
    SVT = 3
    JUNCTIONAL = 4
    ECTOPIC = 5
    UNDETERMINED = 6


class AvConduction(CodedLabel):
    NORMAL = 0
    WENCKEBACH = 1
    MOBITZ_2 = 2
    COMPLETE_BLOCK = 3


class IntervalFinding(StrEnum):
    """Findings of the median beat. Every other finding is a rhythm or a beat type."""

    AV_BLOCK_1 = "av_block_1"
    LONG_QT = "long_qt"
    WPW = "wpw"


CONDUCTED_BEATS = (Beat.NORMAL, Beat.LBBB, Beat.RBBB)
SINUS_RHYTHMS = (Rhythm.SINUS, Rhythm.SINUS_BRADY, Rhythm.SINUS_TACHY, Rhythm.SINUS_ARRHYTHMIA)
AV_BLOCK_RHYTHMS = {
    AvConduction.COMPLETE_BLOCK: Rhythm.AV_BLOCK_3,
    AvConduction.MOBITZ_2: Rhythm.AV_BLOCK_2,
    AvConduction.WENCKEBACH: Rhythm.WENCKEBACH,
}
PAPER_CLASSES = (
    "sinus", "sinus_brady", "vt", "sinus_arrhythmia", "apc", "paced", "rbbb", "lbbb", "afib", "aflutter",
)  # fmt: skip


def get_class_label(beat: Beat, rhythm: Rhythm) -> str:
    """Return the single class label for a beat type and its rhythm."""
    if beat == Beat.PACED:
        return beat.label
    if rhythm in (Rhythm.VT, Rhythm.IVR, Rhythm.AFIB, Rhythm.AFLUTTER) or beat == Beat.NORMAL:
        return rhythm.label
    if beat == Beat.ESCAPE and rhythm in (Rhythm.AV_BLOCK_3, Rhythm.JUNCTIONAL):
        return rhythm.label
    return beat.label


class Priority(StrEnum):
    HIGH = "high"
    MEDIUM = "medium"
    TECHNICAL = "technical"


class AlarmKind(StrEnum):
    ASYSTOLE = "asystole"
    VF = "vf"
    VT = "vt"
    COMPLETE_BLOCK = "complete_block"
    EXTREME_BRADY = "extreme_brady"
    EXTREME_TACHY = "extreme_tachy"
    AV_BLOCK = "av_block"
    IVR = "ivr"
    BRADY = "brady"
    TACHY = "tachy"
    PAUSE = "pause"
    AFIB = "afib"
    SVT = "svt"
    PVC_RUN = "pvc_run"
    BIGEMINY = "bigeminy"
    TRIGEMINY = "trigeminy"
    PVC_RATE = "pvc_rate"
    LEAD_OFF = "lead_off"
    NOISE = "noise"
    NO_DATA = "no_data"
    STORAGE = "storage"

    @property
    def priority(self) -> Priority:
        """The alarm's initial priority."""
        if self in ("asystole", "vf", "vt", "complete_block", "extreme_brady", "extreme_tachy"):
            return Priority.HIGH
        if self in ("lead_off", "noise", "no_data", "storage"):
            return Priority.TECHNICAL
        return Priority.MEDIUM
