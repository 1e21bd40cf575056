"""Groups of recordings compared by the principal components of their ST-T segments."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ecgwin.core.array_types import FloatArray, IntArray, Mask
from ecgwin.core.errors import EcgError
from ecgwin.core.formatting import format_count
from ecgwin.core.lead_names import normalize_lead_name
from ecgwin.core.progress import Progress, ignore_progress
from ecgwin.explore.blas import limit_blas_threads
from ecgwin.explore.pca import PrincipalComponents
from ecgwin.explore.segments import (
    PAPER_LEADS,
    SegmentLimits,
    SegmentOptions,
    Segments,
    delineate_source,
    extract_segments,
)
from ecgwin.explore.sources import BeatList, GroupedSources, Source, map_sources

REPORTED_COMPONENTS = 10
DEFAULT_COMPONENTS = 4
QRS_OFFSETS_S = np.linspace(-0.06, 0.06, 41)


@dataclass(frozen=True, eq=False)
class PcaGroup:
    name: str
    members: tuple[Segments, ...]
    waveforms: FloatArray
    """All of its members' segments, in the comparison's unit."""
    member: IntArray
    """Each waveform's index in `members`."""
    components: PrincipalComponents

    @property
    def patients(self) -> set[str]:
        return {member.waves.source.patient for member in self.members}


@dataclass(frozen=True)
class Validation:
    """Leave-one-patient-out results of nearest-subspace assignment, for each component count."""

    correct_counts: IntArray
    """A row for each group, and a column for 1 to 10 components."""
    total_counts: IntArray

    def compute_balanced_accuracy(self, count: int) -> float:
        """Return the mean of the per-group accuracies, which is independent of group sizes."""
        return float(np.mean(self.correct_counts[:, count - 1] / self.total_counts))


@dataclass(frozen=True, eq=False)
class GroupComparison:
    groups: tuple[PcaGroup, ...]
    unit: str
    validation: Validation | None
    """None unless there are two groups or more, each of two patients or more."""
    notes: tuple[str, ...]
    skipped: tuple[str, ...]

    @property
    def members(self) -> list[tuple[str, Segments]]:
        return [(group.name, member) for group in self.groups for member in group.members]

    @property
    def warnings(self) -> list[str]:
        return [*self.notes, *(f"Left out {reason}." for reason in self.skipped)]

    def format_summary(self) -> list[str]:
        """Return, per group, the variance explained by three and four components, the paper's choices."""
        return [
            (
                f"{group.name}: {format_count(len(group.members), 'recording')}, "
                f"{len(group.waveforms):,} segments. "
                f"Three components hold {group.components.compute_explained_variance(3):.1%} "
                f"of the variance, "
                f"and four {group.components.compute_explained_variance(4):.1%}."
            )
            for group in self.groups
        ]

    def format_accuracy(self, count: int) -> str:
        if not (validation := self.validation):
            return "Assignment is validated once there are two groups, each of two patients or more."
        scores = zip(self.groups, validation.correct_counts[:, count - 1], validation.total_counts, strict=True)
        return (
            f"With {format_count(count, 'component')} and each patient left out in turn, "
            "the nearest subspace is right for "
            + ", ".join(f"{correct} of {total} in {group.name}" for group, correct, total in scores)
            + f": a balanced accuracy of {validation.compute_balanced_accuracy(count):.0%}, "
            f"where chance is {1 / len(self.groups):.0%}."
        )

    def build_beat_list(self) -> BeatList:
        """Return the beat of each waveform, group after group."""
        members = [item for _, item in self.members]
        source = np.repeat(np.arange(len(members)), [len(item.time_s) for item in members])
        times_s = np.concatenate([item.time_s for item in members])
        return BeatList(tuple(item.waves.source for item in members), source, times_s)

    def compute_distances(self, segments: Segments, count: int) -> dict[str, float]:
        """Return a new recording's RMS distance from each group's subspace, the nearest first."""
        if self.unit != "QRS heights" and _select_unit([segments]) != self.unit:
            name = segments.waves.source.name
            raise EcgError(f"{name}: unit must match the groups' unit, {self.unit}, got {_select_unit([segments])}")
        waveforms = _convert_to_unit(segments, self.unit)
        errors = {group.name: group.components.compute_rms_error(waveforms, count) for group in self.groups}
        return dict(sorted(errors.items(), key=lambda item: item[1]))


def compare_sources(
    members: GroupedSources,
    options: SegmentOptions,
    manual_limits: Mapping[str, SegmentLimits],
    progress: Progress = ignore_progress,
) -> GroupComparison:
    """Extract and compare the sources' ST-T segments. `manual_limits` is keyed by source origin."""
    skipped: list[str] = []
    return compare_segments(extract_source_segments(members, options, manual_limits, skipped, progress), skipped)


def extract_source_segments(
    members: GroupedSources,
    options: SegmentOptions,
    manual_limits: Mapping[str, SegmentLimits],
    skipped: list[str],
    progress: Progress = ignore_progress,
) -> list[tuple[str, Segments]]:
    def extract_source(source: Source, progress: Progress) -> Segments:
        return extract_segments(delineate_source(source, options, progress), options, manual_limits.get(source.origin))

    return [(group, segments) for group, _, segments in map_sources(members, extract_source, skipped, progress)]


@limit_blas_threads()
def compare_segments(members: Sequence[tuple[str, Segments]], skipped: Sequence[str] = ()) -> GroupComparison:
    """Compare segments, each given with the name of its group."""
    unit = _select_unit([item for _, item in members])
    groups, problems = [], list(skipped)
    for name in dict.fromkeys(name for name, _ in members):
        own = tuple(item for group, item in members if group == name)
        waveforms = np.vstack([_convert_to_unit(item, unit) for item in own])
        member = np.repeat(np.arange(len(own)), [len(item.waveforms) for item in own])
        try:
            groups.append(PcaGroup(name, own, waveforms, member, PrincipalComponents.from_waveforms(waveforms)))
        except EcgError as error:
            problems.append(f"{name}: {error}")
    if not groups:
        raise EcgError(problems[-1])
    notes = []
    if unit == "QRS heights":
        notes.append("Some recordings are of unknown scale, so each is divided by the height of its QRS.")
    leads = [{normalize_lead_name(name) for item in group.members for name in item.lead} for group in groups]
    if (common := set.intersection(*leads)) != set.union(*leads):
        # Other lead names are free text, and exported figures show this note.
        standard = [name for name in PAPER_LEADS if name in common]
        remedy = f" To compare like with like, choose the leads {', '.join(standard)}." * bool(standard)
        notes.append(f"The groups have different leads, which alone sets them apart.{remedy}")
    return GroupComparison(tuple(groups), unit, _run_cross_validation(groups), tuple(notes), tuple(problems))


def _select_unit(members: Sequence[Segments]) -> str:
    calibrated = {lead.calibrated for member in members for lead in member.waves.leads}
    return "QRS heights" if len(calibrated) > 1 else "mV" if True in calibrated else "file units"


def _convert_to_unit(segments: Segments, unit: str) -> FloatArray:
    if unit != "QRS heights":
        return segments.waveforms
    amplitude = float(np.nanmedian(np.ptp(segments.waves.compute_median_beats(QRS_OFFSETS_S), axis=1)))
    return segments.waveforms / (amplitude or 1.0)


def _run_cross_validation(groups: Sequence[PcaGroup]) -> Validation | None:
    """Leave each patient out of every group in turn, and assign their recordings."""
    if len(groups) < 2 or min(len(group.patients) for group in groups) < 2:
        return None
    owners = [np.array([item.waves.source.patient for item in g.members]) for g in groups]
    correct = np.zeros((len(groups), REPORTED_COMPONENTS), np.intp)
    for patient in set().union(*(group.patients for group in groups)):
        own = [owner == patient for owner in owners]
        rest = [
            _exclude_waveforms(g.components, g.waveforms, is_patient[g.member])
            for g, is_patient in zip(groups, own, strict=True)
        ]
        for group_index, group in enumerate(groups):
            for member in np.flatnonzero(own[group_index]):
                waveforms = group.waveforms[group.member == member]
                correct[group_index] += (
                    np.argmin([_compute_residuals(item, waveforms) for item in rest], axis=0) == group_index
                )
    return Validation(correct, np.array([len(group.members) for group in groups]))


def _exclude_waveforms(components: PrincipalComponents, waveforms: FloatArray, excluded: Mask) -> PrincipalComponents:
    """Return the components of the other waveforms, at a cost that does not grow with their number."""
    removed = waveforms[excluded] - components.mean
    if not len(removed):
        return components
    count = len(waveforms) - len(removed)
    shift = -removed.sum(axis=0) / count
    scatter = components.covariance * (len(waveforms) - 1) - removed.T @ removed - count * np.outer(shift, shift)
    return PrincipalComponents.from_covariance(components.mean + shift, scatter / max(count - 1, 1))


def _compute_residuals(components: PrincipalComponents, waveforms: FloatArray) -> FloatArray:
    """Return the squared distance from the subspaces of 1 to 10 components."""
    energy = (components.compute_coefficients(waveforms, REPORTED_COMPONENTS) ** 2).sum(axis=0)
    residuals: FloatArray = ((waveforms - components.mean) ** 2).sum() - np.cumsum(energy)
    return residuals
