"""Reads any WFDB record with the wfdb package."""

import re
import warnings
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import wfdb
from wfdb.io._header import _parse_header_fields
from wfdb.io._read_model import read_single_segment
from wfdb.io.header import HeaderSyntaxError
from wfdb.io.headers import _from_parsed_header
from wfdb.io.signal_values import _from_read_model

from ecgwin.core.array_types import FloatArray
from ecgwin.core.errors import EcgError
from ecgwin.formats.contents import Channel
from ecgwin.formats.lazy_samples import LazySamples
from ecgwin.formats.validation import MAX_CHANNELS, check_count, format_truncation_warning
from ecgwin.formats.wfdb_simple import MAX_EAGER_SAMPLES, WfdbRecord

_MAX_FRAMES = 1 << 40
_MAX_FRAME_SAMPLES = 100 * MAX_CHANNELS
_MAX_SKEW = 1_000_000
_DIRECTORY = re.compile(r"^(?!#)\S*[/\\](?=\S*[^\s\d])", re.MULTILINE)
"""Before a record's or a file's name. Digits alone after a slash count segments."""
_NUMBERED_RECORD_DIRECTORY = re.compile(r"\A((?:#.*\n|\s*\n)*)\S*[/\\](?=\d+\s.*\n(?:#.*\n)*\S+\.\w+ )")
_ZERO_COUNT = re.compile(r"\A((?:#.*\n|\s*\n)*[^\s/]+[ \t]+\d+[ \t]+\S+)[ \t]+0(?=\s)")

type _FrameReader = Callable[[int, int, list[int] | None], Any]

# The PhysioNet challenges use another date format, for which wfdb would warn at every read.
warnings.filterwarnings("ignore", "The base (time|date) is not a valid", UserWarning)


def read_general_record(path: Path) -> WfdbRecord:
    try:
        parsed_header = _parse_nonstandard_header(path)
        header = signal_header = _from_parsed_header(parsed_header) if parsed_header else wfdb.read_header(path)
    except HeaderSyntaxError as error:
        line = re.search(r"(record|signal|segment) line", str(error))
        raise EcgError(f"its header has a {line[0] if line else 'line'} that is not valid WFDB") from error
    read_frames = partial(_read_frames, path, parsed_header)
    if isinstance(header, wfdb.MultiSegmentHeader):
        signal_header = wfdb.read_multi_segment_headers(path).signal_header
    if signal_header is None or not signal_header.signals:
        raise EcgError("its header lists no signals")
    signals = signal_header.signals
    if not len(signals) == signal_header.n_signals == header.n_signals:
        raise EcgError(f"its header announces {header.n_signals} signals, but lists {len(signals)}")
    samples_per_frame = [signal.samples_per_frame or 1 for signal in signals]
    check_count(sum(samples_per_frame), _MAX_FRAME_SAMPLES, "samples per frame")
    check_count(max(abs(signal.skew or 0) for signal in signals), _MAX_SKEW, "samples of skew")
    frame_count = _count_readable_frames(read_frames, min(header.n_frames or _MAX_FRAMES, _MAX_FRAMES))
    if frame_count * sum(samples_per_frame) <= MAX_EAGER_SAMPLES:
        samples = read_frames(0, frame_count, None)
    else:
        samples = [
            LazySamples(frame_count * count, partial(_read_samples, read_frames, index, count))
            for index, count in enumerate(samples_per_frame)
        ]
    channels = [
        Channel(signal.name or "", signal.units if signal.adc_gain else "", header.fs * count, values)
        for signal, count, values in zip(signals, samples_per_frame, samples, strict=True)
    ]
    is_truncated = frame_count < (header.n_frames or 0)
    return WfdbRecord(
        channels,
        header.base_datetime,
        header.comments,
        header.fs,
        [format_truncation_warning(frame_count / header.fs, header.n_frames / header.fs)] if is_truncated else [],
    )


def _parse_nonstandard_header(path: Path) -> Any:
    """Parse a header with a count of 0 (an unstated length) or a directory in its names; return None for any other.

    WFDB's C library reads both. wfdb's public functions reject them and take only a path, so its private ones are used.
    """
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    local_text = _DIRECTORY.sub("", _NUMBERED_RECORD_DIRECTORY.sub(r"\1", text))
    if text.startswith("{") or (local_text == text and not _ZERO_COUNT.match(text)):
        return None
    parsed = _parse_header_fields(local_text)
    if not hasattr(parsed, "signals"):
        raise EcgError("its header lists segments in another directory, which are not read")
    return replace(parsed, record_fields=replace(parsed.record_fields, sig_len=parsed.record_fields.sig_len or None))


def _read_frames(path: Path, parsed_header: Any, start: int, stop: int, channels: list[int] | None) -> Any:
    selection = {"layout": "expanded", "start": start, "stop": stop, "channels": channels}
    if parsed_header is None:
        return wfdb.read_record(path, **selection).signals.values
    model = read_single_segment(
        parsed_header,
        dir_name=str(path.parent),
        wfdb_archive=None,
        channel_names=None,
        missing_channels="error",
        kind="physical",
        signal_alignment="aligned",
        resolution=64,
        **selection,
    )
    return _from_read_model(model).signals.values


def _read_samples(read_frames: _FrameReader, channel: int, samples_per_frame: int, start: int, stop: int) -> FloatArray:
    first, skip_count = divmod(start, samples_per_frame)
    values: FloatArray = read_frames(first, -(-stop // samples_per_frame), [channel])[0]
    return values[skip_count : skip_count + stop - start]


def _count_readable_frames(read_frames: _FrameReader, declared_count: int) -> int:
    """Count the readable frames by binary search, since a compressed file's size does not give the count."""

    def is_missing(frame: int) -> bool:
        try:
            read_frames(frame, frame + 1, None)
        except ValueError, RuntimeError, OSError:
            return True
        return False

    if not is_missing(declared_count - 1):
        return declared_count
    try:
        read_frames(0, 1, None)
    except FileNotFoundError as error:
        raise EcgError(f"its signal file {Path(error.filename or '').name} is missing") from error
    return bisect_left(range(declared_count), True, key=is_missing)
