"""Analysis result types."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from ecgwin.core.array_types import FloatArray, IntArray, Mask
from ecgwin.core.column_table import ColumnTable
from ecgwin.core.labels import (
    AV_BLOCK_RHYTHMS,
    SINUS_RHYTHMS,
    AlarmKind,
    AtrialRhythm,
    AvConduction,
    Beat,
    Priority,
    Rhythm,
    get_class_label,
)

FEATURE_COUNT = 96
_RHYTHMS = np.array(list(Rhythm), dtype=object)
_CLASSES = np.array([[get_class_label(beat, rhythm) for rhythm in Rhythm] for beat in Beat], dtype=object)
_IMPLIED_ATRIAL = {
    **dict.fromkeys(
        (*SINUS_RHYTHMS, *AV_BLOCK_RHYTHMS.values(), Rhythm.BIGEMINY, Rhythm.TRIGEMINY), AtrialRhythm.SINUS
    ),
    Rhythm.AFIB: AtrialRhythm.AFIB,
    Rhythm.AFLUTTER: AtrialRhythm.AFLUTTER,
    Rhythm.SVT: AtrialRhythm.SVT,
    Rhythm.JUNCTIONAL: AtrialRhythm.JUNCTIONAL,
    Rhythm.ECTOPIC_ATRIAL: AtrialRhythm.ECTOPIC,
    Rhythm.UNDETERMINED: AtrialRhythm.UNDETERMINED,
}
_IMPLIED_AV = {rhythm: av for av, rhythm in AV_BLOCK_RHYTHMS.items()}
_ATRIAL_CODES = np.array([_IMPLIED_ATRIAL.get(code, -1) for code in Rhythm], np.int8)
_AV_CODES = np.array([_IMPLIED_AV.get(code, AvConduction.NORMAL) for code in Rhythm], np.uint8)


def apply_implied_rhythms(beats: Beats, is_marked: Mask) -> Beats:
    """Return `beats` with the atrial rhythm, if any, and the AV conduction that each marked beat's rhythm implies."""
    atrial = np.where(is_marked & (_ATRIAL_CODES[beats.rhythm] >= 0), _ATRIAL_CODES[beats.rhythm], beats.atrial)
    return replace(beats, atrial=atrial.astype(np.uint8), av=np.where(is_marked, _AV_CODES[beats.rhythm], beats.av))


def infer_atrial_and_av(kind: IntArray, rhythm: IntArray) -> tuple[IntArray, IntArray]:
    """Return the atrial rhythm and AV conduction of beats that have only a type and a rhythm.

    A rhythm that implies no atrial rhythm (VT, noise, pacing, a run of APCs) inherits the preceding one.
    """
    implied = _ATRIAL_CODES[rhythm]
    is_implied = (implied >= 0) & ~((kind == Beat.APC) & np.isin(rhythm, (Rhythm.SVT, Rhythm.ECTOPIC_ATRIAL)))
    codes = implied[is_implied]
    atrial = np.append(codes[0] if len(codes) else AtrialRhythm.UNDETERMINED, codes)[is_implied.cumsum()]
    return atrial.astype(np.uint8), _AV_CODES[rhythm]


@dataclass(frozen=True, eq=False)
class Beats(ColumnTable):
    """Beats in time order, as parallel arrays.

    Attributes
    ----------
    time_s : ndarray, shape (n_beats,)
        QRS peak times in seconds.
    kind : ndarray, shape (n_beats,)
        `Beat` codes.
    rhythm : ndarray, shape (n_beats,)
        `Rhythm` codes.
    confidence : ndarray, shape (n_beats,)
        Probability that `kind` is correct.
    atrial : ndarray, shape (n_beats,)
        `AtrialRhythm` codes.
    av : ndarray, shape (n_beats,)
        `AvConduction` codes.
    """

    time_s: FloatArray
    kind: IntArray
    """`Beat` codes."""
    rhythm: IntArray
    """`Rhythm` codes."""
    confidence: FloatArray
    """Probability that `kind` is correct."""
    scores: FloatArray
    """The model's log-probability of each `Beat` code."""
    features: FloatArray
    """Inputs for adaptation and retraining: the network's hidden features, then the beat's outline."""
    atrial: IntArray
    """`AtrialRhythm` codes."""
    av: IntArray
    """`AvConduction` codes."""

    @classmethod
    def from_labels(cls, time_s: FloatArray, kind: IntArray, rhythm: IntArray | None = None) -> Self:
        """Return beats without model scores, such as a clinician's labels or reference annotations."""
        count = len(time_s)
        kind = np.asarray(kind, np.uint8)
        rhythm = np.full(count, Rhythm.UNKNOWN, np.uint8) if rhythm is None else np.asarray(rhythm, np.uint8)
        return cls(
            np.asarray(time_s, np.float64),
            kind,
            rhythm,
            np.ones(count, np.float32),
            np.zeros((count, len(Beat)), np.float16),
            np.zeros((count, FEATURE_COUNT), np.float16),
            *infer_atrial_and_av(kind, rhythm),
        )

    @classmethod
    def create_empty(cls) -> Self:
        return cls.from_labels(np.empty(0), np.empty(0, np.uint8))

    @classmethod
    def concatenate_parts(cls, parts: Sequence[Self]) -> Self:
        return super().concatenate_parts(parts) if parts else cls.create_empty()

    def classes(self) -> list[str]:
        """Combine each beat's type and rhythm into one class name.

        Returns
        -------
        list of str
            One class name per beat.
        """
        names: list[str] = _CLASSES[self.kind, self.rhythm].tolist()
        return names


@dataclass(frozen=True, eq=False)
class PWaves(ColumnTable):
    """P waves in time order, as parallel arrays.

    Attributes
    ----------
    time_s : ndarray, shape (n_waves,)
        Peak times in seconds.
    conducted : ndarray, shape (n_waves,)
        Whether each P wave conducts to a QRS complex.
    """

    time_s: FloatArray
    conducted: Mask

    @classmethod
    def create_empty(cls) -> Self:
        return cls(np.empty(0), np.empty(0, bool))


@dataclass(frozen=True, slots=True)
class Episode:
    """A time range with one rhythm.

    Attributes
    ----------
    rhythm : Rhythm
        The rhythm.
    start_s, end_s : float
        Start and end in seconds from the start of the recording.
    """

    rhythm: Rhythm
    start_s: float
    end_s: float

    @property
    def duration_s(self) -> float:
        return self.end_s - self.start_s


def create_episodes(codes: IntArray, starts_s: FloatArray, ends_s: FloatArray) -> tuple[Episode, ...]:
    return tuple(map(Episode, _RHYTHMS[codes], starts_s.tolist(), ends_s.tolist(), strict=True))


@dataclass(frozen=True, slots=True)
class Alarm:
    """An alarm, identified by its kind and start time.

    Attributes
    ----------
    kind : AlarmKind
        The alarm condition.
    priority : Priority
        The current priority.
    start_s : float
        Time at which the monitor raises the alarm, in seconds.
    end_s : float or None
        Time at which the condition ends, or None while it is active.
    event_duration_s : float or None
        Duration of the event itself, such as a pause's RR interval. Set when the alarm ends.
    extreme_bpm : float or None
        The event's lowest rate for a slow rhythm, or its highest for a fast one. Set when the alarm ends.
    """

    kind: AlarmKind
    priority: Priority
    start_s: float
    end_s: float | None = None
    event_duration_s: float | None = None
    extreme_bpm: float | None = None


@dataclass(frozen=True)
class Intervals:
    """ECG intervals in milliseconds; None where they cannot be measured.

    Attributes
    ----------
    pr, qrs, qt : float or None
        PR interval, QRS duration and QT interval.
    qtc : float or None
        QT corrected by Fridericia's formula.
    """

    pr: float | None = None
    qrs: float | None = None
    qt: float | None = None
    qtc: float | None = None


@dataclass(frozen=True, eq=False)
class Reading:
    """The analysis result of one or more leads.

    Attributes
    ----------
    lead, model : str
        Names of the primary lead and the model.
    rate_hz, duration_s : float
        The lead's sampling rate and duration.
    beats : Beats
        The detected beats.
    episodes : tuple of Episode
        Contiguous rhythm episodes.
    gaps : tuple of (float, float)
        Start and end of each range of missing samples, in seconds.
    alarms : tuple of Alarm
        Alarms of the causal pass.
    intervals_ms : Intervals
        Intervals of the median beat.
    p_waves : PWaves
        The detected P waves.
    leads : tuple of str
        Names of all analyzed leads. Empty if only `lead` is known.
    calibrated : bool
        Whether the primary lead's scale in millivolts is known.
    st_mv : mapping of str to float
        Each calibrated lead's median ST level at J + 60 ms.
    axis_deg : float or None
        The frontal QRS axis, or None without two limb leads.
    preexcitation : bool
        Whether the dominant beats show ventricular pre-excitation.
    predates_av_block : bool
        Whether the result was stored by a release that did not detect AV block.
    """

    lead: str
    rate_hz: float
    duration_s: float
    model: str
    beats: Beats
    episodes: tuple[Episode, ...]
    """In time order, covering the recording. Unreadable signal is `noise`, and a gap `unknown`."""
    gaps: tuple[tuple[float, float], ...] = ()
    """Start and end of each range of missing samples."""
    alarms: tuple[Alarm, ...] = ()
    intervals_ms: Intervals = Intervals()
    p_waves: PWaves = field(default_factory=PWaves.create_empty)
    leads: tuple[str, ...] = ()
    calibrated: bool = False
    st_mv: Mapping[str, float] = field(default_factory=dict)
    axis_deg: float | None = None
    preexcitation: bool = False
    predates_av_block: bool = False

    @property
    def unreadable(self) -> list[tuple[float, float]]:
        """Start and end of each gap and noise episode, disjoint and in time order."""
        noisy = [(episode.start_s, episode.end_s) for episode in self.episodes if episode.rhythm == Rhythm.NOISE]
        return sorted([*self.gaps, *noisy])
