"""MATLAB and HDF5 files, whose variables follow no standard."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ecgwin.formats import matlab_validation
from ecgwin.formats.contents import Channel, FileContents, Parts
from ecgwin.formats.makers import labchart, opensignals
from ecgwin.formats.tables.assembly import assemble_contents
from ecgwin.formats.tables.variables import Variables, build_table
from ecgwin.formats.validation import capture_warnings, check_size

_SIDECAR_FORMATS = (
    (
        ".info",
        r"Sampling frequency: ([\d.]+)",
        r"^\d+\t(?P<name>[^\t]+)\t(?P<gain>[\d.e+]+)\t(?P<base>-?\d+)\t(?P<unit>.*)",
    ),
    (
        ".hea",
        r"^\S+ \d+ ([\d.]+)",
        r"^\S+ 16\S* (?P<gain>[\d.e+]+)\S*/(?P<unit>\S+) \d+ (?P<base>-?\d+)(?: \S+){3} (?P<name>.*)",
    ),
)
_MAX_DEPTH = 8


def read(path: Path) -> Parts:
    """Read a file of version 4 to 7."""
    from scipy.io import loadmat

    matlab_validation.validate_file(path)
    with capture_warnings():
        loaded = loadmat(path, simplify_cells=True)
    return _build_parts(path, dict(_iter_variables({key: loaded[key] for key in loaded if key[:2] != "__"}, "", 0)))


def read_hdf5(path: Path) -> Parts:
    """Read a file of version 7.3, or any other HDF5 file."""
    from ecgwin.formats import hdf5

    return _build_parts(path, hdf5.load_variables(path))


def _build_parts(path: Path, variables: Variables) -> Parts:
    if channels := _read_physionet_channels(path, variables.get("val")):
        return [("", FileContents(channels))]
    if "isi" in variables and isinstance(unit := variables.get("isi_units"), str):  # AcqKnowledge's export
        variables["sample interval"] = f"{variables['isi']} {unit}"
    return labchart.read_matlab_parts(variables) or [
        ("", assemble_contents(opensignals.build_hdf5_table(variables) or build_table(variables)))
    ]


def _iter_variables(value: Any, name: str, depth: int) -> Iterator[tuple[str, Any]]:
    """Yield the values in structs and cell arrays, with dotted names."""
    if isinstance(value, np.ndarray) and value.dtype.kind in "OU":
        value = value.ravel().tolist()
    if isinstance(value, list) and not all(isinstance(item, str) for item in value):
        value = dict(enumerate(value, 1))
    if not isinstance(value, dict):
        yield name, value
    elif depth < _MAX_DEPTH:
        for key, inner in value.items():
            yield from _iter_variables(inner, f"{name}.{key}" if name else key, depth + 1)


def _read_physionet_channels(path: Path, rows: Any) -> list[Channel]:
    """Return channels described by PhysioNet's sidecar file, which holds the rate, names and gains."""
    if not isinstance(rows, np.ndarray) or not 1 <= rows.ndim <= 2:
        return []
    rows = np.atleast_2d(rows if rows.shape[-1] >= rows.shape[0] else rows.T)
    for suffix, rate_pattern, row_pattern in _SIDECAR_FORMATS:
        sidecar_path = path.with_suffix(suffix)
        if not sidecar_path.is_file():
            continue
        check_size(sidecar_path, limit_mb=1)
        text = sidecar_path.read_text(encoding="utf-8", errors="replace")
        rate, channel_matches = (re.search(rate_pattern, text), list(re.finditer(row_pattern, text, re.MULTILINE)))
        if rate and len(channel_matches) == len(rows):
            return [
                Channel(
                    channel_match["name"],
                    channel_match["unit"] if float(channel_match["gain"]) else "",
                    float(rate[1]),
                    np.where(
                        row == -32768,
                        np.nan,
                        (row - float(channel_match["base"])) / (float(channel_match["gain"]) or 1),
                    ),
                )
                for channel_match, row in zip(channel_matches, rows, strict=True)
            ]
    return []
