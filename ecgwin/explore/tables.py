"""Export results as CSV tables, and import ST-T limits."""

import csv
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import chain
from pathlib import Path

import numpy as np

from ecgwin.core.array_types import FloatArray
from ecgwin.core.errors import EcgError
from ecgwin.core.labels import Beat
from ecgwin.core.progress import Progress, ignore_progress
from ecgwin.explore.beat_pca import BeatPca
from ecgwin.explore.comparison import REPORTED_COMPONENTS, GroupComparison
from ecgwin.explore.electrode_maps import read_cells
from ecgwin.explore.manifold import Manifold, compute_separation
from ecgwin.explore.pca import PrincipalComponents
from ecgwin.explore.segments import SegmentLimits
from ecgwin.explore.sources import Source
from ecgwin.formats import escape_cell, write_atomically
from ecgwin.formats.anonymization import anonymize_lead_names
from ecgwin.formats.text.cells import parse_number

type Table = Iterable[Sequence[object]]
"""Rows, the header first."""
COMPONENT_COUNTS = range(1, REPORTED_COMPONENTS + 1)
LIMIT_COLUMNS = ("source", "j_ms", "t_end_ms")
_BLOCK_ROWS = 1 << 16


def build_comparison_tables(comparison: GroupComparison, denoising_count: int) -> dict[str, Table]:
    groups = comparison.groups
    tables = _build_component_tables({group.name: (group.components, group.waveforms) for group in groups})
    tables["limits"] = [
        ("group", *LIMIT_COLUMNS, "by_hand"),
        *(
            (
                escape_cell(name),
                escape_cell(item.waves.source.export_name),
                *_convert_to_ms(item.limits),
                int(item.limits.is_manual),
            )
            for name, item in comparison.members
        ),
    ]
    tables["denoised"] = _build_denoised_table(comparison, denoising_count)
    if validation := comparison.validation:
        tables["validation"] = [
            ("components", "group", "recordings", "assigned_right"),
            *(
                (
                    count,
                    escape_cell(group.name),
                    validation.total_counts[row],
                    validation.correct_counts[row, count - 1],
                )
                for count in COMPONENT_COUNTS
                for row, group in enumerate(groups)
            ),
        ]
    return tables


def build_assignment_table(distances: Mapping[Source, Mapping[str, float]]) -> Table:
    """Return the distances of new recordings, each given with its nearest group first."""
    yield ("source", "group", "rms_distance", "nearest")
    for source, groups in distances.items():
        for rank, (group, distance) in enumerate(groups.items()):
            yield (escape_cell(source.export_name), escape_cell(group), f"{distance:.4g}", int(rank == 0))


def _build_denoised_table(comparison: GroupComparison, count: int) -> Table:
    """Yield each segment reconstructed from its group's first `count` components."""
    yield ("group", "source", "lead", "time_s", *_make_column_names("v", comparison.groups[0].waveforms.shape[1]))
    for group in comparison.groups:
        reconstructed = iter(group.components.reconstruct_waveforms(group.waveforms, count))
        for member in group.members:
            source = member.waves.source
            lead_names = anonymize_lead_names(source.recording.leads)
            for lead, time_s in zip(member.lead, member.time_s, strict=True):
                names = map(escape_cell, (group.name, source.export_name, lead if source.is_map else lead_names[lead]))
                yield (*names, f"{time_s:.3f}", *_format_numbers(next(reconstructed)))


def build_beat_pca_tables(pca: BeatPca) -> dict[str, Table]:
    def iter_coefficient_rows() -> Iterator[Sequence[object]]:
        yield ("time_s", "beat", *_make_column_names("c", REPORTED_COMPONENTS))
        labels = np.array([beat.label for beat in Beat], object)[pca.beats.get_kinds()]
        yield from _iter_rows([pca.beats.time_s.round(4), labels], pca.coefficients)

    tables = _build_component_tables({pca.source.export_name: (pca.components, pca.waveforms)})
    return {**tables, "coefficients": iter_coefficient_rows()}


def build_manifold_tables(
    manifold: Manifold, linear: bool, activation_ms: Mapping[str, FloatArray]
) -> dict[str, Table]:
    cloud, coordinates = manifold.cloud, manifold.linear if linear else manifold.coordinates
    sources = np.array(list(map(cache(escape_cell), manifold.get_track_names())), object)[cloud.track]
    header = ("source", "sample", *_make_column_names("c", coordinates.shape[1]))
    tables: dict[str, Table] = {"coordinates": chain([header], _iter_rows([sources, cloud.sample], coordinates))}
    tables["singular_values"] = [
        ("coordinate", "singular_value"),
        *enumerate(_format_numbers(manifold.singular_values)),
    ]
    if group_separation := compute_separation(coordinates, cloud.track, cloud.track_group):
        names = [escape_cell(name) for name in cloud.groups]
        pairs = ((names[a], names[b], f"{distance:.4g}") for (a, b), distance in group_separation.pairs.items())
        tables["separation"] = [("group", "other_group", "distance"), *pairs]
    if activation_ms:
        tables["activation"] = _build_activation_table(activation_ms)
    return tables


def _build_activation_table(times_ms: Mapping[str, FloatArray]) -> Table:
    yield ("group", "electrode", "activation_ms")
    for name, times in times_ms.items():
        for electrode, time_ms in enumerate(times, 1):
            yield (escape_cell(name), electrode, "" if np.isnan(time_ms) else f"{time_ms:.2f}")


def save_tables(directory: Path, tables: Mapping[str, Table], progress: Progress = ignore_progress) -> None:
    """Write `NAME.csv` for each table: all of them, or none."""
    directory.mkdir(parents=True, exist_ok=True)
    with write_atomically([directory / f"{name}.csv" for name in tables], overwrite=True) as paths:
        for index, (path, table) in enumerate(zip(paths, tables.values(), strict=True)):
            progress(index / len(paths))
            with path.open("w", encoding="utf-8", newline="") as file:
                csv.writer(file, lineterminator="\n").writerows(table)


def read_limits(path: Path) -> dict[str, SegmentLimits]:
    """Read limits by source name from a table like `limits.csv`."""
    rows = read_cells(path)
    names = [[cell.lower() for cell in cells] for cells in rows]
    header = next((row for row, cells in enumerate(names) if set(LIMIT_COLUMNS) <= set(cells)), None)
    if header is None:
        raise EcgError(f"{path}: the header must have the columns {', '.join(LIMIT_COLUMNS)}")
    limits = {}
    for cells in rows[header + 1 :]:
        named = dict(zip(names[header], cells, strict=False))
        source, j_ms, t_end_ms = (named.get("source", ""), *(parse_number(named.get(n, "")) for n in LIMIT_COLUMNS[1:]))
        try:
            if j_ms is None or t_end_ms is None:
                values = [named.get(column, "") for column in LIMIT_COLUMNS[1:]]
                raise EcgError(f"{' and '.join(LIMIT_COLUMNS[1:])} must be numbers, got {values}")
            limits[source] = SegmentLimits(j_ms / 1000, t_end_ms / 1000, is_manual=True)
        except EcgError as error:
            raise EcgError(f"{path}: {source}: {error}") from None
    return limits


def _build_component_tables(ensembles: Mapping[str, tuple[PrincipalComponents, FloatArray]]) -> dict[str, Table]:
    values = _make_column_names("v", len(next(iter(ensembles.values()))[0].mean))
    tables: dict[str, list[Sequence[object]]] = {
        "eigenvalues": [("group", "component", "eigenvalue")],
        "eigenvectors": [("group", "component", *values)],
        "covariance": [("group", "row", *values)],
        "reconstruction": [("group", "components", "explained", "rms_error", "compression")],
    }
    for name, (components, waveforms) in ensembles.items():
        group, size = escape_cell(name), len(waveforms)
        for count in COMPONENT_COUNTS:
            tables["eigenvalues"].append((group, count, components.eigenvalues[count - 1]))
            tables["eigenvectors"].append((group, count, *_format_numbers(components.rms_normalized[count - 1])))
            metrics = (
                components.compute_explained_variance(count),
                components.compute_residual_rms(count),
                components.compute_compression_ratio(size, count),
            )
            tables["reconstruction"].append((group, count, *_format_numbers(np.array(metrics))))
        tables["covariance"] += [(group, n, *_format_numbers(row)) for n, row in enumerate(components.covariance, 1)]
    return dict(tables)


def _iter_rows(columns: Sequence[np.ndarray], numbers: FloatArray) -> Iterator[Sequence[object]]:
    for start in range(0, len(numbers), _BLOCK_ROWS):
        span = slice(start, start + _BLOCK_ROWS)
        yield from zip(
            *(column[span].tolist() for column in columns), *map(_format_numbers, numbers[span].T), strict=True
        )


def _format_numbers(values: FloatArray) -> list[str]:
    return [f"{value:.7g}" for value in values.tolist()]


def _convert_to_ms(limits: SegmentLimits) -> tuple[float, float]:
    return round(1000 * limits.j_s, 1), round(1000 * limits.t_end_s, 1)


def _make_column_names(prefix: str, count: int) -> list[str]:
    return [f"{prefix}{index}" for index in range(1, count + 1)]
