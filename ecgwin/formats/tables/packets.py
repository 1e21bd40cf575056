"""Tables in which each row is a packet: a time stamp and consecutive samples of one signal."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ecgwin.core.array_types import FloatArray
from ecgwin.formats.channel_names import is_ecg_name, is_other_signal_name
from ecgwin.formats.tables.table import Column, Table
from ecgwin.formats.tables.timestamps import TimestampTracker, is_time_column_name

_MIN_PACKET_SAMPLES = 3
_MIN_ROWS = 8
_MAX_SEAM_RATIO = 0.75
"""Of the step from a row's last cell to the next row's first, to the step within a column. Leads give 1 or more."""


def unpack_packets(table: Table) -> Table:
    """Return a table with one sample in each row. A table whose columns are separate signals is returned as is."""
    if len(table.columns) < _MIN_PACKET_SAMPLES or len(table.head) < _MIN_ROWS:
        return table
    clock_indices, groups = [], dict[str, list[int]]()
    for index, column in enumerate(table.columns):
        stem = re.sub(r"[\W_]*\d+\W*$", "", column.name)
        if column.is_clock or is_time_column_name(column.name):
            clock_indices.append(index)
        elif column.is_signal and not is_other_signal_name(stem):
            groups.setdefault(stem, []).append(index)
    stem, sample_indices = max(groups.items(), key=lambda group: len(group[1]), default=("", []))
    if len(sample_indices) < _MIN_PACKET_SAMPLES:
        return table
    # Sorted as text, "sample_10" comes before "sample_2".
    sample_indices.sort(key=lambda index: [int(digits) for digits in re.findall(r"\d{1,9}", table.columns[index].name)])
    while sample_indices and TimestampTracker.from_column("", "", table.head[:, sample_indices[0]]):
        clock_indices.append(sample_indices.pop(0))
    is_named_packet = bool(clock_indices) and stem.casefold().endswith(("sample", "samples"))
    if len(sample_indices) < _MIN_PACKET_SAMPLES or not (
        is_named_packet or _is_continuous_across_rows(table.head[:, sample_indices])
    ):
        return table
    indices, width = [*clock_indices, *sample_indices], len(sample_indices)

    def iter_blocks(selected: Sequence[int], keep_empty_rows: bool) -> Iterator[FloatArray]:
        return (_unpack_rows(block, width)[:, selected] for block in table.iter_blocks(indices, keep_empty_rows))

    columns = [replace(table.columns[index], is_signal=False) for index in clock_indices]
    columns.append(Column(stem if is_ecg_name(stem) else "", table.columns[sample_indices[0]].unit))
    return replace(table, columns=columns, head=_unpack_rows(table.head[:, indices], width), iter_blocks=iter_blocks)


def _is_continuous_across_rows(rows: FloatArray) -> bool:
    """Return whether the rows, joined end to end, are smoother than each column is."""
    rows = np.where(np.isfinite(rows), rows, np.nan)
    last = rows[np.arange(len(rows)), np.maximum(_count_samples(rows) - 1, 0).astype(np.intp)]
    steps = [np.abs(step) for step in (rows[1:, 0] - last[:-1], np.diff(rows, axis=1), np.diff(rows, axis=0))]
    if not all(np.isfinite(step).any() for step in steps):
        return False
    seam, within_row, within_column = map(np.nanmean, steps)
    return bool(max(seam, within_row) < _MAX_SEAM_RATIO * within_column and seam < 3 * within_row)


def _count_samples(rows: FloatArray) -> FloatArray:
    """Return each row's length without its trailing empty cells. A row with no number is a whole lost packet."""
    counts: FloatArray = rows.shape[1] - np.argmax(np.isfinite(rows[:, ::-1]), axis=1)
    return counts


def _unpack_rows(block: FloatArray, width: int) -> FloatArray:
    """Spread the last `width` cells of each row over as many rows. Only the first keeps the other cells."""
    samples = block[:, -width:]
    unpacked = np.full((len(block), width, block.shape[1] - width + 1), np.nan)
    unpacked[:, 0, :-1], unpacked[:, :, -1] = block[:, :-width], samples
    return unpacked[np.arange(width) < _count_samples(samples)[:, None]]
