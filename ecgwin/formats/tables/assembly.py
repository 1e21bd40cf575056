"""Finds a table's time base and channels."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import timedelta

import numpy as np

from ecgwin.core.errors import EcgError
from ecgwin.core.recording import Note
from ecgwin.formats.channel_names import is_ecg_name
from ecgwin.formats.contents import RATE_TOLERANCE, Channel, FileContents, Parts
from ecgwin.formats.lazy_samples import insert_gaps, reverse_samples
from ecgwin.formats.tables.packets import unpack_packets
from ecgwin.formats.tables.spool import Spool
from ecgwin.formats.tables.table import Table
from ecgwin.formats.tables.timestamps import TimestampTracker, Timing, is_time_column_name
from ecgwin.formats.validation import NoEcgError, check_count

MAX_ECGS = 10_000

_MAX_PLAUSIBLE_RATE_HZ = 2500


@dataclass(frozen=True)
class _Clock:
    index: int
    tracker: TimestampTracker
    direction: int
    """-1 if the newest row comes first."""


def assemble_parts(tables: Iterable[tuple[str, Callable[[], Table]]]) -> Parts:
    """Assemble each named table. One that fails does not keep the others from being read."""
    parts: Parts = []
    for name, build_table in tables:
        check_count(len(parts) + 1, MAX_ECGS, "or more ECGs")
        try:
            parts.append((name, assemble_contents(build_table())))
        except EcgError as error:
            parts.append((name, error))
    return parts


def assemble_contents(table: Table) -> FileContents:
    table = unpack_packets(table)
    metadata = table.metadata
    clocks, signal_indices = _assign_column_roles(table)
    spool = Spool(len(signal_indices))
    row_count = _read_rows(table, signal_indices, clocks, spool)
    timing = _combine_timings(clocks, metadata.rates_hz)
    rates_hz, conflict = _resolve_rates_hz(metadata.rates_hz, timing)
    rate_hz = rates_hz[0] if len(rates_hz) == 1 else None
    if rate_hz and clocks and not metadata.rates_hz and not table.columns[clocks[0].index].unit:
        _check_not_packets(len(signal_indices), row_count, rate_hz)
    is_reversed = bool(clocks) and clocks[0].direction < 0
    channels = []
    for position, index in enumerate(signal_indices):
        samples = spool.get_column(position, min(row_count, timing.stop) if timing else row_count)
        if timing:
            samples = insert_gaps(samples, timing.run_starts, timing.positions)
        column = table.columns[index]
        name = column.name or (f"column {column.number or index + 1}" if len(signal_indices) > 1 else "")
        if len(signal_indices) == 1 and metadata.lead and (not name or is_ecg_name(metadata.lead)):
            name = metadata.lead
        channels.append(
            Channel(name, column.unit or metadata.unit, rate_hz, reverse_samples(samples) if is_reversed else samples)
        )
    started_at = metadata.started_at
    if is_reversed and started_at and table.columns[clocks[0].index].is_clock:
        started_at = started_at - timedelta(seconds=(len(channels[0].samples) - 1) / rate_hz) if rate_hz else None
    notes = [
        Note((timing.get_position(row) if timing else row) / rate_hz, text) for row, text in table.row_notes if rate_hz
    ]
    return FileContents(
        channels,
        started_at,
        metadata.subject,
        notes,
        [*(timing.warnings if timing else ()), *table.warnings],
        conflict or table.missing_rate_reason,
        rates_hz if conflict else (),
    )


def _check_not_packets(channel_count: int, row_count: int, rate_hz: float) -> None:
    """Reject what may be packets that are too noisy to be recognized, with milliseconds taken for microseconds."""
    if channel_count > 2 and rate_hz > _MAX_PLAUSIBLE_RATE_HZ and row_count < rate_hz:
        raise EcgError(
            f"its rows are either {channel_count} channels that last {row_count / rate_hz:.2g} s in all, or packets of "
            f"{channel_count} samples; give the time column a unit, or name the others sample_1, sample_2 and so on"
        )


def _assign_column_roles(table: Table) -> tuple[list[_Clock], list[int]]:
    """Return the best clock, followed by a packet counter if there is one, and the columns that may be signals."""
    clocks, signal_indices = [], []
    for index, column in enumerate(table.columns):
        name = column.name
        if clock := _find_clock(table, index):
            clocks.append(clock)
        elif column.is_signal and not column.is_clock and (is_ecg_name(name) or not is_time_column_name(name)):
            signal_indices.append(index)
    if not signal_indices:
        raise NoEcgError("it has times, but no column of samples")
    clocks.sort(
        key=lambda clock: (
            clock.tracker.unit_s is None,
            clock.direction < 0,
            round(clock.tracker.relative_jitter, 2),
            table.columns[clock.index].is_clock,
        )
    )
    return clocks[:1] + [clock for clock in clocks[1:] if clock.tracker.is_counter][:1], signal_indices


def _find_clock(table: Table, index: int) -> _Clock | None:
    column, values = table.columns[index], table.head[:, index]
    if is_ecg_name(column.name) and not column.is_clock:
        return None
    name, unit = ("time", "s") if column.is_clock else (column.name, column.unit)
    stated_hz = table.metadata.rates_hz[0] if len(table.metadata.rates_hz) == 1 else None
    steps = np.diff(values[np.isfinite(values)])
    direction = -1 if (steps < 0).sum() > (steps > 0).sum() else 1
    tracker = TimestampTracker.from_column(
        name, unit, direction * values, column.clock_period_s, stated_hz, is_wall_clock=column.is_clock
    )
    return _Clock(index, tracker, direction) if tracker else None


def _read_rows(table: Table, signal_indices: list[int], clocks: list[_Clock], spool: Spool) -> int:
    """Store every row, and return how many there are up to the last that has a number in it."""
    zeros, gains = np.array([(table.columns[index].zero, table.columns[index].gain) for index in signal_indices]).T
    is_scaled = zeros.any() or (gains != 1).any()
    total_count = filled_count = 0
    has_samples = False
    for block in table.iter_blocks([*signal_indices, *(clock.index for clock in clocks)], not clocks):
        values = block[:, : len(signal_indices)]
        spool.append_rows((values - zeros) * gains if is_scaled else values)
        for clock, stamps in zip(clocks, block.T[len(signal_indices) :], strict=True):
            clock.tracker.add_timestamps(clock.direction * stamps)
        has_samples = has_samples or bool(np.isfinite(values).any())
        if len(block) and np.isfinite(block[-1]).any():
            filled_count = total_count + len(block)
        elif len(filled := np.flatnonzero(np.isfinite(block).any(axis=1))):
            filled_count = total_count + int(filled[-1]) + 1
        total_count += len(block)
    if not has_samples:
        raise NoEcgError("it holds no samples")
    return filled_count


def _combine_timings(clocks: list[_Clock], stated_hz: tuple[float, ...]) -> Timing | None:
    """Return the best clock's timing. A packet counter adds the losses that are too short for that clock to show."""
    timing, counted, *_ = *(clock.tracker.compute_timing(stated_hz) for clock in clocks), None, None
    if timing and counted and len(timing.run_starts) == 1 and clocks[0].tracker.relative_jitter > 1:
        rate_hz = timing.rate_hz
        if rate_hz and rate_hz not in stated_hz:
            rate_hz *= counted.get_position(counted.stop) / counted.stop
        return replace(counted, rate_hz=rate_hz, rate_uncertainty=timing.rate_uncertainty, warnings=timing.warnings)
    return timing


def _resolve_rates_hz(stated_hz: tuple[float, ...], timing: Timing | None) -> tuple[tuple[float, ...], str]:
    """Return the sampling rate; or no rate; or the conflicting rates and a description of the conflict."""
    stated_text = " and ".join(f"{rate_hz:g} Hz" for rate_hz in stated_hz[:4])
    if not timing or not timing.rate_hz:
        return stated_hz, f"its header gives the sampling rates {stated_text}" if len(stated_hz) > 1 else ""
    measured_hz = timing.rate_hz
    closest_hz = min(stated_hz, key=lambda rate_hz: abs(rate_hz - measured_hz), default=measured_hz)
    if abs(measured_hz / closest_hz - 1) <= RATE_TOLERANCE + timing.rate_uncertainty:
        return (closest_hz,), ""
    return (*stated_hz, measured_hz), f"its header states {stated_text}, but its time stamps show {measured_hz:.5g} Hz"
