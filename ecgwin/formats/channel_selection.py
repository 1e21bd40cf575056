"""Decides which channels are ECG leads, and which lead is the primary one, from names, units and signal quality."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ecgwin.core.array_types import FloatArray
from ecgwin.formats import channel_names
from ecgwin.formats.contents import Channel, ReadOptions
from ecgwin.formats.lazy_samples import get_known_gaps
from ecgwin.formats.probing import (
    compute_median_amplitude,
    is_slow_wave,
    is_step_signal,
    sample_windows,
    score_ecg_similarity,
)
from ecgwin.formats.validation import NoEcgError

_CLEAR_ECG_SCORE = 0.7
_MAX_NOISE_SCORE = 0.42
"""White noise scores about 0.3, hum and slow waves less. So may fibrillation, so this alone rejects no channel."""
_USABLE_FRACTION = 0.55
"""Of the best lead's score or duration, below which lead II is not the primary lead."""
_TIED_FRACTION = 0.85
"""Of the best score, above which the file's order decides."""
_MAX_UNNAMED_CHANNELS = 150
_MAX_UNNAMED_LEADS = 16


def find_candidates(channels: Sequence[Channel]) -> list[Channel]:
    """Return the channels that neither name nor unit identifies as another signal."""
    nonempty = [channel for channel in channels if len(channel.samples)]
    if not nonempty:
        raise NoEcgError("it holds no samples")
    eeg_names = channel_names.find_eeg_names([channel.name for channel in nonempty])
    candidates = [
        channel
        for channel in nonempty
        if not channel_names.is_other_signal_name(channel.name)
        and not channel_names.is_other_signal_unit(channel.unit)
        and (channel.name not in eeg_names or _is_named_ecg(channel))
    ]
    # A sketch often calls its raw ECG "heart rate".
    candidates = candidates or [
        channel
        for channel in nonempty
        if channel_names.is_heart_rate_name(channel.name)
        and not is_step_signal(_sample_windows(channel))
        and _score_channel(channel) > _CLEAR_ECG_SCORE
    ]
    if not candidates:
        labels = (f"{channel.name} ({channel.unit})" if channel.unit else channel.name for channel in nonempty[:20])
        raise NoEcgError(f"it has no ECG channel, only {', '.join(labels)}")
    return candidates


def select_ecg_channels(channels: list[Channel], options: ReadOptions, keep_all: bool = False) -> list[Channel]:
    """Return the ECG leads among the candidate `channels`, the primary lead first."""
    named = channels if keep_all else [channel for channel in channels if _is_named_ecg(channel)]
    unnamed = [channel for channel in channels if channel not in named]
    is_map = options.every_channel and (not named or len(unnamed) > _MAX_UNNAMED_LEADS)
    if not named and not is_map and len(unnamed) > min(_MAX_UNNAMED_CHANNELS, len(unnamed[0].samples) / 4 + 1):
        raise NoEcgError(f"it has {len(unnamed):,} unnamed columns: a table of beats, or a map, not one ECG")
    leads = named or unnamed
    if len(leads) > 1:
        leads = _rank_leads(leads, options, is_named=bool(named), keep_all=keep_all or is_map)
    if not named or is_map:
        return leads + (unnamed if named else [])
    # A lead with a name that is not standard, such as D3 or ES, has the others' unit and clearly an ECG's shape.
    peers = [item for item in unnamed[:_MAX_UNNAMED_LEADS] if item.unit and item.unit == leads[0].unit]
    return leads + [item for item in peers if _score_channel(_apply_rate(item, options)) > _CLEAR_ECG_SCORE]


def is_breathing_trace(channel: Channel, options: ReadOptions) -> bool:
    """Return whether a channel that is not named as an ECG has the shape of a breathing trace."""
    if _is_named_ecg(channel) or not (channel.rate_hz or options.rate_hz):
        return False
    channel = _apply_rate(channel, options)
    return _score_channel(channel) < _MAX_NOISE_SCORE and is_slow_wave(_sample_windows(channel))


def _rank_leads(channels: list[Channel], options: ReadOptions, is_named: bool, keep_all: bool) -> list[Channel]:
    probed = {channel: _apply_rate(channel, options) for channel in channels}
    windows = {channel: _sample_windows(probed[channel]) for channel in channels}
    scores = {channel: score_ecg_similarity(windows[channel], probed[channel].probing_rate_hz) for channel in channels}
    if not keep_all:
        channels = [channel for channel in channels if not is_step_signal(windows[channel])] or channels
    # A lead that is flat, or covers a small part of the recording, is primary only if all are.
    eligible = [channel for channel in channels if compute_median_amplitude(windows[channel])] or channels
    longest_s = max(map(_get_present_s, eligible))
    eligible = [channel for channel in eligible if _get_present_s(channel) >= _USABLE_FRACTION * longest_s]
    best_score = max(scores[channel] for channel in eligible)
    # Where no lead is clearly an ECG, as in fibrillation, the scores say nothing about the electrodes.
    min_score = min(_USABLE_FRACTION * best_score, _MAX_NOISE_SCORE) if best_score > _MAX_NOISE_SCORE else 0
    usable_ii = [item for item in eligible if channel_names.is_lead_ii_name(item.name) and scores[item] >= min_score]
    primary = (usable_ii or [item for item in eligible if scores[item] >= _TIED_FRACTION * best_score])[0]
    others = [channel for channel in channels if channel is not primary]
    if not (is_named or keep_all):
        min_other_score = _MAX_NOISE_SCORE if best_score > _MAX_NOISE_SCORE else best_score / 2
        others = [channel for channel in others if scores[channel] > min_other_score][:_MAX_UNNAMED_LEADS]
    return [primary, *others]


def _is_named_ecg(channel: Channel) -> bool:
    return channel.is_named and channel_names.is_ecg_name(channel.name)


def _apply_rate(channel: Channel, options: ReadOptions) -> Channel:
    return replace(channel, rate_hz=channel.rate_hz or options.rate_hz)


def _get_present_s(channel: Channel) -> float:
    return (len(channel.samples) - int(np.diff(get_known_gaps(channel.samples)).sum())) / channel.probing_rate_hz


def _score_channel(channel: Channel) -> float:
    return score_ecg_similarity(_sample_windows(channel), channel.probing_rate_hz)


def _sample_windows(channel: Channel) -> list[FloatArray]:
    return sample_windows(channel.samples, channel.probing_rate_hz)
