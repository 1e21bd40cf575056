"""Builds a recording from a file's channels: names, sampling rate, units and padding."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ecgwin.core.array_types import FloatArray
from ecgwin.core.lead_names import standardize_lead_name
from ecgwin.core.recording import Lead, Note, Recording, Samples, Subject
from ecgwin.core.signal_warnings import SignalWarning
from ecgwin.formats import channel_names
from ecgwin.formats.channel_selection import find_candidates, is_breathing_trace, select_ecg_channels
from ecgwin.formats.contents import RATE_TOLERANCE, Channel, FileContents, ReadOptions
from ecgwin.formats.lazy_samples import LazySamples, get_known_gaps
from ecgwin.formats.padding import mask_zero_padding
from ecgwin.formats.probing import compute_median_amplitude, sample_windows
from ecgwin.formats.validation import (
    MAX_CHANNELS,
    MIN_RATE_HZ,
    AmbiguousFileError,
    ChannelPreview,
    RateRequiredError,
    check_count,
    check_timing,
)

_PLAUSIBLE_AMPLITUDE_MV = (0.004, 50.0)
_PREVIEW_SAMPLES = 20_000
_MAX_PREVIEWS = 64


def build_recording(contents: FileContents, options: ReadOptions) -> Recording:
    """Return a recording of the ECG channels, primary lead first, in mV where the unit is known.

    `options.rate_hz` replaces the primary channel's rate, and all other rates and times scale with it.
    """
    channels, warnings = _choose_channels(contents, options)
    primary = channels[0]
    file_rate_hz = primary.rate_hz if primary.rate_hz is not None else options.rate_hz
    if file_rate_hz is None:
        previews = _make_previews(channels, contents)
        raise RateRequiredError(previews, contents.missing_rate_reason, contents.conflicting_rates_hz)
    rate_hz = options.rate_hz if options.rate_hz and options.override_rate else file_rate_hz
    check_timing(rate_hz if file_rate_hz > 0 else file_rate_hz)
    if abs(rate_hz / file_rate_hz - 1) > RATE_TOLERANCE:
        warnings.append(SignalWarning.RATE_OVERRIDDEN.format(rate_hz, file_rate_hz))
    leads, implausible_names = [], []
    for channel in channels:
        lead_hz = float((channel.rate_hz or file_rate_hz) / file_rate_hz * rate_hz)
        if lead_hz < MIN_RATE_HZ:
            continue
        check_timing(lead_hz, len(channel.samples))
        factor = channel_names.get_mv_per_unit(channel.unit if options.unit is None else options.unit)
        if factor and not _is_plausible_amplitude(channel.samples, lead_hz, factor):
            implausible_names.append(channel.name)
            factor = None
        leads.append(Lead(channel.name, lead_hz, _scale_samples(channel.samples, factor or 1), factor is not None))
    if implausible_names:
        names = ", ".join(implausible_names[:12])
        warnings.append(f"in the stated unit, {names} is not the size of an ECG; its scale is unknown")
    time_scale = file_rate_hz / rate_hz
    notes = [
        Note(note.time_s * time_scale, note.text, note.duration_s * time_scale)
        for note in contents.notes
        if 0 <= note.time_s <= len(primary.samples) / file_rate_hz
    ]
    return Recording(
        tuple(leads),
        contents.started_at,
        _sanitize_subject(contents.subject) if contents.subject else None,
        tuple(sorted(notes, key=lambda note: note.time_s)),
        tuple(warnings),
        contents.device_measurements,
    )


def _choose_channels(contents: FileContents, options: ReadOptions) -> tuple[list[Channel], list[str]]:
    """Return the channels that the user or the evidence selects, primary first, and all warnings so far."""
    check_count(len(contents.channels), MAX_CHANNELS, "channels")
    channels, warnings = find_candidates(_name_channels(contents.channels)), list(contents.warnings)
    if not options.every_channel:
        channels, padding_warnings = mask_zero_padding(channels)
        warnings += padding_warnings
    requested_names = {standardize_lead_name(name).casefold() for name in options.channel_names}
    requested = [channel for channel in channels if channel.name.casefold() in requested_names]
    selected = select_ecg_channels(requested or channels, options, keep_all=bool(requested))
    primary = selected[0]
    if not requested and not options.every_channel and is_breathing_trace(primary, options):
        raise AmbiguousFileError(
            f"{primary.name!r} holds only slow waves: it is a breathing trace, or an ECG with no heartbeat",
            f"to read it as an ECG, run analyze with --lead {primary.name!r}",
            _make_previews(selected, contents),
            [primary.rate_hz] if primary.rate_hz else [],
        )
    if channel_names.is_other_signal_name(primary.name):
        warnings.append(f"no channel is named as an ECG, but {primary.name!r} looks like one and is read as one")
    return selected, warnings


def _name_channels(channels: Sequence[Channel]) -> list[Channel]:
    """Give each channel a unique name, which is the standard one if it is a standard lead."""
    channels_by_name: dict[str, Channel] = {}
    for number, channel in enumerate(channels, 1):
        name = standardize_lead_name(" ".join(channel.name.split())[:80]) or "ECG"
        while name.casefold() in channels_by_name:
            name = f"{name} ({number})"
        channels_by_name[name.casefold()] = replace(channel, name=name, is_named=bool(channel.name.strip()))
    return list(channels_by_name.values())


def _make_previews(selected: list[Channel], contents: FileContents) -> list[ChannelPreview]:
    """Return the start of every candidate channel, the selected ones first."""
    selected_names = {channel.name for channel in selected}
    candidates = find_candidates(_name_channels(contents.channels))
    channels = selected + [channel for channel in candidates if channel.name not in selected_names]
    return [
        ChannelPreview(
            channel.name,
            channel.unit,
            _scale_samples(channel.samples, 1)[:_PREVIEW_SAMPLES],
            channel.name in selected_names,
        )
        for channel in channels[:_MAX_PREVIEWS]
    ]


def _is_plausible_amplitude(samples: Samples, rate_hz: float, mv_per_unit: float) -> bool:
    """Return False for amplitudes such as an amplifier's output in volts, or a wrong unit prefix."""
    amplitude_mv = compute_median_amplitude(sample_windows(samples, rate_hz)) * mv_per_unit
    return amplitude_mv == 0 or _PLAUSIBLE_AMPLITUDE_MV[0] <= amplitude_mv <= _PLAUSIBLE_AMPLITUDE_MV[1]


def _scale_samples(samples: Samples, factor: float) -> Samples:
    def read_samples(start: int, stop: int) -> FloatArray:
        values = np.multiply(samples[start:stop], factor, dtype=np.float32)
        values[np.isinf(values)] = math.nan
        return values

    scaled = LazySamples(len(samples), read_samples, get_known_gaps(samples))
    return scaled[:] if isinstance(samples, np.ndarray) and len(samples) < 1 << 22 else scaled


def _sanitize_subject(subject: Subject) -> Subject | None:
    """Remove anonymizers' placeholders, so that they are never taken for a patient's identity."""

    def sanitize_field(text: str) -> str:
        text = " ".join("".join(character if character.isprintable() else " " for character in text[:200]).split())
        placeholders = {"x", "none", "unknown", "anonymous", "anonymized", "anon", "na", "null"}
        return "" if placeholders.issuperset(channel_names.split_words(text)) else text

    sex = subject.sex[:1].upper()
    sanitized = replace(
        subject,
        record_number=sanitize_field(subject.record_number),
        name=sanitize_field(subject.name),
        sex=sex if sex in ("F", "M") else "",
    )
    return None if sanitized == Subject() else sanitized
