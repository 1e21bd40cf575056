"""Run the trunk network on each lead, and find QRS candidates and P waves in one lead or in all together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ecgwin.analysis.classification.activations import compute_sigmoid, compute_softmax
from ecgwin.analysis.detection.framing import HISTORY_HOPS, LOOKAHEAD_HOPS, SignalWindow
from ecgwin.analysis.models import layout
from ecgwin.analysis.models.layout import FRAME_SAMPLES, FRAMES_PER_HOP, HOP_SAMPLES, SignalClass
from ecgwin.analysis.models.networks import Network
from ecgwin.analysis.preprocessing import preprocess_signal
from ecgwin.core.array_types import FloatArray, IntArray

_P_WAVE_THRESHOLD_LOGIT = -0.4
_ABSENT_LOGIT = -30
_ACTIVITY_HOPS = 12
"""A lead counts as beating for this long after a QRS."""


@dataclass(frozen=True, eq=False)
class TrunkOutput:
    """Arrays with a leading lead axis, from `HISTORY_HOPS` before `first_hop` to past the last hop."""

    first_hop: int
    frames: FloatArray
    hops: FloatArray
    slopes: FloatArray
    amplitude: FloatArray
    level: FloatArray
    """The primary lead's first sample of each hop that is analyzed. It has no lead axis."""

    def select_primary_lead(self) -> Self:
        return replace(
            self, frames=self.frames[:1], hops=self.hops[:1], slopes=self.slopes[:1], amplitude=self.amplitude[:1]
        )


class BeatInputs(NamedTuple):
    """The beat network's inputs, each of shape (leads, candidates, channels)."""

    slopes: FloatArray
    p_track: FloatArray
    context: FloatArray


@dataclass(frozen=True, eq=False)
class Detections:
    """What the trunk found in consecutive hops. Positions are in samples since the start of the stream."""

    first_hop: int
    signal_probabilities: FloatArray
    """Shape (hops, `SignalClass`)."""
    amplitude: FloatArray
    """Per hop, summed over the leads. NaN in a gap."""
    level: FloatArray
    """Per hop, a sample of the primary lead."""
    p_wave_position: FloatArray
    hop: IntArray
    """Per candidate, like the remaining fields."""
    position: FloatArray
    qrs_probability: FloatArray
    inputs: BeatInputs


def run_trunk(network: Network, window: SignalWindow, calibrated: Sequence[bool]) -> TrunkOutput:
    lead_count, hop_count = len(window.leads), HISTORY_HOPS + window.hop_count + 1
    frames = np.full((lead_count, hop_count * FRAMES_PER_HOP, layout.FRAME_CHANNELS), _ABSENT_LOGIT, np.float32)
    hops = np.zeros((lead_count, hop_count, layout.HOP_CHANNELS), np.float32)
    slopes = np.zeros((lead_count, (hop_count + layout.TRUNK_FUTURE_HOPS) * HOP_SAMPLES), np.float32)
    amplitude = np.full((lead_count, hop_count), np.nan, np.float32)
    # At the start of a stream there is less history than the arrays hold.
    source, target = max(window.past_hops - HISTORY_HOPS, 0), max(HISTORY_HOPS - window.past_hops, 0)
    context = min(source, layout.TRUNK_PAST_HOPS)
    for index, (lead, is_calibrated) in enumerate(zip(window.leads, calibrated, strict=True)):
        if lead_count == 1 and np.isnan(lead[0]) and np.isnan(lead).all():
            break
        signal = preprocess_signal(lead, is_calibrated)
        inputs = np.ascontiguousarray(signal.inputs[None, :, None, (source - context) * FRAMES_PER_HOP :])
        (lead_frames,), (lead_hops,) = network(inputs)
        end = -layout.TRUNK_FUTURE_HOPS
        frames[index, target * FRAMES_PER_HOP :] = lead_frames[context * FRAMES_PER_HOP : end * FRAMES_PER_HOP]
        hops[index, target:], hops[index, :target] = lead_hops[context:end], lead_hops[0]
        slopes[index, target * HOP_SAMPLES :] = signal.slopes[source * HOP_SAMPLES :]
        amplitude[index, target:] = signal.amplitude[source : 1 - LOOKAHEAD_HOPS]
    level = window.leads[0, window.past_hops * HOP_SAMPLES :: HOP_SAMPLES][: window.hop_count]
    return TrunkOutput(window.first_hop, frames, hops, slopes, amplitude, level)


def detect_events(output: TrunkOutput) -> Detections:
    frames, origin = output.frames, (output.first_hop - HISTORY_HOPS) * HOP_SAMPLES
    qrs, offset = _fuse_leads(frames, layout.QRS_WEIGHT, layout.QRS_LOGIT, layout.QRS_OFFSET)
    (p_wave,) = _fuse_leads(frames, layout.P_WEIGHT, layout.P_LOGIT)
    is_missing = np.isnan(output.amplitude).all(axis=0)
    # A hop counts as missing when half of it is, so a beat at the edge of a gap needs only a neighbor.
    is_inside_gap = is_missing & np.roll(is_missing, 1) & np.roll(is_missing, -1)
    frame = _find_peak_frames(qrs, layout.CANDIDATE_THRESHOLD_LOGIT)
    frame = frame[~is_inside_gap[frame // FRAMES_PER_HOP]]
    hop, limit = frame // FRAMES_PER_HOP, layout.MAX_QRS_OFFSET_SAMPLES
    shift = np.clip(offset[frame] * FRAME_SAMPLES, -limit, limit)
    center = frame * FRAME_SAMPLES + FRAME_SAMPLES // 2
    context = [frames[:, frame], output.hops[:, hop], output.hops[:, hop - layout.ATRIAL_LAG_HOPS]]
    p_probability = compute_sigmoid(frames[..., layout.P_LOGIT])
    inputs = BeatInputs(
        _cut_windows(output.slopes, center - layout.WINDOW_CENTER, shift, layout.WINDOW_SAMPLES),
        _cut_windows(p_probability, frame - layout.P_TRACK_PAST_FRAMES, shift / FRAME_SAMPLES, layout.P_TRACK_FRAMES),
        np.concatenate(context, axis=2),
    )
    p_frame = _find_peak_frames(p_wave, _P_WAVE_THRESHOLD_LOGIT)
    p_frame = p_frame[~is_missing[p_frame // FRAMES_PER_HOP]]
    # The peak stays inside its frame, and so inside its hop.
    p_shift = 0.99 * interpolate_peak(*(p_wave[p_frame + step] for step in (-1, 0, 1))).astype(np.float64)
    amplitude = np.where(is_missing, np.nan, np.nansum(output.amplitude, axis=0))
    return Detections(
        first_hop=output.first_hop,
        signal_probabilities=_classify_signal(output)[HISTORY_HOPS:-1],
        amplitude=amplitude[HISTORY_HOPS:-1],
        level=output.level,
        p_wave_position=(origin + p_frame * FRAME_SAMPLES + FRAME_SAMPLES // 2) + p_shift * FRAME_SAMPLES,
        hop=hop + (output.first_hop - HISTORY_HOPS),
        position=(origin + center) + shift.astype(np.float64),
        qrs_probability=compute_sigmoid(qrs[frame]),
        inputs=inputs,
    )


def interpolate_peak(before: FloatArray, peak: FloatArray, after: FloatArray) -> FloatArray:
    """Return the offset of the vertex of the parabola through three samples."""
    offset: FloatArray = np.clip((after - before) / (2 * np.maximum(2 * peak - before - after, 1e-6)), -0.5, 0.5)
    return offset


def _fuse_leads(frames: FloatArray, weight_channel: int, *channels: int) -> list[FloatArray]:
    if len(frames) == 1:
        return [np.ascontiguousarray(frames[0, :, channel]) for channel in channels]
    weights = compute_softmax(np.ascontiguousarray(frames[..., weight_channel]), axis=0)
    return [(weights * frames[..., channel]).sum(axis=0) for channel in channels]


def _find_peak_frames(logits: FloatArray, threshold: float) -> IntArray:
    """Return the frames after the history that are the maximum within one hop on each side."""
    reach, start = FRAMES_PER_HOP, HISTORY_HOPS * FRAMES_PER_HOP
    middle = logits[start:-reach]
    is_local_peak = (middle > logits[start - 1 : -reach - 1]) & (middle >= logits[start + 1 : 1 - reach])
    frames = start + np.flatnonzero(is_local_peak & (middle > threshold))
    return frames[sliding_window_view(logits, 2 * reach + 1)[frames - reach].argmax(axis=1) == reach]


def _cut_windows(signal: FloatArray, start: IntArray, shift: FloatArray, length: int) -> FloatArray:
    """Interpolate windows of shape (leads, len(start), `length`) that begin at `start + shift`."""
    whole = np.floor(shift)
    wide = sliding_window_view(signal, length + 1, axis=1)[:, start + whole.astype(np.intp)]
    windows: FloatArray = wide[..., :-1] + np.diff(wide) * (shift - whole)[:, None]
    return windows


def _classify_signal(output: TrunkOutput) -> FloatArray:
    """Return each hop's class probabilities. A lead with clear beats overrules noise and VF in the others."""
    logits = np.ascontiguousarray(output.hops[..., layout.SIGNAL_CLASS].transpose(2, 0, 1))
    probabilities = compute_softmax(logits, axis=0)
    if len(output.hops) == 1:
        return probabilities[:, 0].T
    probabilities *= np.isfinite(output.amplitude)
    qrs = output.frames[..., layout.QRS_LOGIT].reshape(*output.amplitude.shape, FRAMES_PER_HOP).max(axis=2)
    recent_qrs = sliding_window_view(np.pad(qrs, ((0, 0), (_ACTIVITY_HOPS - 1, 0)), "edge"), _ACTIVITY_HOPS, axis=1)
    is_beating = compute_sigmoid(recent_qrs.max(axis=2))
    organized, vt = (probabilities[: SignalClass.VF] * is_beating).max(axis=1)
    vf = probabilities[SignalClass.VF].max(axis=0) * (1 - organized) * (1 - vt / 2)
    noise = probabilities[SignalClass.NOISE].max(axis=0) * np.maximum(1 - organized - vt - vf, 0)
    return np.stack([np.maximum(1 - vt - vf - noise, 0), vt * (1 - organized / 2), vf, noise], axis=1)
