"""Finds the zeros that pad a lead to the length of its file, and marks them as missing."""

from dataclasses import replace

import numpy as np

from ecgwin.core.array_types import FloatArray
from ecgwin.core.recording import BLOCK_SAMPLES, Samples
from ecgwin.formats.contents import Channel
from ecgwin.formats.lazy_samples import LazySamples, get_known_gaps, reverse_samples

_MIN_PADDING_S = 0.5
_MAX_RECORD_PADDING_S = 2.0
"""Trailing zeros up to this long complete a file's last record, and are too short to be a pause."""
_ZERO_FRACTION = 0.005
"""Of the signal's amplitude. A format's gain and offset may store zero as a slightly different constant."""


def mask_zero_padding(channels: list[Channel]) -> tuple[list[Channel], list[str]]:
    """Return the channels with NaN in place of their padding, and a warning if padding and asystole look alike.

    Zeros at the end of every lead, with none at the start, may be asystole. They are kept, so that it alarms.
    """
    runs = [
        (
            _count_zeros(samples, channel.probing_rate_hz),
            _count_zeros(reverse_samples(samples), channel.probing_rate_hz),
        )
        for channel in channels
        for samples in [channel.samples]
    ]
    common_tail_s = min(
        (
            tail / channel.probing_rate_hz
            for channel, (head, tail) in zip(channels, runs, strict=True)
            if head < len(channel.samples)
        ),
        default=0,
    )
    has_head = any(0 < head < len(channel.samples) for channel, (head, _) in zip(channels, runs, strict=True))
    if common_tail_s > _MAX_RECORD_PADDING_S and not has_head:
        return channels, [f"it ends in {common_tail_s:,.1f} s of exact zeros, which may be padding and not asystole"]
    return [
        replace(channel, samples=_mask_ends(channel.samples, head, len(channel.samples) - tail))
        if 0 < head + tail < len(channel.samples)
        else channel
        for channel, (head, tail) in zip(channels, runs, strict=True)
    ], []


def _count_zeros(samples: Samples, rate_hz: float) -> int:
    """Return the length of the leading run of zeros, or 0 if it is too short to be padding."""
    first = samples[: max(round(_MIN_PADDING_S * rate_hz), 1)]
    if not (first == first[0]).all():
        return 0
    for start in range(0, len(samples), BLOCK_SAMPLES):
        changes = np.flatnonzero(samples[start : start + BLOCK_SAMPLES] != first[0])
        if len(changes):
            count = start + int(changes[0])
            following = samples[count : count + round(2 * rate_hz)].astype(np.float64)
            amplitude = np.abs(following[np.isfinite(following)]).max(initial=0)
            return count if abs(float(first[0])) <= _ZERO_FRACTION * amplitude else 0
    return len(samples)


def _mask_ends(samples: Samples, first_valid: int, valid_stop: int) -> Samples:
    def read_samples(start: int, stop: int) -> FloatArray:
        values = np.array(samples[start:stop], np.float32)
        values[: max(first_valid - start, 0)] = values[max(valid_stop - start, 0) :] = np.nan
        return values

    gaps = np.vstack([[0, first_valid], get_known_gaps(samples), [valid_stop, len(samples)]])
    return LazySamples(len(samples), read_samples, gaps)
