"""Reads the common kind of WFDB record without the wfdb package, whose import takes longer than analyzing a strip.

That kind has one complete signal file of format 16, 212 or 516, one sample per frame, and fully specified signals.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path

import numpy as np

from ecgwin.core.array_types import FloatArray, IntArray
from ecgwin.core.errors import EcgError
from ecgwin.formats.contents import Channel
from ecgwin.formats.lazy_samples import FrameReader, LazySamples

MAX_EAGER_SAMPLES = 1 << 21
_MAX_SIGNALS = 16
_RECORD_LINE = re.compile(
    r"[\w-]+ (?P<signal_count>\d+) (?P<rate_hz>[1-9]\d*(\.\d+)?) (?P<frame_count>[1-9]\d*)"
    r"( (?P<time>\d\d:\d\d:\d\d(\.\d{1,6})?) (?P<day>\d\d)/(?P<month>\d\d)/(?P<year>\d{4}))?",
    re.ASCII,
)
_SIGNAL_LINE = re.compile(
    r"(?P<file_name>[\w-]+\.dat) (?P<format>16|212|516) (?P<gain>[1-9]\d*(\.\d+)?)(\((?P<baseline>-?\d+)\))?"
    r"(/(?P<unit>[A-Za-z]+))? \d+ (?P<adc_zero>-?\d+) -?\d+ -?\d+ 0 (?P<name>[\w+-]+( [\w+-]+)*)",
    re.ASCII,
)
_MISSING_CODES = {"16": -32768, "212": -2048, "516": -32768}

type _CodeReader = Callable[[int, int], IntArray]
"""Returns the ADC codes of a range of frames, shape (frame_count, signal_count)."""


@dataclass(frozen=True)
class WfdbRecord:
    channels: list[Channel]
    started_at: datetime | None
    comments: Sequence[str]
    frame_rate_hz: float
    warnings: list[str]


def read_simple_record(header: Path) -> WfdbRecord | None:
    """Return None for any other kind of record, or a damaged one, which wfdb then reads or rejects."""
    try:
        lines = [line.strip() for line in header.read_text(encoding="utf-8").split("\n")]
        record_line, *signal_lines = [line for line in lines if line and not line.startswith("#")]
        record = _RECORD_LINE.fullmatch(record_line)
        signals = [signal for line in signal_lines if (signal := _SIGNAL_LINE.fullmatch(line))]
        if not record or not len(signals) == len(signal_lines) == int(record["signal_count"]) <= _MAX_SIGNALS:
            return None
        ((file_name, sample_format),) = {signal.group("file_name", "format") for signal in signals}
        reader = {"16": _read_format_16, "212": _read_format_212, "516": _read_format_516}[sample_format]
        read_codes = partial(reader, header.with_name(file_name), len(signals))
        frame_count, rate_hz = int(record["frame_count"]), float(record["rate_hz"])
        if read_codes(frame_count - 1, frame_count).shape != (1, len(signals)):
            return None
        started_at = record["time"] and "{year}-{month}-{day}T{time}".format_map(record.groupdict())
        return WfdbRecord(
            _build_channels(signals, rate_hz, frame_count, read_codes),
            datetime.fromisoformat(started_at) if started_at else None,
            [line[1:] for line in lines if line.startswith("#")],
            rate_hz,
            [],
        )
    except ValueError, OverflowError, RuntimeError, OSError, EcgError:
        return None


def _build_channels(
    signals: Sequence[re.Match[str]], rate_hz: float, frame_count: int, read_codes: _CodeReader
) -> list[Channel]:
    def read_samples(index: int, start: int, stop: int) -> FloatArray:
        signal, codes = signals[index], read_codes(start, stop)[:, index]
        values: FloatArray = (codes - float(signal["baseline"] or signal["adc_zero"])) / float(signal["gain"])
        values[codes == _MISSING_CODES[signal["format"]]] = np.nan
        return values

    channels, is_small = [], frame_count * len(signals) <= MAX_EAGER_SAMPLES
    for index, signal in enumerate(signals):
        read = partial(read_samples, index)
        samples = read(0, frame_count) if is_small else LazySamples(frame_count, read)
        channels.append(Channel(signal["name"], signal["unit"] or "mV", rate_hz, samples))
    return channels


def _read_format_16(path: Path, signal_count: int, start: int, stop: int) -> IntArray:
    return FrameReader(path, 0, 2 * signal_count).read(start, stop, slice(None)).view("<i2")


def _read_format_212(path: Path, signal_count: int, start: int, stop: int) -> IntArray:
    """Three bytes hold two 12-bit samples; the middle byte has the high four bits of both."""
    first, last = start * signal_count, stop * signal_count
    triplets = FrameReader(path, 0, 3).read(first // 2, -(-last // 2), slice(None)).astype(np.int16)
    pairs = np.column_stack([triplets[:, 0] | triplets[:, 1] << 8, triplets[:, 2] | triplets[:, 1] >> 4 << 8])
    # The shifts extend the sign of bit 11.
    codes: IntArray = (pairs << 4 >> 4).ravel()[first % 2 :][: last - first]
    return codes.reshape(-1, signal_count)


def _read_format_516(path: Path, signal_count: int, start: int, stop: int) -> IntArray:
    import soundfile

    with soundfile.SoundFile(path) as file:
        if (file.format, file.subtype, file.channels) != ("FLAC", "PCM_16", signal_count):
            raise EcgError(f"{path.name} must be 16-bit FLAC with {signal_count} channels")
        file.seek(start)
        codes: IntArray = file.read(stop - start, "int16", always_2d=True)
    if len(codes) < stop - start:
        raise EcgError("the file has shrunk since it was opened")
    return codes
