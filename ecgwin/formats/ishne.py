"""ISHNE Holter files. Read here, because ecgdatakit loads a day of samples whole and hides truncation."""

from contextlib import suppress
from datetime import date, datetime
from functools import partial
from pathlib import Path

import numpy as np

from ecgwin.core.array_types import FloatArray
from ecgwin.core.errors import EcgError
from ecgwin.core.recording import Subject
from ecgwin.formats.contents import Channel, FileContents
from ecgwin.formats.lazy_samples import FrameReader, LazySamples
from ecgwin.formats.validation import check_timing, format_truncation_warning

_HEADER = np.dtype([
    ("magic", "S8"), ("checksum", "<u2"), ("comment_bytes", "<i4"), ("sample_count", "<u4"),
    ("comment_offset", "<i4"), ("samples_offset", "<i4"), ("version", "<i2"),
    ("first_name", "S40"), ("last_name", "S40"), ("id", "S20"), ("sex", "<i2"), ("race", "<i2"),
    ("born", "<i2", 3), ("recorded", "<i2", 3), ("filed", "<i2", 3), ("start_time", "<i2", 3),
    ("lead_count", "<i2"), ("lead_codes", "<i2", 12), ("quality", "<i2", 12), ("nanovolts", "<i2", 12),
    ("pacemaker", "<i2"), ("recorder", "S40"), ("rate_hz", "<i2"), ("reserved", "S248"),
])  # fmt: skip
_LEAD_NAMES = dict(enumerate(
    ["VX", "VY", "VZ", "I", "II", "III", "aVR", "aVL", "aVF", "V1", "V2", "V3", "V4", "V5", "V6",
     "ECG ES", "ECG AS", "ECG AI"], start=2,
))  # fmt: skip
_LEAD_FAULT = -32768


def read(path: Path) -> FileContents:
    headers = np.fromfile(path, _HEADER, count=1)
    if not len(headers):
        raise EcgError(f"it is cut short within its header, which needs {_HEADER.itemsize} bytes")
    header = headers[0]
    lead_count, rate_hz = int(header["lead_count"]), float(header["rate_hz"])
    if not 1 <= lead_count <= 12:
        raise EcgError(f"ISHNE lead count must be 1 to 12, got {lead_count}")
    check_timing(rate_hz)
    frames = FrameReader(path, _HEADER.itemsize + max(int(header["comment_bytes"]), 0), 2 * lead_count)
    sample_count, declared_count = frames.count_frames(), int(header["sample_count"])
    channels = [
        Channel(
            _LEAD_NAMES.get(int(header["lead_codes"][index]), f"ECG {index + 1}"),
            "nV" if nanovolts > 0 else "",
            rate_hz,
            LazySamples(sample_count, partial(_read_samples, frames, index, max(int(nanovolts), 1))),
        )
        for index, nanovolts in enumerate(header["nanovolts"][:lead_count])
    ]
    started_at = birth_date = None
    with suppress(ValueError):
        started_at = datetime(*header["recorded"][::-1], *header["start_time"])
    with suppress(ValueError):
        birth_date = date(*header["born"][::-1])
    name = f"{_decode_text(header['first_name'])} {_decode_text(header['last_name'])}"
    subject = Subject(_decode_text(header["id"]), name, birth_date, {1: "M", 2: "F"}.get(int(header["sex"]), ""))
    # Some writers count the samples of one lead, others those of all.
    is_truncated = sample_count < declared_count and declared_count // lead_count != sample_count
    warnings = [format_truncation_warning(sample_count / rate_hz, declared_count / rate_hz)] if is_truncated else []
    return FileContents(channels, started_at, subject, warnings=warnings)


def _read_samples(frames: FrameReader, lead_index: int, scale: int, start: int, stop: int) -> FloatArray:
    digital = frames.read(start, stop, slice(2 * lead_index, 2 * lead_index + 2)).view("<i2").ravel()
    return np.where(digital == _LEAD_FAULT, np.float32(np.nan), digital * np.float32(scale))


def _decode_text(field: bytes) -> str:
    return field.partition(b"\0")[0].decode("latin-1")
