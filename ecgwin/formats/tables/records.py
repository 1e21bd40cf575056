"""Records that each hold a list of samples: the packets of one ECG, its leads, or separate ECGs."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from ecgwin.formats.channel_names import is_ecg_name, is_other_signal_name
from ecgwin.formats.contents import Parts
from ecgwin.formats.makers import fitbit, movesense, withings
from ecgwin.formats.tables.assembly import assemble_parts
from ecgwin.formats.tables.table import Table
from ecgwin.formats.tables.timestamps import is_time_column_name
from ecgwin.formats.tables.variables import ClockArray, Variables, build_table, get_leaf_name, parse_clock_array
from ecgwin.formats.validation import NoEcgError

_MAX_PACKET_SAMPLES = 2048
_LABEL_NAMES = ("lead", "leadname", "name", "label", "channel")
_MAKERS = (withings.add_metadata, fitbit.add_metadata, movesense.add_metadata)


def assemble_records(records: Sequence[Variables], shared: Variables) -> Parts:
    """Return the ECGs in `records`. `shared` holds the variables that apply to all of them."""
    sample_counts = Counter[str]()
    for record in records:
        for name, value in record.items():
            if isinstance(value, np.ndarray) and not is_time_column_name(get_leaf_name(name)):
                sample_counts[name] += len(value)
    if not sample_counts:
        raise NoEcgError("it holds no samples")
    key = max(sample_counts, key=lambda name: (is_ecg_name(name), not is_other_signal_name(name), sample_counts[name]))
    records = [record for record in records if isinstance(record.get(key), np.ndarray) and len(record[key])]
    labels = [_get_label(record) for record in records]
    if len(set(labels)) == len(labels) > 1 and any(map(is_ecg_name, labels)):
        variable_sets = [shared | _join_leads(records, labels, key)]
    elif len(records) > 1 and np.median([len(record[key]) for record in records]) <= _MAX_PACKET_SAMPLES:
        by_label: dict[str, list[Variables]] = {}
        for label, record in zip(labels, records, strict=True):
            by_label.setdefault(label, []).append(record)
        # Packets of several sensors or leads may alternate.
        label = max(by_label, key=lambda label: (is_ecg_name(label), not is_other_signal_name(label)))
        variable_sets = [shared | _join_packets(by_label[label], key)]
    else:
        variable_sets = [shared | record for record in records]
    return assemble_parts(
        (str(number) if len(variable_sets) > 1 else "", partial(build_maker_table, variables))
        for number, variables in enumerate(variable_sets, 1)
    )


def build_maker_table(variables: Variables) -> Table:
    """Return the table of one ECG, with the facts that its maker documents and does not write."""
    for add_metadata in _MAKERS:
        variables = add_metadata(variables)
    return build_table(variables)


def _get_label(record: Variables) -> str:
    labels = (value for name, value in record.items() if get_leaf_name(name) in (*_LABEL_NAMES, "sensor", "uri"))
    return next((label for label in labels if isinstance(label, str)), "")


def _join_leads(records: Sequence[Variables], labels: list[str], key: str) -> Variables:
    variables: Variables = {}
    for label, record in zip(labels, records, strict=True):
        variables[label] = record[key]
        variables |= {
            f"{label}.{name}": value
            for name, value in record.items()
            if name != key and get_leaf_name(name) not in _LABEL_NAMES
        }
    return variables


def _join_packets(packets: Sequence[Variables], key: str) -> Variables:
    """Concatenate the arrays. A packet's time stamp goes to its first sample, and the others get none."""
    lengths = np.array([len(packet[key]) for packet in packets])
    variables: Variables = {}
    for name, first in packets[0].items():
        values: list[Any] = [packet.get(name) for packet in packets]
        if isinstance(first, np.ndarray):
            if [len(value) if isinstance(value, np.ndarray) else -1 for value in values] == lengths.tolist():
                variables[name] = np.concatenate(values)
        elif (clock := parse_clock_array(values)) or is_time_column_name(get_leaf_name(name)):
            stamps = np.full(lengths.sum(), np.nan)
            numbers = [value if isinstance(value, int | float) else np.nan for value in values]
            stamps[np.cumsum(lengths) - lengths] = clock.values_s if clock else numbers
            variables[name] = ClockArray(stamps, clock.period_s, clock.example) if clock else stamps
        elif isinstance(first, str | int | float) and first == values[-1]:
            variables[name] = first
    return variables
