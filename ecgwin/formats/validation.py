"""Input limits, and the errors and warnings for invalid files."""

import os
import warnings
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from ecgwin.core.array_types import FloatArray
from ecgwin.core.errors import EcgError
from ecgwin.core.progress import Cancelled
from ecgwin.core.signal_warnings import SignalWarning

MAX_CHANNELS = 1024
MIN_RATE_HZ = 25
MAX_RATE_HZ = 400_000
MAX_DAYS = 100
MAX_NOTES = 1_000_000
MAX_LOADED_MB = 500
"""Size limit for formats whose library loads the whole file."""

_DECOMPRESS_STEP_BYTES = 1 << 13


class NoEcgError(EcgError):
    """The input is readable but holds no ECG. Such a sheet or archive member is skipped if others hold one."""


@dataclass(frozen=True, eq=False)
class ChannelPreview:
    """The first samples of a channel that may be an ECG, in `unit`. An empty unit is an unknown scale."""

    name: str
    unit: str
    samples: FloatArray
    is_selected: bool = True


class AmbiguousFileError(EcgError):
    """The user must decide how to read the file.

    `cause` is the message without the command-line remedy, `channels` are the candidates, best first, and
    `rates_hz` are the sampling rates that the file suggests.
    """

    def __init__(
        self, cause: str, remedy: str, channels: Sequence[ChannelPreview], rates_hz: Sequence[float] = ()
    ) -> None:
        super().__init__(f"{cause}; {remedy}")
        self.cause, self.channels, self.rates_hz = cause, channels, rates_hz


class RateRequiredError(AmbiguousFileError):
    """The file gives no sampling rate, or conflicting ones."""

    def __init__(self, channels: Sequence[ChannelPreview], cause: str = "", rates_hz: Sequence[float] = ()) -> None:
        cause = cause or "it does not give its sampling rate"
        super().__init__(cause, "state the rate with --rate HZ", channels, rates_hz)


def check_timing(rate_hz: float, sample_count: float = 0) -> None:
    if not MIN_RATE_HZ <= rate_hz <= MAX_RATE_HZ:
        raise EcgError(f"the sampling rate must be {MIN_RATE_HZ} to {MAX_RATE_HZ:,} Hz, got {rate_hz:.6g}")
    days = sample_count / rate_hz / 86_400
    if not days <= MAX_DAYS:
        raise EcgError(f"its times span {days:,.0f} days; the limit is {MAX_DAYS}")


def check_count(count: float, limit: int, noun: str) -> None:
    """Reject a file that has more than `limit` of `noun`, a plural."""
    if count > limit:
        raise EcgError(f"it has {count:,.0f} {noun}; the limit is {limit:,}")


def check_size(path: Path, limit_mb: int = MAX_LOADED_MB) -> None:
    size_mb = path.stat().st_size / 1e6
    if size_mb > limit_mb:
        raise EcgError(f"its size is {size_mb:,.0f} MB; the limit for this format is {limit_mb} MB")


def read_limited_text(file: TextIO, limit_mb: int) -> str:
    """Return the whole text, for a layout that cannot be parsed in blocks."""
    file.seek(0)
    text = file.read(limit_mb * 1_000_000 + 1)
    if len(text) > limit_mb * 1_000_000:
        raise EcgError(f"its size is over {limit_mb} MB, the limit for this format")
    return text


def decompress_bounded(compressed: bytes | memoryview, window_bits: int = zlib.MAX_WBITS) -> bytes:
    """Decompress a stream, after checking incrementally that its size is within `MAX_LOADED_MB`."""
    decompressor, total_bytes = zlib.decompressobj(window_bits), 0
    for start in range(0, len(compressed), _DECOMPRESS_STEP_BYTES):
        total_bytes += len(decompressor.decompress(compressed[start : start + _DECOMPRESS_STEP_BYTES]))
        check_decompressed_size(total_bytes)
    return zlib.decompressobj(window_bits).decompress(compressed)


def check_decompressed_size(byte_count: float) -> None:
    if byte_count > MAX_LOADED_MB * 1e6:
        raise EcgError(f"it unpacks to at least {byte_count / 1e6:,.0f} MB; the limit is {MAX_LOADED_MB} MB")


def format_truncation_warning(actual_s: float, declared_s: float | None = None) -> str:
    """Return the warning for a truncated file."""
    return (SignalWarning.SHORTER_THAN_DECLARED if declared_s else SignalWarning.TRUNCATED).format(actual_s, declared_s)


@contextmanager
def convert_decode_errors(message_prefix: str) -> Iterator[None]:
    """Convert any exception from a format's library into a one-line `EcgError`.

    The library's message is omitted: it describes the library's state, and may quote a patient's details.
    """
    try:
        yield
    except EcgError, Cancelled:
        raise
    except Exception as error:
        cause = "it is damaged or cut short"
        if isinstance(error, OSError) and error.errno:
            cause = os.strerror(error.errno)
        elif isinstance(error, MemoryError):
            cause = "there is not enough memory"
        raise EcgError(f"{message_prefix}: {cause}") from error


@contextmanager
def capture_warnings() -> Iterator[list[warnings.WarningMessage]]:
    """Collect a library's warnings, which may quote a patient's details, instead of printing them."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield caught
