"""The three networks of the rhythm model: the trunk, the causal beat network and the offline network."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from ecgwin.analysis.models import layout
from ecgwin.analysis.models.layout import HIDDEN_SIZE, WINDOW_CENTER, WINDOW_SAMPLES, SignalClass
from ecgwin.training.rhythm_model.layers import (
    Convolution,
    ResidualBlock,
    average_trailing,
    average_weighted,
    compress_tensor,
    delay_sequence,
    to_rows,
    to_sequence,
)

_FRAME_SIZE, _HOP_SIZE = 32, 64
_TIMING_SIZE = 16
_EMBEDDING_SIZE, _EMBEDDING_COUNT = 12, 2
_QRS = slice(WINDOW_CENTER - 9, WINDOW_CENTER + 10)
_QRS_T_SAMPLES, _BUNDLE_SIZE = 48, len(layout.BundleConduction)
_BUNDLE_PADDING = (layout.BUNDLE_CONDUCTION.start, layout.LOGIT_COUNT - layout.BUNDLE_CONDUCTION.stop)
_MIN_RR_S, _MAX_RR_S = 0.15, 4.5


class Trunk(nn.Module):
    """Detects QRS complexes and P waves per frame, and classifies the signal per hop, in one lead."""

    def __init__(self) -> None:
        super().__init__()
        frames_per_hop = layout.FRAMES_PER_HOP
        self.frame_encoder = nn.Sequential(
            Convolution(layout.TRUNK_INPUT_CHANNELS, _FRAME_SIZE, 3, 1, gain=1.4),
            nn.ReLU(),
            ResidualBlock(_FRAME_SIZE, 1),
            ResidualBlock(_FRAME_SIZE, 1, 2),
        )
        self.hop_encoder = nn.Sequential(
            Convolution(_FRAME_SIZE, _HOP_SIZE, frames_per_hop, frames_per_hop - 1, stride=frames_per_hop),
            nn.ReLU(),
            *(
                ResidualBlock(_HOP_SIZE, future_taps, dilation)
                for future_taps, dilation in ((1, 1), (0, 2), (1, 1), (0, 4), (0, 8), (1, 1))
            ),
        )
        self.upsampler = Convolution(_HOP_SIZE, _FRAME_SIZE * frames_per_hop, gain=0.5)
        self.frame_decoder = ResidualBlock(_FRAME_SIZE, 0)
        self.frame_head = nn.Linear(_FRAME_SIZE, layout.FRAME_CHANNELS)
        self.hop_head = nn.Linear(_HOP_SIZE, layout.HOP_CHANNELS)

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Map (leads, channels, 1, frames) to (leads, frames, channels) and (leads, hops, channels)."""
        frames = self.frame_encoder(inputs)
        hops = self.hop_encoder(frames)
        upsampled = to_rows(self.upsampler(hops)).reshape(inputs.shape[0], -1, _FRAME_SIZE)
        frames = self.frame_decoder((frames + to_sequence(upsampled)).relu())
        return self.frame_head(to_rows(frames)), self.hop_head(to_rows(hops))


class BundleEncoder(nn.Module):
    """Scores bundle branch block from one beat's shape, with a readout for each `LeadGroup`.

    Its own layers keep the side of a block learnable: in shared ones, the other losses override it.
    """

    def __init__(self) -> None:
        super().__init__()
        self.body = nn.Sequential(nn.Linear(2 * _QRS_T_SAMPLES, 64), nn.ReLU(), nn.Linear(64, 48), nn.ReLU())
        self.readouts = nn.Parameter(torch.zeros(len(layout.LeadGroup), 48, _BUNDLE_SIZE))

    def forward(self, waveform: Tensor, lead_group: Tensor) -> Tensor:
        window = waveform[..., WINDOW_CENTER - 16 : WINDOW_CENTER - 15 + _QRS_T_SAMPLES]
        level = window[..., 1:] - window[..., :4].mean(2, True)
        features: Tensor = self.body(
            compress_tensor(torch.cat([5 * level, 15 * (window[..., 1:] - window[..., :-1])], 2))
        )
        return features @ (self.readouts[0] + self.readouts.index_select(0, lead_group))


class BeatEncoding(NamedTuple):
    """The causal network's outputs, each of shape (leads, candidates, channels)."""

    logits: Tensor
    hidden: Tensor
    embedding: Tensor
    """Coordinates in which similar beats are close, the bundle logits, and the beat's weight in the template."""
    waveform: Tensor
    """The detrended window, divided by `amplitude`."""
    amplitude: Tensor


class BeatNetwork(nn.Module):
    """Classifies each candidate of one lead against the patient's earlier beats."""

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("integrator", _build_integrator(), persistent=False)
        self.register_buffer("wave_averager", _build_wave_averager(), persistent=False)
        # A patch of 16 samples, of the beat, of its difference from the template, and of the recent mean.
        self.patch_encoder = nn.Sequential(nn.Linear(3 * 16, 48), nn.ReLU(), nn.Linear(48, 32), nn.ReLU())
        self.waveform_encoder = nn.Sequential(nn.Linear(8 * 32, 64), nn.ReLU(), nn.Dropout(0.1))
        self.p_track_encoder = nn.Sequential(nn.Linear(layout.P_TRACK_FRAMES, 48), nn.ReLU())
        input_size = 64 + 48 + layout.CONTEXT_CHANNELS + _TIMING_SIZE + 16
        self.mixer = nn.Linear(input_size, 96)
        self.lead_embedding = nn.Parameter(torch.zeros(len(layout.LeadGroup), 1, 96))
        self.projection = nn.Linear(96, HIDDEN_SIZE)
        self.blocks = nn.Sequential(*(ResidualBlock(HIDDEN_SIZE, 0, dilation) for dilation in (1, 1, 2, 4, 6)))
        self.head = nn.Linear(HIDDEN_SIZE, layout.LOGIT_COUNT)
        self.bundle_encoder = BundleEncoder()
        self.embedder = nn.Linear(2 * WINDOW_SAMPLES, _EMBEDDING_SIZE * _EMBEDDING_COUNT, bias=False)
        self.amplitude_embedding = nn.Parameter(torch.full((_EMBEDDING_SIZE * _EMBEDDING_COUNT,), 0.5))

    def forward(
        self, slopes: Tensor, p_track: Tensor, context: Tensor, rr_s: Tensor, lead_group: Tensor
    ) -> BeatEncoding:
        """Inputs have shape (leads, candidates, channels), and `lead_group` (leads). The first `rr_s` is zero."""
        window = slopes @ self.integrator
        amplitude = window[..., _QRS].amax(2, True) - window[..., _QRS].amin(2, True) + 1e-20
        waveform = (window / amplitude).clamp(-4, 4)
        template_weight, supraventricular_weight = _compute_template_weights(context.detach())

        beats = to_sequence(waveform)
        difference = beats - average_weighted(beats, template_weight, 32)
        # Averaging keeps a P wave that precedes each QRS, and cancels fibrillation and dissociated P waves.
        recent_mean = average_weighted(beats, supraventricular_weight, 6)
        views = [compress_tensor(10 * to_rows(view)) for view in (beats, difference, recent_mean)]
        patches = torch.cat([view.reshape(view.shape[0], -1, 8, 16) for view in views], 3)
        shape_features = self.waveform_encoder(self.patch_encoder(patches).flatten(2))

        log_amplitude = to_sequence(amplitude).log()
        changes = (difference, beats - delay_sequence(beats, 1), beats - delay_sequence(beats, 2))
        distances = [to_sequence(self._measure_wave_distances(to_rows(change))) for change in changes]
        typical_distance = average_weighted(distances[0], template_weight, 4)
        relative_amplitude = compress_tensor(3 * _subtract_template(log_amplitude, template_weight))
        comparisons = [*distances, typical_distance, relative_amplitude, template_weight]
        comparisons += [delay_sequence(template_weight, 1), average_trailing(template_weight, 16)]
        timing = compute_timing_features(to_sequence(rr_s), template_weight)

        features = [shape_features, self.p_track_encoder(3 * p_track), compress_tensor(context / 2)]
        mixed = self.mixer(torch.cat([*features, to_rows(torch.cat([timing, *comparisons], 1))], 2))
        mixed = self.projection((mixed + 3 * self.lead_embedding.index_select(0, lead_group)).relu())
        hidden = to_rows(self.blocks(to_sequence(mixed)))
        embedding = self.embedder(torch.cat([4 * waveform, views[0] / 2], 2))
        embedding = embedding + to_rows(log_amplitude) * self.amplitude_embedding
        bundle = self.bundle_encoder(waveform, lead_group)
        embedding = torch.cat([embedding, bundle, to_rows(template_weight)], 2)
        return BeatEncoding(
            self.head(hidden) + functional.pad(bundle, _BUNDLE_PADDING), hidden, embedding, waveform, amplitude
        )

    def _measure_wave_distances(self, change: Tensor) -> Tensor:
        """Return the log variance of `change` within the P wave, the QRS and the ST-T."""
        mean = change @ self.wave_averager
        variance = (change * change) @ self.wave_averager - mean * mean
        return (variance.relu() + 5e-5).log() / 3 + 2


class OfflineNetwork(nn.Module):
    """Fuses any number of leads, and classifies each candidate with the beats before and after it."""

    def __init__(self, head: nn.Module) -> None:
        """Sharing the causal network's `head` keeps both hidden vectors in one space for users' models."""
        super().__init__()
        self.template_encoder = nn.Linear((_EMBEDDING_SIZE + 2) * _EMBEDDING_COUNT, HIDDEN_SIZE)
        self.lead_gate = nn.Linear(HIDDEN_SIZE, HIDDEN_SIZE)
        self.lead_quality = nn.Linear(HIDDEN_SIZE, _EMBEDDING_COUNT)
        self.timing_encoder = Convolution(_TIMING_SIZE, HIDDEN_SIZE, gain=0.5)
        self.local_block = ResidualBlock(HIDDEN_SIZE, 1)
        self.values = nn.Linear(HIDDEN_SIZE, 16 * _EMBEDDING_COUNT)
        self.similarity_encoder = nn.Linear(17 * _EMBEDDING_COUNT, HIDDEN_SIZE)
        self.blocks = nn.ModuleList(ResidualBlock(HIDDEN_SIZE, 1, dilation) for dilation in (2, 4, 8, 1))
        self.head = head

    def forward(
        self, hidden: Tensor, embedding: Tensor, rr_s: Tensor, is_valid: Tensor, lead_bias: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return logits and hidden vectors of shape (windows, candidates, channels).

        `hidden` and `embedding` have shape (windows, leads, candidates, channels), `rr_s` and `is_valid`
        (windows, candidates, 1), and `lead_bias`, which is very negative for an absent lead, (windows, leads).
        """
        valid = is_valid.unsqueeze(1)
        valid_count = is_valid.sum(1, True).unsqueeze(1) + 1e-3
        lead_bias = lead_bias[:, :, None, None]
        points, bundle, weight = embedding.split([_EMBEDDING_SIZE * _EMBEDDING_COUNT, _BUNDLE_SIZE, 1], 3)
        weight = (weight + 1e-6) * valid + 1e-12
        template_weight = (weight / weight.sum(2, True)).transpose(2, 3)
        centered = points - template_weight @ points
        groups = centered.split(_EMBEDDING_SIZE, 3)
        distance = (torch.cat([(group * group).sum(3, True) for group in groups], 3) + 0.05).log() / 2
        comparisons = torch.cat([compress_tensor(centered), distance, distance - template_weight @ distance], 3)
        leads = (hidden + self.template_encoder(comparisons)).relu()
        # A weight per channel lets one lead's evidence of a PVC prevail, and ignores a noisy lead.
        gate = (self.lead_gate(leads).clamp(-20, 20) + lead_bias).exp()
        fused = (gate * leads).sum(1) / gate.sum(1)

        next_rr_s = functional.pad(to_sequence(rr_s * is_valid)[..., 1:], (0, 1))
        future_timing = compute_timing_features(next_rr_s.flip(3), to_sequence(weight[:, 0]).flip(3)).flip(3)
        mask = to_sequence(is_valid)
        rows = to_rows(self.local_block((to_sequence(fused) + self.timing_encoder(future_timing)) * mask))

        quality = ((self.lead_quality(leads) * valid).sum(2, True) / valid_count + lead_bias).softmax(1)
        summaries = [
            _average_similar_beats(group * (lead_weight + 1e-6).sqrt(), values, is_valid, valid_count[:, 0])
            for group, lead_weight, values in zip(
                groups, quality.split(1, 3), self.values(rows).split(16, 2), strict=True
            )
        ]
        sequence = to_sequence(rows + self.similarity_encoder(torch.cat(summaries, 2)))
        for block in self.blocks:
            sequence = block(sequence * mask)
        rows = to_rows(sequence)
        return self.head(rows) + functional.pad((bundle * lead_bias.softmax(1)).sum(1), _BUNDLE_PADDING), rows


class RhythmModel(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.trunk, self.beats = Trunk(), BeatNetwork()
        self.offline = OfflineNetwork(self.beats.head)


def compute_timing_features(rr_s: Tensor, template_weight: Tensor) -> Tensor:
    """Compare each RR interval with the earlier ones. Returns `_TIMING_SIZE` channels."""
    is_known = (rr_s > 0).float()
    log_rr = rr_s.clamp(_MIN_RR_S, _MAX_RR_S).log() * is_known
    normal_weight = is_known * (template_weight * delay_sequence(template_weight, 1) + 1e-4)
    normal_means = [average_weighted(log_rr, normal_weight, count) for count in (6, 30)]
    changes = [(log_rr - delay_sequence(log_rr, lag)) * delay_sequence(is_known, lag) for lag in (1, 2, 3)]
    longest = functional.max_pool2d(functional.pad(log_rr + 2, (7, 0)), (1, 8), 1) - 2
    references = [*normal_means, average_weighted(log_rr, is_known, 16), longest]
    # An interpolated PVC or a false candidate splits one normal interval in two.
    pair = (rr_s + delay_sequence(rr_s, 1)).clamp(_MIN_RR_S, 2 * _MAX_RR_S).log() - normal_means[0]
    deviations = torch.cat([*changes, *(log_rr - reference for reference in references), pair], 1)
    step = (changes[0].abs() + 0.005).log() / 2 + 1.5
    variability = [average_weighted(step, weights, 16) for weights in (is_known, normal_weight)]
    levels = [2 * (log_rr + 0.2), 2 * (normal_means[1] + 0.2), step, *variability, pair.abs().sqrt()]
    features = torch.cat([compress_tensor(10 * deviations), *levels], 1) * is_known
    return torch.cat([features, is_known, average_trailing(is_known, 24)], 1)


def _compute_template_weights(context: Tensor) -> tuple[Tensor, Tensor]:
    """Return each candidate's weight as a dominant beat, and as any supraventricular one."""
    qrs = context[..., layout.QRS_LOGIT, None].sigmoid()
    origin = context[..., layout.COARSE_ORIGIN].softmax(2)
    signal = context[..., layout.FRAME_CHANNELS : layout.FRAME_CHANNELS + len(SignalClass)].softmax(2)
    clean = qrs * qrs * (1.05 - signal[..., SignalClass.NOISE.value, None]) + 1e-4
    dominant = origin[..., :1] * origin[..., :1] + 0.002
    return to_sequence(clean * dominant), to_sequence(clean * (1.02 - origin[..., 2:]))


def _subtract_template(values: Tensor, weights: Tensor) -> Tensor:
    return values - average_trailing(values * weights, 16) / average_trailing(weights, 16)


def _average_similar_beats(points: Tensor, values: Tensor, is_valid: Tensor, valid_count: Tensor) -> Tensor:
    """Return the mean of `values` over the beats that are near in all leads, and their log fraction."""
    points = points.transpose(1, 2).flatten(2)
    norms = (points * points).sum(2, True)
    similarity = (2 * points @ points.transpose(1, 2) - norms - norms.transpose(1, 2)).clamp(-30, 0).exp()
    sums = similarity @ torch.cat([values * is_valid, is_valid], 2)
    count = sums[..., -1:] + 1e-3
    return torch.cat([sums[..., :-1] / count, (count / valid_count + 0.01).log() / 2 + 1], 2)


def _build_integrator() -> Tensor:
    """Return the matrix that turns a window of slopes into a signal without mean and linear trend."""
    ramp = torch.linspace(-1, 1, WINDOW_SAMPLES)
    detrender = torch.eye(WINDOW_SAMPLES) - 1 / WINDOW_SAMPLES - torch.outer(ramp, ramp) / (ramp @ ramp)
    return torch.ones(WINDOW_SAMPLES, WINDOW_SAMPLES).triu() @ detrender


def _build_wave_averager() -> Tensor:
    averager = torch.zeros(WINDOW_SAMPLES, 3)
    for column, (start, stop) in enumerate(((-32, -9), (-9, 10), (10, 40))):
        averager[WINDOW_CENTER + start : WINDOW_CENTER + stop, column] = 1 / (stop - start)
    return averager
