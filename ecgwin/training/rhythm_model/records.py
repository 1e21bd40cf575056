"""A training record as the preparation step stores it: signals, reference labels and model labels."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from ecgwin.core.array_types import FloatArray, IntArray


class Annotations(NamedTuple):
    """WFDB annotations. Beats are moved to the center of their QRS complex."""

    time_s: FloatArray
    symbols: list[str]
    notes: list[str]


class ModelLabels(NamedTuple):
    """The beats that the installed model found."""

    time_s: FloatArray
    origin: IntArray
    """`Origin` codes."""
    confidence: FloatArray
    unreadable_s: FloatArray
    """Start and end of noise, VF and gaps, shape (n, 2)."""


class Segment(NamedTuple):
    """About a minute of a record, with its median beat's model-labelled limits relative to the QRS center."""

    start_s: float
    end_s: float
    p_start_s: float
    p_end_s: float
    qrs_start_s: float
    qrs_end_s: float
    t_end_s: float


class LabelKind(Enum):
    BEATS_AND_RHYTHMS = auto()
    BEATS = auto()
    UNTYPED_BEATS = auto()
    RHYTHMS = auto()
    RESTING = auto()
    """The findings of a multi-lead strip. One that is not named is absent."""
    SINGLE_RHYTHM = auto()
    """One rhythm for the whole of a single lead."""
    ALARM = auto()
    NOISE = auto()
    UNLABELED = auto()


@dataclass(frozen=True, eq=False)
class PreparedRecord:
    database: str
    patient: str
    findings: frozenset[str]
    lead_names: tuple[str, ...]
    leads: FloatArray
    """Shape (leads, samples) at `MODEL_HZ`, the primary lead first."""
    annotations: Annotations | None
    p_wave_s: FloatArray
    """Reference P wave peaks, which may cover only part of the record."""
    model_labels: ModelLabels
    segments: list[Segment]
