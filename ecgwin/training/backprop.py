"""Back-propagation with momentum (Rumelhart, Hinton and Williams 1986), for the paper's networks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ecgwin.analysis.classic.network import ClassicNetwork
from ecgwin.analysis.classification.activations import compute_sigmoid
from ecgwin.core.array_types import FloatArray, Mask
from ecgwin.core.errors import EcgError
from ecgwin.dsp.beat_windows import WINDOW_SAMPLES

SETTING_RANGES = {
    "hidden": (1, 100),
    "rate": (0.001, 10),
    "momentum": (0, 0.99),
    "iterations": (1, 1_000_000),
    "seed": (0, 999_999),
}
INITIAL_WEIGHT_STD = 0.1
DAMPING = 0.02
WEIGHT_DECAY = 2e-5
PER_OUTPUT_ERROR_WEIGHT = 0.03
MAX_LOGIT = 60


@dataclass(frozen=True)
class TrainingSettings:
    """The defaults are the paper's, for its mixed network."""

    hidden: int = 15
    rate: float = 1.0
    momentum: float = 0.2
    iterations: int = 10_000
    single: bool = False
    """A network of `hidden` units for each class, rather than one for all."""
    plain: bool = False
    """Use only the paper's squared error, without the refinements that generalize to new patients."""
    seed: int = 0

    def __post_init__(self) -> None:
        values = self.serialize()
        for name, (minimum, maximum) in SETTING_RANGES.items():
            if not minimum <= values[name] <= maximum:
                raise EcgError(f"{name} must be {minimum} to {maximum}, got {values[name]}")

    @classmethod
    def deserialize(cls, values: Mapping[str, Any]) -> Self:
        try:
            return cls(**values)
        except TypeError:
            raise EcgError(
                f"training settings must be numbers named {', '.join(SETTING_RANGES)}, got {values}"
            ) from None

    def serialize(self) -> dict[str, float]:
        """Return the values by their keys in `settings.ini` and `SETTING_RANGES`."""
        return {
            "hidden": self.hidden,
            "rate": self.rate,
            "momentum": self.momentum,
            "iterations": self.iterations,
            "single": self.single,
            "plain": self.plain,
            "seed": self.seed,
        }


MIXED_SETTINGS = TrainingSettings()
SINGLE_SETTINGS = TrainingSettings(hidden=3, momentum=0.5, single=True)


class Backprop:
    """A network in training. The last column of each layer is its bias."""

    def __init__(self, class_names: tuple[str, ...], settings: TrainingSettings, rng: np.random.Generator) -> None:
        self.class_names, self.settings = class_names, settings
        classes = len(class_names)
        self._connection_mask: Mask = np.ones((classes, settings.hidden + 1), bool)
        if settings.single:
            own_units = np.eye(classes, dtype=bool).repeat(settings.hidden, axis=1)
            self._connection_mask = np.column_stack([own_units, np.ones(classes, bool)])
        shapes = (self._connection_mask.shape[1] - 1, WINDOW_SAMPLES + 1), self._connection_mask.shape
        self._hidden, self._output = (rng.normal(0, INITIAL_WEIGHT_STD, s).astype(np.float32) for s in shapes)
        self._output *= self._connection_mask
        self._hidden_step, self._output_step = np.zeros_like(self._hidden), np.zeros_like(self._output)
        self._whitening: FloatArray | None = None
        self._anchors: list[tuple[FloatArray, FloatArray, FloatArray]] = []

    def initialize_from(self, network: ClassicNetwork, regularization: float, parents: Sequence[int]) -> None:
        """Copy the weights of a `network` of the same shape, and regularize toward them.

        Each output starts as a copy of the output at its index in `parents`. New classes are not regularized.
        """
        output = np.column_stack([network.output_weights, network.output_bias])[list(parents)]
        if output.shape == self._output.shape:
            self._hidden = np.column_stack([network.hidden_weights, network.hidden_bias])
            self._output = output * self._connection_mask
            strengths = (
                np.full(1, regularization),
                regularization * np.isin(self.class_names, network.class_names)[:, None],
            )
            layers = zip((self._hidden, self._output), strengths, strict=True)
            self._anchors = [(layer, layer.copy(), strength.astype(np.float32)) for layer, strength in layers]

    def fit_whitening(self, inputs: FloatArray) -> None:
        """Precondition the gradient.

        Adjacent samples are so correlated that plain descent converges slowly.
        """
        biased = _append_bias(inputs)
        moments = biased.T @ biased / len(biased) + DAMPING * np.eye(WINDOW_SAMPLES + 1)
        self._whitening = np.linalg.inv(moments).astype(np.float32)

    def update_weights(
        self, inputs: FloatArray, targets: FloatArray, weights: FloatArray, rate_scale: float = 1.0
    ) -> None:
        """Take one gradient step. `weights` scales the error of each pattern and output."""
        biased = _append_bias(inputs)
        hidden = _append_bias(compute_sigmoid(biased @ self._hidden.T))
        output_error = self._compute_output_error(hidden @ self._output.T, targets, weights > 0) * weights
        hidden_error = (output_error @ self._output * hidden * (1 - hidden))[:, :-1]
        hidden_gradient, output_gradient = (hidden_error.T @ biased, output_error.T @ hidden * self._connection_mask)
        if self._whitening is not None:
            hidden_gradient = (hidden_gradient - WEIGHT_DECAY * self._hidden) @ self._whitening
        rate, momentum = self.settings.rate * rate_scale, self.settings.momentum
        self._hidden_step = rate * hidden_gradient + momentum * self._hidden_step
        self._output_step = rate * output_gradient + momentum * self._output_step
        self._hidden += self._hidden_step
        self._output += self._output_step
        for layer, anchor, regularization in self._anchors:
            layer += rate_scale * regularization * (anchor - layer)

    def build_network(self, name: str = "new") -> ClassicNetwork:
        layers = (layer[:, part].copy() for layer in (self._hidden, self._output) for part in (slice(-1), -1))
        return ClassicNetwork(name, self.class_names, *layers)

    def _compute_output_error(self, logits: FloatArray, targets: FloatArray, target_mask: Mask) -> FloatArray:
        outputs = compute_sigmoid(logits)
        if self.settings.plain:
            return (targets - outputs) * outputs * (1 - outputs)
        if self.settings.single:
            return targets - outputs
        # The paper's decision is an argmax over the outputs and `unknown` at 0.5. A softmax loss on it
        # leaves few beats unclassified; a small per-output error term keeps the other outputs low.
        odds = np.exp(np.minimum(logits, MAX_LOGIT)) * target_mask
        error: FloatArray = (
            targets - odds / (1 + odds.sum(axis=1, keepdims=True)) + PER_OUTPUT_ERROR_WEIGHT * (targets - outputs)
        )
        return error


def _append_bias(rows: FloatArray) -> FloatArray:
    return np.concatenate([rows, np.ones((len(rows), 1), np.float32)], axis=1, dtype=np.float32)
