"""Map beats to the paper's classes or to custom classes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ecgwin.analysis.criteria import BRADY_BPM
from ecgwin.core.array_types import FloatArray
from ecgwin.core.errors import EcgError
from ecgwin.core.labels import AV_BLOCK_RHYTHMS, PAPER_CLASSES, Beat, Rhythm
from ecgwin.core.results import Beats, Episode
from ecgwin.training.examples import CONDUCTED, UNLABELED, StringArray

PREMATURE_RR_RATIO, ON_TIME_RR_RATIO = 0.85, 0.93
"""Ratios to the local median RR interval."""
SETTLING_S = 0.5
MAX_NAME_LENGTH = 60
# In order of precedence.
_RHYTHMS = ("paced", "afib", "aflutter")
_FINDINGS = (*_RHYTHMS, "lbbb", "rbbb", "sinus_arrhythmia", "sinus_brady", "sinus_tachy", "sinus")
_AMBIGUOUS_FINDINGS = {"incomplete_bbb", "svt", "other", "noise"}
_RHYTHMS_WITHOUT_CLASS = (
    Rhythm.UNKNOWN, Rhythm.UNDETERMINED, Rhythm.JUNCTIONAL, Rhythm.ECTOPIC_ATRIAL, *AV_BLOCK_RHYTHMS.values(),
)  # fmt: skip


@dataclass(frozen=True)
class CustomClass:
    """A class beyond the paper's ten: the beats of one type, of some stored recordings, or both."""

    name: str
    kind: Beat | None = None
    recording_ids: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        if not 0 < len(self.name) <= MAX_NAME_LENGTH:
            raise EcgError(f"class name must have 1 to {MAX_NAME_LENGTH} characters, got {len(self.name)}")
        if self.name.casefold() in (*PAPER_CLASSES, CONDUCTED, "unknown"):
            raise EcgError(f"class name {self.name!r} is already in use")
        if self.kind is None and not self.recording_ids:
            raise EcgError(f"select recordings or a beat type for class {self.name!r}")

    @classmethod
    def from_user_input(cls, name: str, kind: Beat | None, recording_ids: tuple[int, ...] = ()) -> CustomClass:
        """Return a class whose name is `name` on one line, with single spaces."""
        return cls(" ".join(name.split()), kind, recording_ids)


def label_beats(beats: Beats) -> StringArray:
    """Return the class labels of classified beats. Sinus rhythm below 60 bpm is bradycardia."""
    labels = np.array(beats.classes(), object)
    is_normal = beats.kind == Beat.NORMAL
    labels[is_normal & np.isin(beats.rhythm, (Rhythm.BIGEMINY, Rhythm.TRIGEMINY))] = Rhythm.SINUS.label
    labels = _label_bradycardia(labels, beats.time_s)
    labels[labels == "unknown"] = UNLABELED
    labels[is_normal & np.isin(beats.rhythm, _RHYTHMS_WITHOUT_CLASS)] = CONDUCTED
    return labels


def label_episodes(time_s: FloatArray, episodes: Sequence[Episode]) -> StringArray:
    """Return the class labels of a record with rhythm annotations only."""
    labels = np.full(len(time_s), UNLABELED, object)
    for episode in episodes:
        if episode.rhythm.label in ("vt", *_RHYTHMS):
            first, last = np.searchsorted(time_s, [episode.start_s + SETTLING_S, episode.end_s])
            labels[first:last] = episode.rhythm.label
    return labels


def label_strip(time_s: FloatArray, findings: frozenset[str]) -> StringArray:
    """Return the class labels of a record with record-level findings only. RR timing identifies ectopy."""
    primary = next((finding for finding in _FINDINGS if finding in findings), UNLABELED)
    if findings & _AMBIGUOUS_FINDINGS or ("pvc" in findings and primary in _RHYTHMS):
        return np.full(len(time_s), UNLABELED, object)
    labels = _label_bradycardia(np.full(len(time_s), primary, object), time_s)
    if primary not in _RHYTHMS and (ectopy := sorted(findings & {"apc", "pvc"})):
        rr_ratio = np.diff(time_s, prepend=np.nan) / _compute_median_rr_s(time_s)
        labels[~((rr_ratio > ON_TIME_RR_RATIO) & (rr_ratio < 1 / ON_TIME_RR_RATIO))] = UNLABELED
        labels[rr_ratio < PREMATURE_RR_RATIO] = ectopy[0] if len(ectopy) == 1 else UNLABELED
    return labels


def _label_bradycardia(labels: StringArray, time_s: FloatArray) -> StringArray:
    labels[(labels == "sinus") & (_compute_median_rr_s(time_s) > 60 / BRADY_BPM)] = "sinus_brady"
    return labels


def _compute_median_rr_s(time_s: FloatArray) -> FloatArray:
    if len(time_s) < 2:
        return np.full(len(time_s), np.nan)
    median_rr_s: FloatArray = np.median(sliding_window_view(np.pad(np.diff(time_s), (5, 4), "reflect"), 9), axis=1)
    return median_rr_s
