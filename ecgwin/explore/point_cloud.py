"""Point clouds for manifold learning: one point per instant across electrodes, pooled over beats."""

from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from ecgwin.core.array_types import FloatArray, IntArray
from ecgwin.core.errors import EcgError
from ecgwin.core.progress import Progress, ignore_progress, make_partial_progress
from ecgwin.core.recording import Lead
from ecgwin.explore.qrs import QrsComplexes, find_mains_only_electrodes, find_qrs_complexes
from ecgwin.explore.sources import BeatList, GroupedSources, Source, map_sources
from ecgwin.explore.waveforms import BeatWindow, extract_beat_waveforms, sample_lead

MAX_POINTS = 5_000_000
MAX_VALUES = 250_000_000
DELAYS_S = tuple(0.008 * step for step in range(10))


class AveragingMode(StrEnum):
    NONE = "none"
    RECORDING = "recording"
    GROUP = "group"


class SingleLeadMode(StrEnum):
    """What a point is when there is a single lead."""

    BEATS = "beats"
    DELAY = "delay"


@dataclass(frozen=True)
class PoolingOptions:
    window: BeatWindow = BeatWindow.QRS
    average: AveragingMode = AveragingMode.NONE
    one_lead: SingleLeadMode = SingleLeadMode.BEATS


@dataclass(frozen=True, eq=False)
class PointCloud:
    """Points in input order. A track is the run of points of one beat, or of one average of beats."""

    points: FloatArray
    sample: IntArray
    """Each point's sample index in its source; for an average, in its first beat."""
    track: IntArray
    """Each point's track. Never decreases."""
    beats: BeatList
    complexes: QrsComplexes
    beat_track: IntArray
    beat_group: IntArray
    groups: tuple[str, ...]
    electrodes: tuple[str, ...]
    pooling: PoolingOptions
    notes: tuple[str, ...]
    skipped: tuple[str, ...]

    @property
    def first_beats(self) -> IntArray:
        """The first row of `beats` in each track."""
        return np.unique(self.beat_track, return_index=True)[1]

    @property
    def track_group(self) -> IntArray:
        return self.beat_group[self.first_beats]

    @property
    def is_trajectories(self) -> bool:
        return len(self.electrodes) > 1 or self.pooling.one_lead == SingleLeadMode.DELAY

    def get_leads(self, source: Source) -> list[Lead]:
        return _find_leads(source, self.electrodes)


@dataclass(frozen=True, eq=False)
class _SourcePoints:
    """The points of one source. `beat` is each point's row in `complexes`."""

    points: FloatArray
    sample: IntArray
    beat: IntArray
    complexes: QrsComplexes


def build_point_cloud(
    members: GroupedSources, pooling: PoolingOptions, progress: Progress = ignore_progress
) -> PointCloud:
    """Pool the sources on the electrodes that all of them have, and that none marks bad."""
    skipped: list[str] = []
    notes: list[str] = []
    members, electrodes = _select_compatible_sources(members, pooling.window, skipped, notes)
    capacity = min(MAX_POINTS, MAX_VALUES // max(len(electrodes), len(DELAYS_S)))

    def extract_source(source: Source, progress: Progress) -> _SourcePoints:
        nonlocal capacity
        part = _extract_points(source, _find_leads(source, electrodes), pooling, capacity, progress)
        capacity -= len(part.points)
        return part

    names, sources, parts = zip(*map_sources(members, extract_source, skipped, progress), strict=True)
    counts = [len(part.complexes.time_s) for part in parts]
    complexes = QrsComplexes(*np.hstack([list(vars(part.complexes).values()) for part in parts]))
    source = np.repeat(np.arange(len(sources)), counts)
    group_names = tuple(dict.fromkeys(names))
    cloud = PointCloud(
        points=np.concatenate([part.points for part in parts]) if parts[1:] else parts[0].points,
        sample=np.concatenate([part.sample for part in parts]),
        track=np.concatenate([p.beat + before for p, before in zip(parts, np.cumsum([0, *counts]), strict=False)]),
        beats=BeatList(sources, source, complexes.time_s),
        complexes=complexes,
        beat_track=np.arange(len(source)),
        beat_group=np.array([group_names.index(name) for name in names])[source],
        groups=group_names,
        electrodes=electrodes,
        pooling=pooling,
        notes=tuple(notes),
        skipped=tuple(skipped),
    )
    if pooling.average == AveragingMode.NONE:
        return cloud
    return _compute_track_averages(cloud, source if pooling.average == AveragingMode.RECORDING else cloud.beat_group)


def _select_compatible_sources(
    members: GroupedSources, window: BeatWindow, skipped: list[str], notes: list[str]
) -> tuple[GroupedSources, tuple[str, ...]]:
    """Return the sources that can be pooled with the first, and the electrodes to use."""
    accepted: list[Source] = []
    shared: list[str] = []

    def admit_source(source: Source, _: Progress) -> None:
        first = accepted[0] if accepted else source
        counts = len(source.recording.leads), len(first.recording.leads)
        if (source.is_map or first.is_map) and counts[0] != counts[1]:
            raise EcgError(f"electrode count must be {counts[1]}, as in {first.name}, got {counts[0]}")
        if source.lead.calibrated != first.lead.calibrated:
            raise EcgError(
                f"calibration differs from {first.name}: a signal in mV cannot be compared with one in unknown units"
            )
        names = {lead.name.casefold() for lead in source.leads}
        if not accepted:
            shared[:] = [lead.name for lead in source.leads]
        elif counts != (1, 1):
            common = [name for name in shared if name.casefold() in names]
            if not common:
                raise EcgError(f"no lead in common with {first.name}")
            shared[:] = common
        accepted.append(source)

    admitted = [item[:2] for item in map_sources(members, admit_source, skipped, ignore_progress)]
    if unused := max(len(source.recording.leads) for source in accepted) - len(shared):
        notes.append(f"{unused} electrodes or leads are left out: marked bad, or not in every recording.")
    mains_only = frozenset().union(*map(find_mains_only_electrodes, accepted)).intersection(shared)
    if mains_only and window == BeatWindow.QRS and len(mains_only) < len(shared):
        notes.append(f"{len(mains_only)} electrodes are left out: they carry mains hum and no QRS.")
        return admitted, tuple(name for name in shared if name not in mains_only)
    if mains_only:
        notes.append(f"{len(mains_only)} electrodes carry only mains hum. The QRS window would leave them out.")
    return admitted, tuple(shared)


def _find_leads(source: Source, names: tuple[str, ...]) -> list[Lead]:
    by_name = {lead.name.casefold(): lead for lead in source.leads}
    return [by_name.get(name.casefold()) or source.lead for name in names]


def _extract_points(
    source: Source, leads: list[Lead], pooling: PoolingOptions, capacity: int, progress: Progress
) -> _SourcePoints:
    rate_hz, length = source.lead.rate_hz, len(source.lead.samples)
    whole_beats = len(leads) == 1 and pooling.one_lead == SingleLeadMode.BEATS
    if pooling.window == BeatWindow.ALL and not whole_beats:
        _check_capacity(length, capacity)
    complexes = find_qrs_complexes(source, make_partial_progress(progress, 0, 10, size=7))
    if not len(complexes.time_s):
        if pooling.window == BeatWindow.QRS or whole_beats:
            raise EcgError("no QRS complex was detected")
        complexes = QrsComplexes(*np.array([[length / 2], [0], [length - 1]]) / rate_hz)
    if whole_beats:
        _check_capacity(len(complexes.time_s), capacity)
        points = extract_beat_waveforms(leads[0], complexes.time_s, pooling.window)
        return _drop_incomplete_points(
            points, np.rint(complexes.time_s * rate_hz).astype(np.intp), np.arange(len(points)), complexes
        )

    if pooling.window == BeatWindow.ALL:
        edges = np.rint([0, *(complexes.time_s[1:] + complexes.time_s[:-1]) / 2 * rate_hz, length]).astype(np.intp)
        first, counts = edges[:-1], np.diff(edges)
    else:
        first = np.rint(complexes.start_s * rate_hz).astype(np.intp)
        counts = np.rint(complexes.end_s * rate_hz).astype(np.intp) - first + 1
    _check_capacity(int(counts.sum()), capacity)
    beat = np.repeat(np.arange(len(counts)), counts)
    onset = (np.cumsum(counts) - counts)[beat]
    sample = first[beat] + np.arange(len(beat)) - onset
    channels = [(lead, 0.0) for lead in leads] if leads[1:] else [(leads[0], delay) for delay in DELAYS_S]
    columns = np.empty((len(channels), len(sample)), np.float32)
    for row, (lead, delay_s) in enumerate(channels):
        progress(0.7 + 0.3 * row / len(channels))
        as_sampled = lead.rate_hz == rate_hz and not delay_s
        columns[row] = sample_lead(lead, sample if as_sampled else (sample / rate_hz - delay_s) * lead.rate_hz)
    # Files with fiducials are baseline-corrected. In others, baseline wander would dominate the QRS.
    if pooling.window == BeatWindow.QRS and not source.fiducials:
        columns -= columns[: len(leads), onset]
    return _drop_incomplete_points(columns.T, sample, beat, complexes)


def _drop_incomplete_points(
    points: FloatArray, sample: IntArray, beat: IntArray, complexes: QrsComplexes
) -> _SourcePoints:
    """Drop the points with a missing value, and the beats that have none left."""
    present = np.isfinite(points).all(axis=1)
    if not present.any():
        raise EcgError("no sample has data in all leads")
    if not present.all():
        points, sample, beat = points[present], sample[present], beat[present]
    rows, beat = np.unique(beat, return_inverse=True)
    return _SourcePoints(
        points, sample, beat, QrsComplexes(complexes.time_s[rows], complexes.start_s[rows], complexes.end_s[rows])
    )


def _check_capacity(count: int, capacity: int) -> None:
    if count > capacity:
        raise EcgError(f"point count must be at most {capacity:,}, got {count:,}; use a shorter segment")


def _compute_track_averages(cloud: PointCloud, beat_track: IntArray) -> PointCloud:
    """Average the beats of each track, aligned on their centers, over the instants that most of them have."""
    rates_hz = np.array([source.lead.rate_hz for source in cloud.beats.sources])[cloud.beats.source]
    centers = np.rint(cloud.beats.time_s * rates_hz).astype(np.intp)
    offsets = cloud.sample - centers[cloud.track]
    points, samples = [], []
    for track in range(beat_track.max() + 1):
        members = np.flatnonzero(beat_track == track)
        if cloud.is_trajectories and np.ptp(rates_hz[members]):
            min_hz, max_hz = rates_hz[members].min(), rates_hz[members].max()
            raise EcgError(f"averaged recordings must have the same sampling rate, got {min_hz:g} and {max_hz:g} Hz")
        span = beat_track[cloud.track] == track
        instants, rows, counts = np.unique(offsets[span], return_inverse=True, return_counts=True)
        sums = np.column_stack([np.bincount(rows, column) for column in cloud.points[span].T])
        common = 2 * counts > counts.max()
        points.append((sums / counts[:, None])[common].astype(np.float32))
        samples.append(centers[members[0]] + instants[common])
    track_of_point = np.repeat(np.arange(len(points)), [len(point) for point in points])
    return replace(
        cloud,
        points=np.concatenate(points),
        sample=np.concatenate(samples),
        track=track_of_point,
        beat_track=beat_track,
    )
