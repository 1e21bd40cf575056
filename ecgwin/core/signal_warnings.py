"""The warnings about a signal that hold only numbers, so that anonymous output can keep them."""

import re
from enum import StrEnum

_FIELD_OR_NUMBER = re.compile(r"\{.*?\}|[0-9]+([.,][0-9]+)*(e[+-][0-9]+)?")


class SignalWarning(StrEnum):
    """Templates for `str.format`, with numeric fields."""

    TRUNCATED = "the file is cut short: it holds {:,.1f} s"
    SHORTER_THAN_DECLARED = "the file is cut short: it holds {:,.1f} s of the {:,.1f} s that it announces"
    RATE_OVERRIDDEN = "it is read at {:g} Hz as stated, though the file shows {:.5g} Hz"
    DAMAGED = "Stored samples are damaged from {:.1f} to {:.1f} s, and are left as a gap. A backup may hold them."
    FURTHER_DAMAGE = "Further damaged ranges: {}."
    WRONG_RATE = "The device sends {:.4g} samples a second, not the stated {:g}: heart rates and durations may be wrong"
    RATE_CHANGED = "The device's rate changed to {:.4g} Hz; its samples are resampled to keep time"
    CLOCK_FAST = "The device's clock drifts, {:.0f} s an hour fast: times of day are inexact"
    CLOCK_SLOW = "The device's clock drifts, {:.0f} s an hour slow: times of day are inexact"
    INTERRUPTED = "The program stopped while recording, so this recording ends early."
    LOST_SAMPLES = "Lost samples: {} ({:g} s), stored as gaps."


def is_signal_warning(text: str) -> bool:
    """Return whether `text` is a formatted `SignalWarning`. The catalog stores warnings as text."""
    return _mask_numbers(text) in map(_mask_numbers, SignalWarning) and "{" not in text


def _mask_numbers(text: str) -> str:
    return _FIELD_OR_NUMBER.sub("{}", text).removesuffix(".")
