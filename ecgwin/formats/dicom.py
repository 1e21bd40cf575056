"""DICOM waveforms."""

import io
import logging
import re
import zlib
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Literal

import numpy as np
import pydicom
from pydicom.dataset import Dataset
from pydicom.valuerep import DA, DT
from pydicom.waveforms.numpy_handler import WAVEFORM_DTYPES

from ecgwin.core.array_types import FloatArray, IntArray
from ecgwin.core.errors import EcgError
from ecgwin.core.recording import Subject
from ecgwin.formats.contents import Channel, FileContents
from ecgwin.formats.device_measurements import parse_dicom_annotations
from ecgwin.formats.validation import (
    capture_warnings,
    check_size,
    check_timing,
    decompress_bounded,
    format_truncation_warning,
)

LEAD_CODES = {
    "I": 1, "II": 2, "V1": 3, "V2": 4, "V3": 5, "V4": 6, "V5": 7, "V6": 8,
    "III": 61, "aVR": 62, "aVL": 63, "aVF": 64,
}  # fmt: skip
"""SCP-ECG's numbers, which ISO/IEEE 11073 kept."""
UNKNOWN_DATE = datetime(1900, 1, 1)

_LEAD_NAMES = {f"{prefix}{code}": name for name, code in LEAD_CODES.items() for prefix in ("5.6.3-9-", "2:")}
type _ByteOrder = Literal["<", ">"]
_META_OFFSET = 144
_META_BYTES = 1 << 16

# pydicom logs invalid values, which may contain patient data.
logging.getLogger("pydicom").propagate = False


def read(path: Path) -> FileContents:
    check_size(path)
    with capture_warnings():
        dataset = _read_dataset(path)
        groups = [group for group in dataset.get("WaveformSequence") or [] if group.get("WaveformData")]
        if not groups:
            raise EcgError("it is a DICOM file with no waveform, such as an image or a PDF of an ECG")
        # The shorter groups are median beats, or the short strips of a printed page.
        max_duration_s = max(map(_get_declared_duration_s, groups))
        byte_order: _ByteOrder = ">" if dataset.original_encoding[1] is False else "<"
        channels = [
            channel
            for group in groups
            if _get_declared_duration_s(group) > 0.99 * max_duration_s
            for channel in _read_channels(group, byte_order)
        ]
        actual_s = min(len(channel.samples) / (channel.rate_hz or 1) for channel in channels)
        warnings = [format_truncation_warning(actual_s, max_duration_s)] if actual_s < 0.99 * max_duration_s else []
        measurements = parse_dicom_annotations(dataset.get("WaveformAnnotationSequence") or [])
        return FileContents(
            channels,
            _parse_start_time(dataset),
            _parse_subject(dataset),
            warnings=warnings,
            device_measurements=measurements,
        )


def _read_dataset(path: Path) -> Dataset:
    """Parse from memory, so that a corrupt length field cannot make pydicom allocate gigabytes."""
    content = path.read_bytes()
    if pydicom.uid.DeflatedExplicitVRLittleEndian.encode() in content[:_META_BYTES]:
        meta_length = int.from_bytes(content[_META_OFFSET - 4 : _META_OFFSET], "little")
        decompress_bounded(content[_META_OFFSET + meta_length :], -zlib.MAX_WBITS)
    return pydicom.dcmread(io.BytesIO(content), force=True)


def _get_declared_duration_s(group: Dataset) -> float:
    check_timing(float(group.SamplingFrequency))
    return int(group.NumberOfWaveformSamples) / float(group.SamplingFrequency)


def _read_channels(group: Dataset, byte_order: _ByteOrder) -> list[Channel]:
    coding = (group.WaveformBitsAllocated, group.get("WaveformSampleInterpretation") or "SS")
    if coding not in WAVEFORM_DTYPES or coding[1] in ("MB", "AB"):
        raise EcgError(f"its samples are coded as {coding[0]}-bit {coding[1]}, which ECGWin does not read")
    dtype = np.dtype(WAVEFORM_DTYPES[coding]).newbyteorder(byte_order)
    channel_count = int(group.NumberOfWaveformChannels)
    count = min(int(group.NumberOfWaveformSamples), len(group.WaveformData) // dtype.itemsize // channel_count)
    digital = np.frombuffer(group.WaveformData, dtype, count * channel_count).reshape(count, channel_count)
    padding = group.get("WaveformPaddingValue")
    padding = np.frombuffer(padding, dtype, 1)[0] if isinstance(padding, bytes) and padding else None
    rate_hz = float(group.SamplingFrequency)
    channels = []
    for definition, column in zip(group.ChannelDefinitionSequence, digital.T, strict=False):
        sensitivity = float(definition.get("ChannelSensitivity") or 0)
        gain = (sensitivity or 1) * float(definition.get("ChannelSensitivityCorrectionFactor") or 1)
        values = _mask_padding(column, padding, rate_hz) * gain + float(definition.get("ChannelBaseline") or 0)
        units = definition.get("ChannelSensitivityUnitsSequence")
        unit = str(units[0].get("CodeValue", "")) if units and sensitivity else ""
        channels.append(Channel(_get_channel_name(definition), unit, rate_hz, values))
    return channels


def _mask_padding(digital: IntArray, padding: int | None, rate_hz: float) -> FloatArray:
    values = digital.astype(np.float32)
    if padding == 0:
        # Zero is also a true value, so only a long run of it at either end is padding.
        signal = np.flatnonzero(digital)
        if len(signal):
            for run in (values[: signal[0]], values[signal[-1] + 1 :]):
                if len(run) > rate_hz / 4:
                    run[:] = np.nan
    elif padding is not None:
        values[digital == padding] = np.nan
    return values


def _get_channel_name(definition: Dataset) -> str:
    source = (definition.get("ChannelSourceSequence") or [Dataset()])[0]
    if name := _LEAD_NAMES.get(str(source.get("CodeValue"))):
        return name
    label = str(definition.get("ChannelLabel") or source.get("CodeMeaning") or "")
    return re.sub(r"^lead[ _]+(?=[a-z])", "", label, flags=re.IGNORECASE)


def _parse_start_time(dataset: Dataset) -> datetime | None:
    content = f"{dataset.get('ContentDate') or ''}{dataset.get('ContentTime') or ''}"
    with suppress(ValueError):
        timestamp = DT(str(dataset.get("AcquisitionDateTime") or content))
        if timestamp and timestamp.year > UNKNOWN_DATE.year:
            return datetime.combine(timestamp.date(), timestamp.time())
    return None


def _parse_subject(dataset: Dataset) -> Subject:
    birth_date = None
    with suppress(ValueError):
        parsed_date = DA(str(dataset.get("PatientBirthDate") or ""))
        birth_date = datetime.fromordinal(parsed_date.toordinal()).date() if parsed_date else None
    family, _, given = str(dataset.get("PatientName") or "").partition("=")[0].partition("^")
    name = f"{given.replace('^', ' ')} {family}"
    return Subject(str(dataset.get("PatientID") or ""), name, birth_date, str(dataset.get("PatientSex") or ""))
