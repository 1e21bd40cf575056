"""Train the network that classifies conduction from the median beats of any set of leads."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ecgwin.analysis.classification.conduction_classifier import (
    DOMINANT_KINDS,
    UNKNOWN_LEAD_INDEX,
    build_conduction_inputs,
    get_lead_index,
)
from ecgwin.analysis.delineation.fiducial_points import SAMPLE_COUNT, SAMPLES_BEFORE, measure_qrs_amplitudes
from ecgwin.core.array_types import FloatArray, IntArray, Mask
from ecgwin.core.errors import EcgError
from ecgwin.core.labels import CONDUCTED_BEATS, Beat
from ecgwin.core.lead_names import LIMB_LEAD_WEIGHTS
from ecgwin.formats.corpus import CorpusEntry
from ecgwin.training.median_beat.augmentation import INDICES, degrade_beats, draw_log_uniform
from ecgwin.training.median_beat.examples import FindingExample, extract_finding_examples, is_resting_ecg
from ecgwin.training.median_beat.optimization import fit_network
from ecgwin.training.optimizer import seed_training
from ecgwin.training.rhythm_model.layers import Convolution, ResidualBlock
from ecgwin.training.rhythm_model.onnx_export import export_network

_BATCH_SIZE, _MAX_LEAD_COUNT = 40, 8
_HIDDEN_SIZE = 64
_ABNORMAL_WEIGHT, _PREEXCITATION_WEIGHT = 2.5, 5.0
"""Sampling weights relative to a normal resting ECG."""
_LIMB_WEIGHTS = np.array(list(LIMB_LEAD_WEIGHTS.values()), np.float32)


class ConductionNetwork(nn.Module):
    """Returns the logits of `DOMINANT_KINDS` and of pre-excitation for the leads of one recording."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = Convolution(3, 32, 12, 7, stride=4)
        self.lead_embedding = nn.Embedding.from_pretrained(torch.zeros(UNKNOWN_LEAD_INDEX + 1, 32 + 48), freeze=False)
        self.fine = nn.Sequential(ResidualBlock(32, 1), ResidualBlock(32, 1, 2), Convolution(32, 48, 4, 2, stride=2))
        self.coarse = nn.Sequential(*(ResidualBlock(48, 1, dilation) for dilation in (1, 2, 4)))
        self.projection = nn.Sequential(nn.Dropout(0.1), nn.Linear(2 * 48, _HIDDEN_SIZE), nn.ReLU())
        self.head = nn.Sequential(
            nn.Linear(2 * _HIDDEN_SIZE, _HIDDEN_SIZE), nn.ReLU(), nn.Linear(_HIDDEN_SIZE, len(DOMINANT_KINDS) + 1)
        )

    def encode_leads(self, inputs: Tensor, lead_indices: Tensor) -> Tensor:
        fine_bias, coarse_bias = self.lead_embedding(lead_indices)[..., None, None].split([32, 48], 1)
        hidden = self.coarse((self.fine((self.stem(inputs) + fine_bias).relu()) + coarse_bias).relu())
        return self.projection(torch.cat([hidden.mean((2, 3)), hidden.amax((2, 3))], 1))

    def classify_leads(self, encodings: Tensor) -> Tensor:
        """Fuse `encodings` (..., leads, channels). The maximum retains evidence that only one lead shows."""
        return self.head(torch.cat([encodings.mean(-2), encodings.amax(-2)], -1))

    def forward(self, inputs: Tensor, lead_indices: Tensor) -> Tensor:
        return self.classify_leads(self.encode_leads(inputs, lead_indices))


class _Example(NamedTuple):
    signals: FloatArray
    """Shape (leads, 2, samples): each median beat and its curvature."""
    lead_indices: IntArray
    lead_weights: FloatArray
    targets: list[bool]
    """Whether each of `DOMINANT_KINDS` is a correct answer, and whether there is pre-excitation."""


def train_conduction(entries: Sequence[CorpusEntry], step_count: int, seed: int, output_directory: Path) -> None:
    """Write `conduction.onnx` to `output_directory`."""
    if not (extracted := extract_finding_examples(entries)):
        raise EcgError("no record has conduction labels; omit the conduction stage with --stages")
    seed_training(seed)
    rng, network = np.random.default_rng(seed), ConductionNetwork()
    examples, probabilities = [_prepare_example(example) for example in extracted], _compute_probabilities(extracted)

    def compute_loss() -> Tensor:
        batch = [examples[row] for row in rng.choice(len(examples), _BATCH_SIZE, p=probabilities)]
        signals, lead_indices = zip(*(_draw_leads(example, rng) for example in batch), strict=True)
        counts = np.array([len(indices) for indices in lead_indices])
        targets = np.array([example.targets for example in batch])
        lead_targets = targets.repeat(counts, axis=0)
        inputs = _augment_leads(np.concatenate(signals), ~lead_targets[:, 1:].any(axis=1), rng)
        encodings = network.encode_leads(inputs, torch.from_numpy(np.concatenate(lead_indices)))
        loss = _compute_class_loss(network.classify_leads(encodings[:, None]), lead_targets)
        # Recordings with fewer leads repeat them.
        rows = (counts.cumsum() - counts)[:, None] + np.arange(_MAX_LEAD_COUNT) % counts[:, None]
        for lead_count in (2, _MAX_LEAD_COUNT):
            loss = loss + _compute_class_loss(network.classify_leads(encodings[rows[:, :lead_count]]), targets) / 2
        return loss

    fit_network(network, compute_loss, step_count, weight_decay=0.15)
    inputs = {
        "beats": (torch.from_numpy(build_conduction_inputs(*np.ones((2, 2, SAMPLE_COUNT)))), (0,)),
        "lead_indices": (torch.zeros(2, dtype=torch.int64), (0,)),
    }
    export_network(network, inputs, ("logits",), output_directory / "conduction.onnx")


def _get_allowed_kinds(findings: frozenset[str]) -> Sequence[Beat]:
    if Beat.PACED.label in findings:
        return [Beat.PACED]
    blocks = [kind for kind in (Beat.LBBB, Beat.RBBB) if kind.label in findings]
    return blocks or (CONDUCTED_BEATS if "incomplete_bbb" in findings else [Beat.NORMAL])


def _prepare_example(example: FindingExample) -> _Example:
    signals = np.array([(median.samples, median.curvature) for median in example.medians])
    indices = [get_lead_index(median.lead_name) for median in example.medians]
    # Lead II is the usual single lead, and V1 the usual second one.
    weights = [{get_lead_index("II"): 3, get_lead_index("V1"): 2}.get(index, 1.0) for index in indices]
    if set(indices) >= {0, 1}:
        limbs = signals[[indices.index(0), indices.index(1)]]
        derived = np.stack([_LIMB_WEIGHTS @ limbs[:, 0], np.sqrt(_LIMB_WEIGHTS**2 @ limbs[:, 1] ** 2)], axis=1)
        missing = [index for index in range(len(derived)) if index not in indices]
        signals = np.concatenate([signals, derived[missing]])
        indices, weights = indices + missing, weights + [0.3] * len(missing)
    allowed = _get_allowed_kinds(example.findings)
    targets = [*(kind in allowed for kind in DOMINANT_KINDS), "wpw" in example.findings]
    return _Example(signals, np.array(indices), np.array(weights), targets)


def _compute_probabilities(examples: Sequence[FindingExample]) -> FloatArray:
    """Return sampling probabilities that favor rare classes, and give each small database a minimum share."""
    database_sizes = Counter(example.entry.db for example in examples)

    def compute_weight(example: FindingExample) -> float:
        weight = 1 if Beat.NORMAL in _get_allowed_kinds(example.findings) else _ABNORMAL_WEIGHT
        if not is_resting_ecg(example.entry):
            weight *= 10 / database_sizes[example.entry.db] ** 0.35
        return _PREEXCITATION_WEIGHT if "wpw" in example.findings else weight

    weights = np.array([compute_weight(example) for example in examples])
    return np.asarray(weights / weights.sum())


def _draw_leads(example: _Example, rng: np.random.Generator) -> tuple[FloatArray, IntArray]:
    """Return a random subset of the leads, slightly rotated and stretched, some unnamed or inverted."""
    order = (rng.exponential(size=len(example.signals)) / example.lead_weights).argsort()
    rows = order[: (2, 2, 4, _MAX_LEAD_COUNT)[rng.integers(4)]]
    signals, count = example.signals[rows], len(rows)
    # Mixing in other leads imitates a different heart axis or electrode position.
    signals[:, 0] += rng.normal(0, 0.12, (count, 1)) * example.signals[rng.choice(order, count), 0]
    is_unnamed = rng.random(count) < (1 if rng.random() < 0.12 else 0.04)
    signals[rng.random(count) < np.where(is_unnamed, 0.4, 0.06), 0] *= -1
    positions = (INDICES - SAMPLES_BEFORE) * np.exp(rng.normal(0, 0.035)) + SAMPLES_BEFORE + rng.normal(0, 5)
    indices, fractions = np.divmod(positions.clip(0, SAMPLE_COUNT - 2), 1)
    signals = signals[..., indices.astype(int)] * (1 - fractions) + signals[..., indices.astype(int) + 1] * fractions
    return signals, np.where(is_unnamed, UNKNOWN_LEAD_INDEX, example.lead_indices[rows])


def _augment_leads(signals: FloatArray, is_normal: Mask, rng: np.random.Generator) -> Tensor:
    count = len(signals)
    # Only normal beats get a strong high-pass filter, so that its distortion is never evidence of disease.
    cutoff_hz = draw_log_uniform(rng, 0.2, 2, count, 0.2)
    cutoff_hz += draw_log_uniform(rng, 2, 25, count, 0.08) * is_normal[:, None]
    samples, gain = degrade_beats(signals[:, 0], cutoff_hz, rng)
    noise_floor = draw_log_uniform(rng, 0.003, 0.1, count, 0.3) * measure_qrs_amplitudes(samples)[:, None]
    curvature = np.hypot(signals[:, 1] * gain, noise_floor * rng.uniform(0.6, 1.4, samples.shape))
    return torch.from_numpy(build_conduction_inputs(samples, curvature)).contiguous(memory_format=torch.channels_last)


def _compute_class_loss(logits: Tensor, targets: Mask) -> Tensor:
    """Return the negative log-probability of the allowed kinds, with label smoothing, plus the pre-excitation loss."""
    allowed, log_probabilities = torch.from_numpy(targets).float(), logits[:, :-1].log_softmax(1)
    kind_loss = -(log_probabilities - 1e4 * (1 - allowed[:, :-1])).logsumexp(1).mean() - 0.01 * log_probabilities.mean()
    return kind_loss + functional.binary_cross_entropy_with_logits(logits[:, -1], allowed[:, -1])
