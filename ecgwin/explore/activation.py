"""Activation times at the electrodes, and the bands of an isochronal map."""

import re
from dataclasses import dataclass

import numpy as np

from ecgwin.core.array_types import FloatArray, IntArray
from ecgwin.core.errors import EcgError
from ecgwin.explore.electrode_maps import Surface
from ecgwin.explore.point_cloud import PointCloud
from ecgwin.explore.waveforms import select_even_indices

AVERAGED_BEATS = 20
MAX_BANDS = 12


@dataclass(frozen=True, eq=False)
class Patch:
    """A planar polygon of a surface. `band` is None if a bad electrode leaves its time unknown."""

    corners: FloatArray
    band: int | None


def compute_group_activation_ms(cloud: PointCloud, surface: Surface | None) -> dict[str, FloatArray]:
    """Return each group's activation times, or nothing if the surface's nodes are not the electrodes."""
    leads = cloud.beats.sources[0].recording.leads
    electrodes = len(leads)
    numbered = {_parse_node_index(lead.name) for lead in leads} == set(range(electrodes))
    if surface is None:
        return {}
    if len(surface.nodes) == electrodes and numbered:
        rows = {name: np.flatnonzero(cloud.beat_group == n) for n, name in enumerate(cloud.groups)}
        return {name: compute_activation_ms(cloud, beats) for name, beats in rows.items()}
    if any(source.site is not None for source in cloud.beats.sources):
        return {}
    if not numbered:
        raise EcgError("electrode names must be node numbers to match the geometry")
    raise EcgError(f"geometry node count must equal the map's {electrodes} electrodes, got {len(surface.nodes)}")


def compute_activation_ms(cloud: PointCloud, beat_rows: IntArray) -> FloatArray:
    """Return each electrode's mean time of steepest downslope after QRS onset, in ms; NaN if excluded."""
    times_ms = []
    for row in beat_rows[select_even_indices(len(beat_rows), AVERAGED_BEATS)]:
        leads = cloud.get_leads(cloud.beats.sources[cloud.beats.source[row]])
        span_s = cloud.complexes.start_s[row], cloud.complexes.end_s[row]
        slopes = np.diff([lead.between(*span_s) for lead in leads])
        steepest_ms = 1000 * (_interpolate_argmin(slopes) + 0.5) / leads[0].rate_hz
        times_ms.append(np.where(slopes.min(axis=1) < 0, steepest_ms, np.nan))
    at_nodes = np.full(len(cloud.beats.sources[0].recording.leads), np.nan)
    at_nodes[[_parse_node_index(name) for name in cloud.electrodes]] = np.mean(times_ms, axis=0)
    return at_nodes


def compute_band_edges_ms(times_ms: FloatArray) -> FloatArray:
    """Return round edges for at most `MAX_BANDS` bands. The first and last bands are unbounded."""
    known = times_ms[np.isfinite(times_ms)]
    earliest, latest = np.percentile(known, [1, 99]) if len(known) else (0, 0)
    step = next(
        (candidate for candidate in (1, 2, 3, 5, 10, 20, 50) if latest - earliest < candidate * (MAX_BANDS - 1)), 500
    )
    edges: FloatArray = np.arange(earliest // step, latest // step + 2) * step
    return edges


def compute_isochrones(surface: Surface, times_ms: FloatArray, edges_ms: FloatArray) -> list[Patch]:
    """Cut each triangle along the level sets of the activation time."""
    patches = []
    for triangle in np.column_stack([surface.nodes, times_ms])[surface.triangles]:
        if np.isnan(triangle).any():
            patches.append(Patch(triangle[:, :3], None))
            continue
        limits_ms = triangle[:, 3].min(), triangle[:, 3].max()
        first, last = np.searchsorted(edges_ms[1:-1], limits_ms, side="right")
        rest = list(triangle)
        for band in range(first, last):
            earlier, rest = _split_polygon(rest, edges_ms[band + 1])
            patches.append(Patch(np.array(earlier)[:, :3], band))
        patches.append(Patch(np.array(rest)[:, :3], int(last)))
    return patches


def _parse_node_index(electrode: str) -> int:
    """Return the row of the node that "12", "E12" or "column 12" lies on."""
    return int(re.sub("[^0-9]", "", electrode) or 0) - 1


def _split_polygon(corners: list[FloatArray], level_ms: float) -> tuple[list[FloatArray], list[FloatArray]]:
    """Return the parts of a polygon before and after a time. A corner is x, y, z and its time."""
    earlier: list[FloatArray] = []
    later: list[FloatArray] = []
    for corner, following in zip(corners, [*corners[1:], corners[0]], strict=True):
        (earlier if corner[3] < level_ms else later).append(corner)
        if (corner[3] < level_ms) != (following[3] < level_ms):
            crossing = corner + (following - corner) * (level_ms - corner[3]) / (following[3] - corner[3])
            earlier.append(crossing)
            later.append(crossing)
    return earlier, later


def _interpolate_argmin(rows: FloatArray) -> FloatArray:
    """Return the fractional index of each row's minimum, by parabolic interpolation."""
    lowest = rows.argmin(axis=1)
    padded = np.pad(rows, ((0, 0), (1, 1)), mode="reflect")
    before, center, after = (padded[np.arange(len(rows)), lowest + step] for step in range(3))
    position: FloatArray = lowest + (before - after) / np.maximum(2 * (before - 2 * center + after), 1e-12)
    return position
