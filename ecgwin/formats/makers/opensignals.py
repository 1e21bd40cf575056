"""OpenSignals (BITalino and biosignalsplux): text with a JSON header, and HDF5 with the same keys as attributes."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Any

import numpy as np

from ecgwin.core.errors import EcgError
from ecgwin.formats.channel_names import is_ecg_name
from ecgwin.formats.tables.metadata import Metadata
from ecgwin.formats.tables.table import Column, Table
from ecgwin.formats.tables.variables import Variables, build_table
from ecgwin.formats.text.table import TextFile

_SPAN_MV = 3.0
"""The ECG sensors' nominal range: 3.3 V behind a gain of 1100 (BITalino), or 3 V behind 1000 (biosignalsplux)."""
_DEVICES = ("bitalino", "biosignalsplux", "channeller")


def find_header(file: TextFile) -> str | None:
    lines = (line for line in file.lines[:10] if '"sampling rate"' in line and '"column"' in line and "}" in line)
    return next((line[line.index("{") : line.rindex("}") + 1] for line in lines if "{" in line), None)


def read_table(file: TextFile) -> Table | None:
    if not (header := find_header(file)):
        return None
    try:
        devices = sorted(json.loads(header).values(), key=lambda device: device.get("position", 0))
        described = [column for device in devices for column in _describe_columns(device)]
        metadata = _parse_metadata(devices[0])
    except ValueError, LookupError, TypeError, AttributeError:
        raise EcgError("its OpenSignals header line is damaged") from None
    layout = file.detect_layout()
    table = file.build_table(layout, metadata)
    if len(described) <= layout.columns[-1].index:
        return table
    return replace(table, columns=[described[column.index] for column in layout.columns])


def build_hdf5_table(variables: Variables) -> Table | None:
    """Return the table of the device that has an ECG sensor, or else of the first; None for another maker's file."""
    devices = [name.removesuffix(".raw.nSeq") for name in variables if name.endswith(".raw.nSeq")]
    ecg_names = [name for name, value in variables.items() if name.endswith(".sensor") and is_ecg_name(str(value))]
    devices.sort(key=lambda device: not any(name.startswith(f"{device}.") for name in ecg_names))
    if not devices:
        return None
    device = {name.removeprefix(f"{devices[0]}."): value for name, value in variables.items()}
    names = [name for name in device if name.startswith("raw.channel_") and name.count(".") == 1]
    # The resolutions of the packet counter and the digital pins may come first.
    bit_counts = np.atleast_1d(device.get("resolution", [])).tolist()[-len(names) :]
    columns = [
        _describe_sensor(device, str(device.get(f"{name}.label", name)), str(device.get(f"{name}.sensor", "RAW")), bits)
        for name, bits in zip(names, bit_counts if len(bit_counts) == len(names) else [0] * len(names), strict=True)
    ]
    table = build_table({str(index): device[name] for index, name in enumerate(["raw.nSeq", *names])})
    return replace(table, columns=[Column("nSeq", is_signal=False), *columns], metadata=_parse_metadata(device))


def _parse_metadata(device: Mapping[str, Any]) -> Metadata:
    started_at = None
    with suppress(KeyError, ValueError):
        started_at = datetime.strptime(f"{device['date']} {device['time']}", "%Y-%m-%d %H:%M:%S.%f")
    return Metadata((float(device["sampling rate"]),), started_at=started_at)


def _describe_columns(device: Mapping[str, Any]) -> list[Column]:
    """The analog channels come last, after the packet counter and the digital pins."""
    names, sensors = device["column"], device.get("sensor", [])
    pin_count = len(names) - len(sensors)
    bit_counts = ([0] * len(sensors) + device.get("resolution", []))[-len(sensors) :]
    return [Column(str(name), is_signal=not sensors) for name in names[:pin_count]] + [
        _describe_sensor(device, *sensor) for sensor in zip(names[pin_count:], sensors, bit_counts, strict=False)
    ]


def _describe_sensor(device: Mapping[str, Any], label: str, sensor: str, bit_count: int) -> Column:
    name = label if sensor in ("RAW", label) else f"{label} {sensor}"
    if is_ecg_name(sensor) and device.get("convertedValues"):
        return Column(name, "mV")
    if is_ecg_name(sensor) and str(device.get("device")).startswith(_DEVICES) and 0 < bit_count <= 32:
        return Column(name, "mV", 2**bit_count / 2, _SPAN_MV / 2**bit_count)
    return Column(name)
