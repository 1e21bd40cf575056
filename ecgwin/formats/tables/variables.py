"""Named values, as MATLAB, HDF5, NumPy and JSON files hold them, as a table."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ecgwin.core.array_types import FloatArray
from ecgwin.formats.channel_names import is_ecg_name, is_other_signal_name, split_words
from ecgwin.formats.tables.metadata import parse_metadata
from ecgwin.formats.tables.table import Column, Table
from ecgwin.formats.tables.timestamps import is_time_column_name
from ecgwin.formats.text.clocks import ClockParser, parse_datetime
from ecgwin.formats.text.layout import split_name_and_unit
from ecgwin.formats.validation import MAX_CHANNELS, NoEcgError, check_count

type Variables = dict[str, Any]
"""By dotted name: numbers, strings, lists of strings, numeric arrays and `ClockArray`s."""

MIN_SAMPLES = 100

_LABELS_NAME = re.compile(r"(chan|channel|lead|sig|signal)?(labels?|names?)|leads|channels|columns")
_UNITS_NAME = re.compile("units?")
_BLOCK_CELLS = 1 << 20
_MAX_FACTS = 2000


@dataclass(frozen=True, eq=False)
class ClockArray:
    """Dates or times of day, in seconds. `example` is the first as it was written."""

    values_s: FloatArray
    period_s: float | None
    example: str


def parse_clock_array(texts: Sequence[Any]) -> ClockArray | None:
    example = next((text for text in texts if text), None)
    parser = ClockParser()
    if not isinstance(example, str) or parser.parse_time_s(example) is None:
        return None
    values_s = [parser.parse_time_s(text) if isinstance(text, str) else None for text in texts]
    return ClockArray(np.array(values_s, np.float64), parser.get_period_s(example), example)


def convert_array(name: str, array: NDArray[Any]) -> Variables:
    """Return an array as variables: one for each field, with single elements as scalars and text as strings."""
    variables: Variables = {}
    for field in array.dtype.names or ():
        variables |= convert_array(f"{name}.{field}" if name else field, array[field])
    if array.dtype.kind in "SUO" and array.size <= MAX_CHANNELS:
        texts = [item.decode(errors="replace") if isinstance(item, bytes) else str(item) for item in array.flat]
        variables[name] = texts[0] if len(texts) == 1 else texts
    elif array.dtype.kind in "iuf":
        variables[name] = array.item() if array.size == 1 else array.squeeze()
    return variables


def get_leaf_name(name: str) -> str:
    """Return the last part of a dotted name, in lowercase and without punctuation."""
    return "".join(split_words(name.rpartition(".")[2]))


def build_table(variables: Variables) -> Table:
    """Return the arrays that are as long as the ECG, which is the array named as one or else the longest."""
    arrays = {
        name: np.atleast_2d(value if value.shape[-1] >= value.shape[0] else value.T)
        for name, value in variables.items()
        if isinstance(value, np.ndarray)
        and value.dtype.kind in "iuf"
        and 1 <= value.ndim <= 2
        and value.size
        and max(value.shape) >= MIN_SAMPLES
    }
    if not arrays:
        names = ", ".join(
            f"{name[:40]} of shape {value.shape}".strip()
            if isinstance(value, np.ndarray)
            else " ".join(name[:40].split())
            for name, value in list(variables.items())[:10]
        )
        raise NoEcgError(f"it has no array of {MIN_SAMPLES} or more samples{names and f', only {names}'}")
    ecg_name = max(
        arrays,
        key=lambda name: (is_ecg_name(name), not is_other_signal_name(name), arrays[name].shape[1]),
    )
    length = arrays[ecg_name].shape[1]
    arrays = {name: rows for name, rows in arrays.items() if rows.shape[1] == length}
    check_count(sum(map(len, arrays.values())), MAX_CHANNELS, "channels")
    columns = [column for name, rows in arrays.items() for column in _describe_rows(variables, name, len(rows))]
    series = [row for rows in arrays.values() for row in rows]
    facts = [f"{name}: {value}" for name, value in variables.items() if isinstance(value, str | int | float)]
    metadata = parse_metadata(facts[:_MAX_FACTS], is_structured=True)
    for name, value in variables.items():
        if isinstance(value, ClockArray) and len(value.values_s) == length:
            columns.append(Column(name, is_clock=True, clock_period_s=value.period_s))
            series.append(value.values_s)
            metadata = replace(metadata, started_at=metadata.started_at or parse_datetime(value.example))
    block_rows = _BLOCK_CELLS // len(series)

    def iter_blocks(indices: Sequence[int], _: bool) -> Iterator[FloatArray]:
        for start in range(0, length, block_rows):
            yield np.stack([series[index][start : start + block_rows] for index in indices], 1, dtype=np.float64)

    return Table(columns, next(iter_blocks(range(len(series)), False)), iter_blocks, metadata)


def _describe_rows(variables: Variables, path: str, row_count: int) -> list[Column]:
    name, unit = split_name_and_unit(path)
    if is_time_column_name(name.rpartition(".")[2]):
        name = name.rpartition(".")[2]
    elif name.endswith(("mV", "uV")):
        unit = name[-2:]
    labels = _find_strings(variables, _LABELS_NAME, path, row_count)
    units = _find_strings(variables, _UNITS_NAME, path, row_count)
    if row_count == 1 and is_time_column_name(name):
        return [Column(name, unit)]
    return [
        Column(label or (f"{name} {number}".strip() if row_count > 1 and name else name), unit or stated_unit)
        for number, (label, stated_unit) in enumerate(zip(labels, units, strict=True), 1)
    ]


def _find_strings(variables: Variables, pattern: re.Pattern[str], path: str, count: int) -> list[str]:
    """Return `count` strings from a matching variable: an attribute of the array at `path`, or a sibling."""
    for parent in (path, path.rpartition(".")[0], ""):
        for name, value in variables.items():
            texts = [value] if isinstance(value, str) else value
            if isinstance(texts, list) and len(texts) == count and name.rpartition(".")[0] == parent:
                leaf = get_leaf_name(name)
                # A lone "name" is the record's or the patient's, not a channel's.
                if pattern.fullmatch(leaf) and (leaf != "name" or is_ecg_name(texts[0])):
                    return [text.strip() for text in texts]
    return [""] * count
