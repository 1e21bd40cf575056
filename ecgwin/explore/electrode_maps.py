"""The Utah `ts` files of many-electrode recordings, and the geometry that goes with them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ecgwin.core.array_types import FloatArray, IntArray
from ecgwin.core.errors import EcgError
from ecgwin.core.recording import Lead, Recording
from ecgwin.formats import RateRequiredError
from ecgwin.formats.channel_names import get_mv_per_unit, split_words
from ecgwin.formats.text.cells import detect_separator, open_text, parse_number, split_cells
from ecgwin.formats.validation import MAX_CHANNELS, ChannelPreview, check_timing, convert_decode_errors

BAD_ELECTRODE = 1
MAX_TRIANGLES = 20_000
QRS_ONSET, QRS_END, T_END = 2, 4, 7


@dataclass(frozen=True)
class Fiducials:
    """One beat's fiducial points, as stored in its file."""

    qrs_start_s: float
    qrs_end_s: float
    t_end_s: float | None = None


@dataclass(frozen=True, eq=False)
class ElectrodeMap:
    recording: Recording
    """Electrodes in the file's order, named by their numbers."""
    label: str = ""
    bad: frozenset[str] = frozenset()
    fiducials: tuple[Fiducials, ...] = ()


@dataclass(frozen=True, eq=False)
class Surface:
    nodes: FloatArray
    """x, y and z of each."""
    triangles: IntArray
    """Three rows of `nodes` in each."""


def read_map(path: Path, rate_hz: float | None = None) -> ElectrodeMap | None:
    """Read a MATLAB file that holds a `ts` struct. Return None for any other file."""
    if path.suffix.lower() != ".mat" or not path.is_file():
        return None
    from scipy.io import loadmat

    from ecgwin.formats import matlab_validation

    with convert_decode_errors("it is not readable as MATLAB"):
        matlab_validation.validate_file(path)
        ts = loadmat(path, variable_names=["ts"], simplify_cells=True).get("ts")
        return _parse_electrode_map(ts, rate_hz) if isinstance(ts, dict) and "potvals" in ts else None


def read_surface(path: Path) -> Surface:
    """Read a `.pts` and `.fac` pair, named by either file."""
    nodes = _read_xyz_columns(_get_sibling_path(path, ".pts"))
    faces_path = _get_sibling_path(path, ".fac")
    faces = _read_xyz_columns(faces_path)
    if len(invalid := faces[(faces % 1 != 0) | (faces < 1) | (faces > len(nodes))]):
        raise EcgError(f"{faces_path.name}: triangle nodes must be integers from 1 to {len(nodes)}, got {invalid[0]:g}")
    if len(faces) > MAX_TRIANGLES:
        raise EcgError(f"{faces_path.name}: triangle count must be at most {MAX_TRIANGLES:,}, got {len(faces):,}")
    return Surface(nodes, faces.astype(np.intp) - 1)


def read_sites(path: Path, count: int) -> FloatArray:
    """Read the positions of pacing sites: a line of x, y and z for each recording."""
    sites = _read_xyz_columns(path)
    if len(sites) != count:
        raise EcgError(f"{path.name}: pacing site count must equal the recording count, {count}, got {len(sites)}")
    return sites


def read_cells(path: Path) -> list[list[str]]:
    """Return the cells of a small table's nonempty rows, detecting the separator."""
    with open_text(path) as file:
        lines = [line.strip() for line in file if line.strip(" \t\n,;") and not line.startswith("```")]
    separator = detect_separator(lines)
    return [split_cells(line, separator) for line in lines]


def _parse_electrode_map(ts: dict[str, Any], rate_hz: float | None) -> ElectrodeMap:
    potentials = np.atleast_2d(np.asarray(ts["potvals"], np.float32, order="C"))
    if potentials.ndim != 2 or not potentials.size:
        raise EcgError(f"potvals must be a nonempty matrix of electrodes by samples, got shape {potentials.shape}")
    if len(potentials) > MAX_CHANNELS:
        raise EcgError(f"electrode count must be at most {MAX_CHANNELS}, got {len(potentials)}")
    if rate_hz is None:
        if not np.size(ts.get("samplefrequency", ())):
            raise RateRequiredError([ChannelPreview("1", "", potentials[0])])
        rate_hz = float(ts["samplefrequency"])
    check_timing(rate_hz)
    scale = get_mv_per_unit(_normalize_text(ts.get("unit")))
    potentials *= scale or 1.0
    potentials[np.isinf(potentials)] = np.nan
    leads = (Lead(str(count), rate_hz, row, scale is not None) for count, row in enumerate(potentials, 1))
    marks = np.ravel(ts.get("leadinfo", ()))[: len(potentials)]
    bad = frozenset(str(row + 1) for row in np.flatnonzero(marks == BAD_ELECTRODE))
    fiducials = _parse_fiducials(ts.get("fids", ()), rate_hz, potentials.shape[1])
    return ElectrodeMap(Recording(tuple(leads)), _normalize_text(ts.get("label")), bad, fiducials)


def _parse_fiducials(fids: Any, rate_hz: float, frames: int) -> tuple[Fiducials, ...]:
    """Pair each QRS onset with the ends that follow it before the next onset."""
    entries = [fids] if isinstance(fids, dict) else list(fids)

    def get_times_s(kind: int) -> list[float]:
        # A mark is a MATLAB frame, counted from one; some files give one for each electrode.
        values = [item["value"] for item in entries if item["type"] == kind and np.size(item["value"])]
        marks = (float(np.median(value)) - 1 for value in values)
        return sorted({round(mark) / rate_hz for mark in marks if -1 <= mark <= frames})

    onsets, ends, t_ends = get_times_s(QRS_ONSET), get_times_s(QRS_END), get_times_s(T_END)
    beats = []
    for onset, limit in zip(onsets, [*onsets[1:], np.inf], strict=False):
        if end := next((item for item in ends if onset < item <= limit), None):
            beats.append(Fiducials(onset, end, next((item for item in t_ends if end < item <= limit), None)))
    return tuple(beats)


def _normalize_text(value: object) -> str:
    return " ".join(value.split()) if isinstance(value, str) else ""


def _get_sibling_path(path: Path, suffix: str) -> Path:
    return path.with_suffix(suffix.upper() if path.suffix.isupper() else suffix)


def _read_xyz_columns(path: Path) -> FloatArray:
    """Read the columns x, y and z, or else the first three, below any header. map3d may put a group number fourth."""
    with convert_decode_errors(f"{path.name}: it cannot be read"):
        rows = read_cells(path)
    columns, points = [0, 1, 2], []
    for cells in rows:
        names = ["".join(split_words(cell)) for cell in cells]
        numbers = [parse_number(cells[column]) if column < len(cells) else None for column in columns]
        if {"x", "y", "z"} <= set(names):
            columns = [names.index(axis) for axis in "xyz"]
        elif None not in numbers and np.isfinite(np.array(numbers)).all():
            points.append(numbers)
        elif points or sum(any(map(str.isdigit, cell)) for cell in cells[:3]) > 1:
            raise EcgError(f"{path.name}: each line must have three finite numbers, got {' '.join(cells)[:60]!r}")
    if not points:
        raise EcgError(f"{path.name}: it has no line of three numbers")
    return np.array(points, np.float64)
