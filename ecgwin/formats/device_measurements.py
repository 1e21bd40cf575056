"""The measurements that a resting ECG machine stored with its signal, under the keys of `Recording`."""

from collections.abc import Iterable, Mapping
from typing import Any

_DICOM_CODES = {
    "rr_ms": ("5.10.2.1-3", "2:16168", "2:16000"),
    "rate_bpm": ("8867-4",),
    "pr_ms": ("5.13.5-7", "2:15872"),
    "qrs_ms": ("5.13.5-9", "2:16156"),
    "qt_ms": ("5.13.5-11", "2:16160"),
    "qtc_ms": ("5.10.2.5-5", "2:15876", "2:15880", "2:15892"),
    "p_axis_deg": ("5.10.3-11", "2:16128"),
    "qrs_axis_deg": ("5.10.3-13", "2:16132"),
    "t_axis_deg": ("5.10.3-15", "2:16136"),
}
"""SCP-ECG, ISO/IEEE 11073 and LOINC codes of the global measurements."""
_KEYS_BY_CODE = {code: key for key, codes in _DICOM_CODES.items() for code in codes}
_VALID_RANGES = {"bpm": (10, 400), "ms": (20, 6000), "deg": (-360, 360)}
"""Devices write 0 or a large number for a measurement that failed."""


def parse_dicom_annotations(annotations: Iterable[Any]) -> dict[str, float]:
    values: dict[str, float] = {}
    for annotation in annotations:
        concept = (annotation.get("ConceptNameCodeSequence") or [{}])[0]
        unit = (annotation.get("MeasurementUnitsCodeSequence") or [{}])[0]
        # Channel 0 stands for all channels. Any other annotation is of one lead.
        is_global = list(annotation.get("ReferencedWaveformChannels") or ())[1:] in ([], [0])
        key, value = _KEYS_BY_CODE.get(str(concept.get("CodeValue"))), annotation.get("NumericValue")
        if key and is_global and isinstance(value, float):
            values.setdefault(key, value * (1000 if unit.get("CodeValue") == "s" else 1))
    return _select_valid(values)


def parse_record_measurements(record: Any) -> dict[str, float]:
    """Return the measurements of an ecgdatakit record."""

    def measure_interval(start: str, end: str) -> float | None:
        # SCP-ECG stores the median beat's fiducial points instead of intervals.
        start_ms, end_ms = (record.annotations.get(f"median_{point}_ms") for point in (start, end))
        return float(end_ms) - float(start_ms) if start_ms and end_ms else None

    measured = record.measurements
    return _select_valid(
        {
            "rr_ms": measured.rr_interval,
            "rate_bpm": measured.heart_rate,
            "pr_ms": measured.pr_interval or measure_interval("p_onset", "qrs_onset"),
            "qrs_ms": measured.qrs_duration or measure_interval("qrs_onset", "qrs_offset"),
            "qt_ms": measured.qt_interval or measure_interval("qrs_onset", "t_offset"),
            "qtc_ms": measured.qtc_fridericia or measured.qtc_bazett,
            "p_axis_deg": measured.p_axis,
            "qrs_axis_deg": measured.qrs_axis,
            "t_axis_deg": measured.t_axis,
        }
    )


def _select_valid(values: Mapping[str, float | None]) -> dict[str, float]:
    valid = {}
    for key, value in values.items():
        low, high = _VALID_RANGES[key.rpartition("_")[2]]
        if value is not None and low <= value <= high:
            valid[key] = float(value)
    if rr_ms := valid.pop("rr_ms", None):
        valid.setdefault("rate_bpm", round(60_000 / rr_ms))
    return valid
