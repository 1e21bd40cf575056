"""Draw real and synthetic strips, and encode them as the arrays of a training batch."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ecgwin.analysis.models import layout
from ecgwin.analysis.models.layout import FRAME_HZ, FRAME_SAMPLES, FRAMES_PER_HOP, MODEL_HZ
from ecgwin.analysis.preprocessing import preprocess_signal
from ecgwin.core.array_types import FloatArray, IntArray
from ecgwin.training.rhythm_model import strips as bits
from ecgwin.training.rhythm_model.augmentation import AugmentedStrip, Augmenter
from ecgwin.training.rhythm_model.beat_removal import remove_beats
from ecgwin.training.rhythm_model.donors import Donors
from ecgwin.training.rhythm_model.record_labels import LabeledRecord
from ecgwin.training.rhythm_model.records import LabelKind
from ecgwin.training.rhythm_model.strips import Strip, Track
from ecgwin.training.rhythm_model.synthesis import Synthesizer
from ecgwin.training.rhythm_model.wave_selection import draw_lead_mix

type Batch = dict[str, np.ndarray]


class BatchShape(NamedTuple):
    strip_count: int
    frame_count: int
    candidate_count: int
    lead_counts: tuple[int, ...]
    """Each strip's number of leads is drawn from these."""
    weights: dict[LabelKind | None, float]
    """The relative frequency of each kind of record, and of synthetic strips under `None`."""
    loss_weight: float


_LONG_STRIP_WEIGHTS: dict[LabelKind | None, float] = {
    None: 52,
    LabelKind.BEATS_AND_RHYTHMS: 21,
    LabelKind.BEATS: 11,
    LabelKind.SINGLE_RHYTHM: 11,
    LabelKind.RHYTHMS: 5.5,
    LabelKind.UNTYPED_BEATS: 5.5,
    LabelKind.ALARM: 5,
}
BATCH_SHAPES = (
    BatchShape(9, 1024, 80, (1,), _LONG_STRIP_WEIGHTS, 0.65),
    BatchShape(4, 1024, 80, (2,), _LONG_STRIP_WEIGHTS, 0.35),
    BatchShape(5, 304, 32, (1, 1, 2, 3, 3), {None: 20, LabelKind.RESTING: 80}, 0.3),
)
"""One step takes a batch of each: 34 s strips of one and of two leads, and 10 s resting strips."""
_FINDING_WEIGHTS = {
    "healthy": 10,
    "av_block_2": 4,
    "av_block_3": 4,
    "aflutter": 4,
    "svt": 3,
    "apc": 2,
    "lbbb": 2,
    "rbbb": 2,
    "paced": 1.5,
    "noise": 2,
    "ventricular_tachycardia_true": 3,
    "ventricular_flutter_fib_true": 3,
}
_CALIBRATION_BATCH_COUNT = 64
_TARGET_WIDTH_FRAMES = 0.8
_MATCH_FRAMES = 3.5
"""A candidate this near to a labeled beat is that beat."""


class BatchSampler:
    def __init__(self, records: Sequence[LabeledRecord], donors: Donors) -> None:
        self._rng = rng = np.random.default_rng(0)
        self._synthesizer, self._augmenter = Synthesizer(donors, rng), Augmenter(donors, rng)
        self._records: dict[LabelKind, tuple[list[LabeledRecord], FloatArray]] = {}
        for kind in {record.kind for record in records}:
            members = [record for record in records if record.kind == kind]
            weights = np.cumsum([_compute_record_weight(record) for record in members])
            self._records[kind] = members, weights / weights[-1]

    def set_seed(self, seed: Sequence[int]) -> None:
        self._rng.bit_generator.state = np.random.default_rng(seed).bit_generator.state

    def draw_batch(self, shape: BatchShape) -> Batch:
        rng, batch = self._rng, _allocate_batch(shape)
        kinds = [kind for kind in shape.weights if kind is None or kind in self._records]
        weights = np.array([shape.weights[kind] for kind in kinds], float)
        for row, index in enumerate(rng.choice(len(kinds), shape.strip_count, p=weights / weights.sum())):
            kind, lead_count = kinds[index], shape.lead_counts[rng.integers(len(shape.lead_counts))]
            frame_count = shape.frame_count
            if rng.random() < 0.2:
                frame_count = int(rng.integers(min(8 * FRAME_HZ, frame_count - 1), frame_count))
            if kind is None:
                strip = self._synthesizer.synthesize_strip(lead_count, frame_count)
            else:
                strip = self._crop_record(
                    kind, lead_count, shape.frame_count if kind == LabelKind.RESTING else frame_count
                )
            severity = 0.35 if shape.lead_counts[-1] > 2 else 0.5 if kind == LabelKind.SINGLE_RHYTHM else 1
            _encode_strip(self._augmenter.augment_strip(strip, severity), rng.random() < 0.7, batch, row)
        return batch

    def _crop_record(self, kind: LabelKind, lead_count: int, frame_count: int) -> Strip:
        rng = self._rng
        records, cumulative_weights = self._records[kind]
        strip = records[int(np.searchsorted(cumulative_weights, rng.random()))].strip
        speed = rng.uniform(0.99, 1.07) if kind == LabelKind.RESTING else np.exp(rng.normal(0, 0.09))
        length_s = frame_count / FRAME_HZ * speed
        max_start_s = max(strip.duration_s - length_s - 0.05, 0)
        start_s, draw = rng.uniform(0, max_start_s), rng.random()
        if kind == LabelKind.ALARM and draw < 0.7:
            start_s = max_start_s
        elif max_start_s > 1 and draw < 0.55 and len(event_s := _find_events(strip, rng)):
            start_s = np.clip(rng.choice(event_s) - rng.uniform(0.25, 0.9) * length_s, 0, max_start_s)
        mix = draw_lead_mix(rng, min(lead_count, len(strip.leads)), len(strip.leads))
        strip = strip.crop(mix, start_s, frame_count, speed)
        is_edited = rng.random() < (0.06 if kind == LabelKind.RESTING else 0.45)
        return remove_beats(strip, rng) if is_edited else strip


def draw_trunk_inputs(sampler: BatchSampler) -> Iterator[FloatArray]:
    """Yield single strips from which to measure the range of the trunk's activations."""
    for _ in range(_CALIBRATION_BATCH_COUNT):
        yield sampler.draw_batch(BATCH_SHAPES[0]._replace(strip_count=2))["inputs"][:, 0]


def _find_events(strip: Strip, rng: np.random.Generator) -> FloatArray:
    """Return the times of one kind of event, so that rare ones are sampled as often as frequent ones."""
    changes_s = np.flatnonzero(np.diff(strip.tracks[: Track.AV, ::FRAME_HZ]).any(axis=0)).astype(float)
    events = [strip.beat_s[strip.origin == origin] for origin in (bits.APC, bits.PVC, bits.FUSION, bits.ESCAPE)]
    events = [time_s for time_s in (*events, changes_s) if len(time_s)] or [changes_s]
    weights = np.array([len(time_s) + 1e-9 for time_s in events]) ** 0.4
    return events[rng.choice(len(events), p=weights / weights.sum())]


def _compute_record_weight(record: LabeledRecord) -> float:
    origin = record.strip.origin
    ectopic_fraction = np.isin(origin, (bits.APC, bits.PVC)).sum() / max(len(origin), 1)
    variety = 0.4 + 2 * np.sqrt(ectopic_fraction) if record.record.annotations else 1
    finding_weight = max((_FINDING_WEIGHTS.get(finding, 1) for finding in record.record.findings), default=1)
    return float(min(record.strip.duration_s, 1800) * variety * finding_weight)


def _allocate_batch(shape: BatchShape) -> Batch:
    strips, frames = (shape.strip_count,), (shape.strip_count, shape.frame_count)
    leads = (shape.strip_count, max(shape.lead_counts))
    batch: Batch = {
        "inputs": np.zeros((*leads, layout.TRUNK_INPUT_CHANNELS, shape.frame_count), np.float16),
        "slopes": np.zeros((*leads, shape.frame_count * FRAME_SAMPLES), np.float16),
        "is_present": np.zeros((*leads, shape.frame_count), np.uint8),
        "is_lost": np.zeros((*leads, shape.frame_count), np.uint8),
        "signal": np.full((*leads, shape.frame_count // FRAMES_PER_HOP), bits.ANY_SIGNAL, np.uint8),
        "lead_group": np.zeros(leads, np.uint8),
        "required_origins": np.zeros(strips, np.uint8),
        "has_vt": np.zeros(strips, np.int8),
    }
    batch |= {name: np.zeros(frames, np.float16) for name in ("qrs", "qrs_offset", "p_wave")}
    batch |= {name: np.zeros(frames, np.uint8) for name in ("qrs_known", "p_known")}
    return batch | {name: np.full(frames, 255, np.uint8) for name in ("origin", "bundle", "atrial", "av")}


def _encode_strip(augmented: AugmentedStrip, calibrated: bool, batch: Batch, row: int) -> None:
    strip = augmented.strip
    lead_count, frame_count = augmented.is_lost.shape
    frames = (row, slice(frame_count))
    padded = np.full(batch["slopes"].shape[2], np.nan, np.float32)
    for index, lead in enumerate(strip.leads):
        padded[: len(lead)] = lead
        inputs, slopes, _ = preprocess_signal(padded, calibrated)
        batch["inputs"][row, index] = inputs
        # The beat network ignores the gain, so the slopes can be scaled into the range of float16.
        batch["slopes"][row, index] = slopes * (1000 / (np.abs(slopes).max() + 1e-9))
    batch["lead_group"][row, :lead_count] = strip.lead_groups
    batch["is_present"][row, :lead_count, :frame_count] = 1
    batch["is_lost"][row, :lead_count, :frame_count] = augmented.is_lost
    signal = augmented.signal_classes[:, FRAMES_PER_HOP // 2 :: FRAMES_PER_HOP]
    batch["signal"][row, :lead_count, : signal.shape[1]] = signal
    batch["required_origins"][row] = strip.required_origins
    batch["has_vt"][row] = {True: 1, False: -1, None: 0}[strip.has_vt]

    tracks = strip.tracks
    nearest, offset = _find_nearest_events(strip.beat_s, frame_count)
    distance = np.abs(offset) / FRAME_SAMPLES
    is_matched = distance <= _MATCH_FRAMES
    is_known = (tracks[Track.QRS_KNOWN] > 0) | (distance < 2)
    origin = np.where(is_known & (distance > _MATCH_FRAMES + 1), 0, tracks[Track.ORIGIN]) | bits.ARTIFACT
    batch["origin"][frames] = np.where(is_matched, np.pad(strip.origin, (0, 1))[nearest], origin)
    batch["bundle"][frames] = np.where(is_matched, np.pad(strip.bundle, (0, 1))[nearest], bits.ANY_BUNDLE)
    batch["atrial"][frames], batch["av"][frames] = tracks[Track.ATRIAL], tracks[Track.AV]
    batch["qrs"][frames], batch["qrs_known"][frames] = _compute_peak_target(offset), is_known
    batch["qrs_offset"][frames] = np.clip(offset, -20, 20)
    batch["p_wave"][frames] = _compute_peak_target(_find_nearest_events(strip.p_wave_s, frame_count)[1])
    batch["p_known"][frames] = tracks[Track.P_KNOWN]


def _find_nearest_events(time_s: FloatArray, frame_count: int) -> tuple[IntArray, FloatArray]:
    """Return the index of the event nearest to each frame's center, and its offset in samples."""
    centers = np.arange(frame_count) * FRAME_SAMPLES + FRAME_SAMPLES // 2
    positions = np.append(time_s * MODEL_HZ, 1e9)
    nearest = np.searchsorted((positions[1:] + positions[:-1]) / 2, centers)
    return nearest, positions[nearest] - centers


def _compute_peak_target(offset: FloatArray) -> FloatArray:
    distance = np.maximum(np.minimum(np.abs(offset) / FRAME_SAMPLES, 6) - 0.5, 0)
    return np.asarray(np.exp(-0.5 * (distance / _TARGET_WIDTH_FRAMES) ** 2), np.float32)
