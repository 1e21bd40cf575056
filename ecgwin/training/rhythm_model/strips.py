"""A segment of ECG with its training labels.

Databases leave much undetermined: an `N` may be a bundle branch block, and a resting ECG names a finding
without saying which beat shows it. So each label is a set of allowed classes, held as a bit mask.
"""

from dataclasses import dataclass, field, replace
from enum import IntEnum

import numpy as np

from ecgwin.analysis.models.layout import (
    ATRIAL_CLASSES,
    FRAME_HZ,
    FRAME_SAMPLES,
    MODEL_HZ,
    BundleConduction,
    LeadGroup,
    Origin,
    SignalClass,
)
from ecgwin.core.array_types import FloatArray, IntArray
from ecgwin.core.labels import AvConduction

OVERSAMPLED_HZ = 2 * MODEL_HZ
"""At this rate, linear interpolation changes the speed without smoothing the QRS."""
_MIN_DOMINANCE = 0.95


def to_bits(*classes: IntEnum) -> int:
    return sum({1 << member for member in classes})


ANY_SIGNAL, ANY_ATRIAL, ANY_AV = to_bits(*SignalClass), to_bits(*ATRIAL_CLASSES), to_bits(*AvConduction)
ANY_ORIGIN = to_bits(*Origin) - to_bits(Origin.ARTIFACT)
ANY_BUNDLE = to_bits(*BundleConduction)
ORGANIZED, VT, VF, NOISE = map(to_bits, SignalClass)
CONDUCTED, APC, PVC, FUSION, ESCAPE, PACED, ARTIFACT = map(to_bits, Origin)
SINUS, AFIB, AFLUTTER, SVT, JUNCTIONAL, ECTOPIC = map(to_bits, ATRIAL_CLASSES)
AV_NORMAL, WENCKEBACH, MOBITZ_2, COMPLETE_BLOCK = map(to_bits, AvConduction)


class Track(IntEnum):
    """The rows of `Strip.tracks`."""

    SIGNAL = 0
    ATRIAL = 1
    AV = 2
    ORIGIN = 3
    """The allowed origins of a beat that is not in `Strip.beat_s`."""
    QRS_KNOWN = 4
    """1 where `Strip.beat_s` is complete."""
    P_KNOWN = 5


_UNLABELED = np.array([ANY_SIGNAL, ANY_ATRIAL, ANY_AV, ANY_ORIGIN, 0, 0], np.uint8)


@dataclass(frozen=True, eq=False)
class Strip:
    leads: FloatArray
    rate_hz: float
    tracks: IntArray
    """Shape (`Track`, frames)."""
    lead_groups: IntArray
    beat_s: FloatArray = field(default_factory=lambda: np.empty(0))
    origin: IntArray = field(default_factory=lambda: np.empty(0, np.uint8))
    bundle: IntArray = field(default_factory=lambda: np.empty(0, np.uint8))
    p_wave_s: FloatArray = field(default_factory=lambda: np.empty(0))
    required_origins: int = 0
    """Origins of which there is at least one beat."""
    has_vt: bool | None = None
    """Whether there is a run of five fast ventricular beats, if the beats' origins do not say."""

    @property
    def duration_s(self) -> float:
        return float(self.leads.shape[1] / self.rate_hz)

    def crop(self, mix: FloatArray, start_s: float, frame_count: int, speed: float) -> Strip:
        """Return `mix @ leads` at `MODEL_HZ`, played at `speed`, with at most `frame_count` frames."""
        frame_count = min(frame_count, int((self.duration_s - start_s - 0.02) / speed * FRAME_HZ))
        positions = (start_s + np.arange(frame_count * FRAME_SAMPLES) * (speed / MODEL_HZ)) * self.rate_hz
        first, last = int(positions[0]), int(positions[-1]) + 2
        leads = interpolate_rows(mix @ self.leads[:, first:last].astype(np.float32), positions - first)
        frames = (positions[FRAME_SAMPLES // 2 :: FRAME_SAMPLES] * (FRAME_HZ / self.rate_hz)).astype(int)
        bounds_s = [start_s, start_s + frame_count / FRAME_HZ * speed]
        beats, p_waves = (slice(*np.searchsorted(time_s, bounds_s)) for time_s in (self.beat_s, self.p_wave_s))
        reaches_end = bounds_s[1] >= self.duration_s - 0.5
        return replace(
            self,
            leads=leads,
            rate_hz=MODEL_HZ,
            lead_groups=mix_lead_groups(mix, self.lead_groups),
            tracks=self.tracks.take(frames, axis=1, mode="clip"),
            beat_s=(self.beat_s[beats] - start_s) / speed,
            origin=self.origin[beats],
            bundle=self.bundle[beats],
            p_wave_s=(self.p_wave_s[p_waves] - start_s) / speed,
            required_origins=self.required_origins if start_s < 0.5 and reaches_end else 0,
            has_vt=None if self.has_vt and not reaches_end else self.has_vt,
        )


def mix_lead_groups(mix: FloatArray, lead_groups: IntArray) -> IntArray:
    """Return the `LeadGroup` of each row of `mix`, which is unknown unless one lead dominates the row."""
    is_dominated = mix.max(axis=1) > _MIN_DOMINANCE * np.linalg.norm(mix, axis=1)
    return np.where(is_dominated, lead_groups[mix.argmax(axis=1)], LeadGroup.UNKNOWN)


def create_tracks(duration_s: float) -> IntArray:
    return np.repeat(_UNLABELED[:, None], round(duration_s * FRAME_HZ), axis=1)


def to_frames(start_s: float, end_s: float) -> slice:
    return slice(max(round(start_s * FRAME_HZ), 0), max(round(end_s * FRAME_HZ), 0))


def interpolate_rows(rows: FloatArray, positions: FloatArray) -> FloatArray:
    """Sample each of `rows` at fractional `positions`, holding its first and last values outside it."""
    positions = np.clip(positions, 0, rows.shape[1] - 1.001)
    indices = positions.astype(np.intp)
    lower = rows.take(indices, axis=1)
    values: FloatArray = lower + (rows.take(indices + 1, axis=1) - lower) * (positions - indices).astype("f4")
    return values
