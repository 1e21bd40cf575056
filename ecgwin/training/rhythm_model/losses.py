"""Run the whole model on a batch, as the analysis does, and compare its outputs with the label sets."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from ecgwin.analysis.models import layout
from ecgwin.analysis.models.layout import FRAME_SAMPLES, FRAMES_PER_HOP, MODEL_HZ, Origin
from ecgwin.training.rhythm_model import strips as bits
from ecgwin.training.rhythm_model.networks import RhythmModel

_EXCLUDED = -1e4
_VT_BEAT_COUNT, _VT_MAX_RR_S = 5, 0.62
_AUXILIARY_ATRIAL = slice(layout.SIGNAL_CLASS.stop, layout.SIGNAL_CLASS.stop + len(layout.ATRIAL_CLASSES))
_HEADS = {
    "origin": (layout.ORIGIN, 1.5),
    "bundle": (layout.BUNDLE_CONDUCTION, 0.4),
    "atrial": (layout.ATRIAL_RHYTHM, 0.6),
    "av": (layout.AV_CONDUCTION, 0.6),
}


class Candidates(NamedTuple):
    """Shape (strips, candidates), in time order, the invalid ones last."""

    frame: Tensor
    position: Tensor
    rr_s: Tensor
    is_valid: Tensor


def compute_losses(model: RhythmModel, batch: dict[str, Tensor], candidate_count: int) -> dict[str, Tensor]:
    strip_count, lead_count = batch["is_present"].shape[:2]
    inputs = batch["inputs"].float().flatten(0, 1).unsqueeze(2).contiguous(memory_format=torch.channels_last)
    frames, hops = (output.unflatten(0, (strip_count, lead_count)) for output in model.trunk(inputs))
    is_present, is_lost = batch["is_present"].float(), batch["is_lost"].float()
    lead_bias = (1 - is_present[:, :, 0]) * _EXCLUDED
    qrs_weights = (frames[..., layout.QRS_WEIGHT] + lead_bias[..., None]).softmax(1)
    p_weights = (frames[..., layout.P_WEIGHT] + lead_bias[..., None]).softmax(1)
    qrs, offset = ((qrs_weights * frames[..., c]).sum(1) for c in (layout.QRS_LOGIT, layout.QRS_OFFSET))
    p_wave = (p_weights * frames[..., layout.P_LOGIT]).sum(1)

    # The fused outputs are scored like one more lead, which is lost only where all leads are.
    is_visible = is_present * (1 - is_lost)
    is_fused_visible = is_visible.amax(1, True)
    weight = torch.cat(
        [is_present / is_present.sum(1, True).clamp(min=1), 0.5 * is_present[:, -lead_count:].amax(1, True)], 1
    )
    visibility = torch.cat([is_visible, is_fused_visible], 1)
    losses = {}
    for name, channel, fused, known in (
        ("qrs", layout.QRS_LOGIT, qrs, "qrs_known"),
        ("p_wave", layout.P_LOGIT, p_wave, "p_known"),
    ):
        logits = torch.cat([frames[..., channel], fused[:, None]], 1)
        target = batch[name].float()[:, None] * visibility
        loss = functional.binary_cross_entropy_with_logits(logits, target, reduction="none")
        is_known = torch.maximum(batch[known].float()[:, None], 1 - visibility)
        losses[name] = 8 * (loss * is_known * weight).mean((0, 2)).sum()
    near_weight = (batch["qrs"].float() > 0.3)[:, None] * visibility * weight
    offsets = torch.cat([frames[..., layout.QRS_OFFSET], offset[:, None]], 1) * FRAME_SAMPLES
    error = functional.smooth_l1_loss(
        offsets, batch["qrs_offset"].float()[:, None].expand_as(offsets), reduction="none", beta=0.3
    )
    losses["offset"] = 0.15 * _average(error, near_weight)

    origin = batch["origin"].long()
    coarse = (origin & (bits.CONDUCTED | bits.ESCAPE | bits.PACED) > 0) + 2 * (origin & bits.APC > 0)
    coarse = coarse + 4 * (origin & (bits.PVC | bits.FUSION | bits.ESCAPE) > 0)
    losses["coarse"] = 0.3 * _average(
        _compute_set_loss(frames[..., layout.COARSE_ORIGIN], coarse[:, None]), near_weight[:, :-1]
    )
    hop_weight = weight[:, :-1, ::FRAMES_PER_HOP]
    losses["signal"] = 1.5 * _average(_compute_set_loss(hops[..., layout.SIGNAL_CLASS], batch["signal"]), hop_weight)
    atrial_loss = _compute_set_loss(hops[..., _AUXILIARY_ATRIAL], batch["atrial"][:, None, ::FRAMES_PER_HOP])
    losses["auxiliary"] = 0.15 * _average(atrial_loss, hop_weight * is_visible[..., ::FRAMES_PER_HOP])

    candidates = _find_candidates(qrs.detach() + (1 - is_present[:, 0]) * _EXCLUDED, offset.detach(), candidate_count)
    beat_inputs = _gather_beat_inputs(batch["slopes"].float(), frames, hops, candidates)
    encoding = model.beats(*beat_inputs, batch["lead_group"].long().flatten())
    causal, hidden, embedding = (output.unflatten(0, (strip_count, lead_count)) for output in encoding[:3])
    is_valid = candidates.is_valid
    offline, _ = model.offline(hidden, embedding, candidates.rr_s[..., None], is_valid[..., None], lead_bias)

    logits = torch.cat([causal, offline[:, None]], 1)
    beat_frames = candidates.frame[:, None].expand(-1, lead_count + 1, -1)
    beat_weight = torch.cat([0.7 * weight[:, :-1], weight[:, -1:] * 2], 1).gather(2, beat_frames) * is_valid[:, None]
    is_beat_visible = visibility.gather(2, beat_frames) > 0
    origin = torch.where(is_beat_visible, origin.gather(1, candidates.frame)[:, None], bits.ARTIFACT)
    for name, (channels, scale) in _HEADS.items():
        allowed = batch[name].long().gather(1, candidates.frame)[:, None]
        allowed = origin if name == "origin" else torch.where(origin == bits.ARTIFACT, 255, allowed)
        losses[name] = 2 * scale * _average(_compute_set_loss(logits[..., channels], allowed), beat_weight)
    losses["strip"] = _compute_strip_loss(logits, beat_weight, candidates, batch)
    return losses


def _average(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / (weights.sum() + 1e-3)


def _compute_set_loss(logits: Tensor, allowed: Tensor) -> Tensor:
    """Return minus the log probability of the classes whose bits are set in `allowed`."""
    is_allowed = (allowed.long()[..., None] >> torch.arange(logits.shape[-1], device=logits.device)) & 1
    is_allowed = is_allowed | (allowed == 0)[..., None]
    return logits.logsumexp(-1) - (logits + _EXCLUDED * (1 - is_allowed)).logsumexp(-1)


def _find_candidates(qrs: Tensor, offset: Tensor, count: int) -> Candidates:
    """Return the first `count` local maxima of the QRS logit, as `analysis.detection` finds them."""
    frame_count = qrs.shape[1]
    maximum = functional.max_pool1d(qrs[:, None], 2 * FRAMES_PER_HOP + 1, 1, FRAMES_PER_HOP)[:, 0]
    is_peak = (qrs == maximum) & (qrs > layout.CANDIDATE_THRESHOLD_LOGIT)
    order = torch.where(is_peak, torch.arange(frame_count, device=qrs.device), frame_count)
    frame = order.topk(count, largest=False).values
    is_valid, frame = (frame < frame_count).float(), frame.clamp(max=frame_count - 1)
    limit = layout.MAX_QRS_OFFSET_SAMPLES
    shift = (offset.gather(1, frame) * FRAME_SAMPLES).clamp(-limit, limit)
    position = frame * FRAME_SAMPLES + FRAME_SAMPLES // 2 + shift
    return Candidates(frame, position, functional.pad(position.diff(dim=1), (1, 0)) * is_valid / MODEL_HZ, is_valid)


def _gather_beat_inputs(
    slopes: Tensor, frames: Tensor, hops: Tensor, candidates: Candidates
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    lead_count = slopes.shape[1]
    windows = _cut_windows(slopes, candidates.position - layout.WINDOW_CENTER, layout.WINDOW_SAMPLES)
    p_start = (candidates.position - FRAME_SAMPLES // 2) / FRAME_SAMPLES - layout.P_TRACK_PAST_FRAMES
    # The P wave output must stay a probability of P waves, whatever else would help the beat network.
    p_track = _cut_windows(frames[..., layout.P_LOGIT].detach().sigmoid(), p_start, layout.P_TRACK_FRAMES)
    hop = candidates.frame // FRAMES_PER_HOP
    context = [
        source.gather(2, index[:, None, :, None].expand(-1, lead_count, -1, source.shape[3]))
        for source, index in (
            (frames.detach(), candidates.frame),
            (hops, hop),
            (hops, (hop - layout.ATRIAL_LAG_HOPS).clamp(min=0)),
        )
    ]
    rr_s = candidates.rr_s[:, None, :, None].expand(-1, lead_count, -1, -1)
    return windows.flatten(0, 1), p_track.flatten(0, 1), torch.cat(context, 3).flatten(0, 1), rr_s.flatten(0, 1)


def _cut_windows(signal: Tensor, start: Tensor, length: int) -> Tensor:
    """Interpolate (strips, leads, samples) into (strips, leads, candidates, `length`), with zeros outside."""
    margin = 2 * length
    first = start.floor()
    indices = (first.long() + margin)[..., None] + torch.arange(length + 1, device=signal.device)
    padded = functional.pad(signal, (margin, margin))
    wide = padded.gather(2, indices.flatten(1)[:, None].expand(-1, signal.shape[1], -1)).unflatten(2, (-1, length + 1))
    return torch.lerp(wide[..., :-1], wide[..., 1:], (start - first)[:, None, :, None])


def _compute_strip_loss(logits: Tensor, weight: Tensor, candidates: Candidates, batch: dict[str, Tensor]) -> Tensor:
    """Score the labels that hold for some unnamed beat: a required origin, or a run of VT."""
    log_probability = logits[..., layout.ORIGIN].log_softmax(3)
    exclusion = (1 - candidates.is_valid)[:, None] * -20
    strip_weight = weight[:, :, 0]
    loss = torch.zeros_like(strip_weight)
    for origin in (Origin.APC, Origin.PVC, Origin.PACED):
        is_required = (batch["required_origins"].long() >> int(origin) & 1)[:, None]
        loss = loss - is_required * (log_probability[..., int(origin)] + exclusion).amax(2).clamp(min=-8)
    run = functional.avg_pool1d(log_probability[..., int(Origin.PVC)] + exclusion, _VT_BEAT_COUNT, 1)
    run_rr_s = functional.avg_pool1d(candidates.rr_s[:, None, 1:], _VT_BEAT_COUNT - 1, 1)
    best_run = (run - 20 * (run_rr_s > _VT_MAX_RR_S)).amax(2).clamp(-8, -1e-3)
    has_vt = batch["has_vt"][:, None]
    loss = loss - (has_vt > 0) * best_run - (has_vt < 0) * (-best_run.expm1()).log()
    return 0.3 * _average(loss, strip_weight)
