"""Train the network that locates the fiducial points of a median beat.

Few records have wave annotations, so the findings of resting ECGs add weak labels: bounds on PR and QRS duration.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ecgwin.analysis.delineation.fiducial_points import (
    DELINEATION_RATE_HZ,
    FIDUCIAL_COUNT,
    SAMPLE_COUNT,
    build_delineation_inputs,
)
from ecgwin.core.array_types import FloatArray
from ecgwin.core.errors import EcgError
from ecgwin.formats.corpus import CorpusEntry
from ecgwin.training.median_beat.augmentation import INDICES, degrade_beats, draw_log_uniform, retime_beat, warp_beat
from ecgwin.training.median_beat.examples import (
    FiducialExample,
    FindingExample,
    extract_fiducial_examples,
    extract_finding_examples,
    is_resting_ecg,
)
from ecgwin.training.median_beat.optimization import fit_network
from ecgwin.training.optimizer import seed_training
from ecgwin.training.rhythm_model.layers import Convolution, ResidualBlock
from ecgwin.training.rhythm_model.onnx_export import export_network

_STRIDE, _WIDTH = 4, 48
_ANNOTATED_BATCH_SIZE, _WEAK_BATCH_SIZE = 32, 12
_RETIMED_FRACTION = 0.35
_P_START, _QRS_START, _QRS_END = 0, 2, 3
_SINUS_FINDINGS = frozenset({"sinus", "sinus_brady", "sinus_tachy", "sinus_arrhythmia"})
_NO_P_FINDINGS = frozenset({"afib"})
_AMBIGUOUS_FINDINGS = frozenset({"paced", "aflutter", "av_block_2", "av_block_3", "av_block_unspecified"})


class WaveNetwork(nn.Module):
    """Returns logits of each fiducial point's position, (beats, points, samples), and presence, (beats, points)."""

    def __init__(self) -> None:
        super().__init__()
        self.body = nn.Sequential(
            Convolution(3, _WIDTH, 3 * _STRIDE, 2 * _STRIDE - 1, stride=_STRIDE),
            nn.ReLU(),
            *(ResidualBlock(_WIDTH, 1, dilation) for dilation in (1, 2, 4, 8, 16, 1, 4, 1)),
        )
        self.positions = Convolution(_WIDTH, FIDUCIAL_COUNT * _STRIDE, 3, 1, gain=0.2)
        self.presence = nn.Linear(_WIDTH, FIDUCIAL_COUNT)

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        hidden = self.body(inputs)
        positions = self.positions(hidden).reshape(-1, FIDUCIAL_COUNT, _STRIDE, SAMPLE_COUNT // _STRIDE)
        return positions.transpose(2, 3).flatten(2), self.presence(hidden.mean(dim=(2, 3)))


def train_waves(entries: Sequence[CorpusEntry], step_count: int, seed: int, output_directory: Path) -> None:
    """Write `waves.onnx` to `output_directory`."""
    if not (annotated := extract_fiducial_examples(entries)):
        raise EcgError("no record has wave annotations (.ii or .q1c); omit the waves stage with --stages")
    resting = extract_finding_examples([entry for entry in entries if is_resting_ecg(entry)])
    weak = [example for example in resting if _get_interval_bounds(example.findings)]
    seed_training(seed)
    rng, network = np.random.default_rng(seed), WaveNetwork()
    annotated_weights = np.array([3.0 if example.median.lead_name == "II" else 1 for example in annotated])
    weak_weights = np.array([3.0 if "av_block_1" in example.findings else 1 for example in weak])

    def compute_loss() -> Tensor:
        rows = rng.choice(len(annotated), _ANNOTATED_BATCH_SIZE, p=annotated_weights / annotated_weights.sum())
        beats, points = zip(*(_augment_example(annotated[row], rng) for row in rows), strict=True)
        rows = rng.choice(len(weak), _WEAK_BATCH_SIZE, p=weak_weights / weak_weights.sum()) if weak else rows[:0]
        batch = np.stack([*beats, *(_draw_lead(weak[row], rng) for row in rows)])
        batch, _ = degrade_beats(batch, draw_log_uniform(rng, 0.1, 0.7, len(batch), 0.1), rng)
        inputs = torch.from_numpy(build_delineation_inputs(batch * rng.choice([-1, 1], (len(batch), 1))))
        positions, presence = network(inputs.contiguous(memory_format=torch.channels_last))
        positions, count = positions.log_softmax(2), len(beats)
        loss = _compute_annotated_loss(positions[:count], presence[:count], torch.from_numpy(np.stack(points)).float())
        if weak:
            loss = loss + _compute_weak_loss(positions[count:], presence[count:], [weak[row] for row in rows])
        return loss

    fit_network(network, compute_loss, step_count, weight_decay=0.1)
    inputs = {"beats": (torch.zeros(2, 3, 1, SAMPLE_COUNT), (0,))}
    export_network(network, inputs, ("positions", "presence"), output_directory / "waves.onnx")


def _augment_example(example: FiducialExample, rng: np.random.Generator) -> tuple[FloatArray, FloatArray]:
    samples, points = example.median.samples, example.points
    if rng.random() < _RETIMED_FRACTION and np.isfinite(points).all():
        samples, points = retime_beat(samples, points, rng)
    return warp_beat(samples, points, rng)


def _draw_lead(example: FindingExample, rng: np.random.Generator) -> FloatArray:
    """Return the primary lead or a random one, shifted in time."""
    median = example.medians[0 if rng.random() < 0.3 else rng.integers(len(example.medians))]
    return np.interp(INDICES + rng.normal(0, 4), INDICES, median.samples)


def _get_interval_bounds(findings: frozenset[str]) -> tuple[float, float, float, float] | None:
    """Return the minimum and maximum PR and QRS duration in ms of any lead, or None if `findings` give no bounds."""
    if findings & _AMBIGUOUS_FINDINGS or not findings & {*_SINUS_FINDINGS, *_NO_P_FINDINGS, "av_block_1"}:
        return None
    pr_ms = (190, 500) if "av_block_1" in findings else (60, 215)
    qrs_ms = (110, 240) if findings & {"lbbb", "rbbb"} else (50, 120) if "normal_ecg" in findings else (40, 240)
    return *pr_ms, *qrs_ms


def _compute_annotated_loss(positions: Tensor, presence: Tensor, points: Tensor) -> Tensor:
    is_present = (points >= 0) & (points < SAMPLE_COUNT)
    targets = (-(torch.arange(SAMPLE_COUNT) - points[is_present][:, None]).abs() / 1.5).softmax(1)
    position_loss = -(targets * positions[is_present]).sum(1).mean()
    return position_loss + functional.binary_cross_entropy_with_logits(presence, is_present.float())


def _compute_weak_loss(positions: Tensor, presence: Tensor, examples: Sequence[FindingExample]) -> Tensor:
    """Penalize probability outside the bounds, which are relative to the predicted QRS onset."""
    bounds_ms = torch.tensor([_get_interval_bounds(example.findings) for example in examples]).T[..., None]
    has_p = torch.tensor([not example.findings & _NO_P_FINDINGS for example in examples]).float()
    offsets_ms = (torch.arange(SAMPLE_COUNT) - positions[:, _QRS_START].argmax(1)[:, None]) * 1000 / DELINEATION_RATE_HZ

    def compute_bounds_loss(point_index: int, low_ms: Tensor, high_ms: Tensor) -> Tensor:
        probability = (positions[:, point_index].exp() * ((offsets_ms >= low_ms) & (offsets_ms <= high_ms))).sum(1)
        # The floor limits the gradient of wrong labels.
        return -(probability + 0.02).log()

    loss = has_p * compute_bounds_loss(_P_START, -bounds_ms[1], -bounds_ms[0])
    loss = loss + compute_bounds_loss(_QRS_END, bounds_ms[2], bounds_ms[3])
    presence_loss = functional.binary_cross_entropy_with_logits(presence[:, :2], has_p[:, None].expand(-1, 2))
    return 0.15 * (loss.mean() + presence_loss)
