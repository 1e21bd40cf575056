"""The paper's network: 200 inputs, one hidden layer, and a sigmoid output for each class."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Self

import numpy as np

from ecgwin.analysis.classification.activations import compute_sigmoid
from ecgwin.analysis.models.model_files import read_arrays, write_arrays
from ecgwin.core.array_types import FloatArray, IntArray
from ecgwin.core.errors import EcgError
from ecgwin.dsp.beat_windows import WINDOW_SAMPLES

BUNDLED_PATH = Path(__file__).with_name("classic.npz")
THRESHOLD = 0.5


@dataclass(frozen=True, eq=False)
class ClassicNetwork:
    """Weights have a row per unit. The ten 200:3:1 networks, side by side, make one with 30 hidden units."""

    name: str
    class_names: tuple[str, ...]
    hidden_weights: FloatArray
    hidden_bias: FloatArray
    output_weights: FloatArray
    output_bias: FloatArray

    def __post_init__(self) -> None:
        hidden, classes = self.hidden_bias.size, len(self.class_names)
        shapes = [value.shape for value in self._get_weights().values()]
        expected_shapes = [(hidden, WINDOW_SAMPLES), (hidden,), (classes, hidden), (classes,)]
        if not classes:
            raise EcgError("class_names must have at least 1 name, got 0")
        if shapes != expected_shapes:
            raise EcgError(f"weight shapes must be {expected_shapes}, got {shapes}")

    @classmethod
    @cache
    def load_bundled(cls) -> Self:
        return cls.from_file(BUNDLED_PATH)

    @classmethod
    def from_file(cls, path: Path) -> Self:
        text, weights = read_arrays(path)
        try:
            return cls(
                name=text["name"][0],
                class_names=text["class_names"],
                hidden_weights=weights["hidden_weights"],
                hidden_bias=weights["hidden_bias"],
                output_weights=weights["output_weights"],
                output_bias=weights["output_bias"],
            )
        except LookupError as error:
            raise EcgError(f"{path} is not a classic network: missing array {error}") from None
        except EcgError as error:
            raise EcgError(f"{path} is not a classic network: {error}") from None

    def save_file(self, path: Path) -> None:
        write_arrays(path, {"name": (self.name,), "class_names": self.class_names}, self._get_weights())

    def compute_outputs(self, inputs: FloatArray) -> FloatArray:
        """Return a row of outputs for each row of inputs. Missing inputs give all zeros."""
        # Unlike BLAS, einsum sums a row in the same order however many rows there are.
        hidden = compute_sigmoid(np.einsum("bi,hi->bh", inputs, self.hidden_weights) + self.hidden_bias)
        return np.fmax(compute_sigmoid(np.einsum("bh,ch->bc", hidden, self.output_weights) + self.output_bias), 0)

    def _get_weights(self) -> dict[str, FloatArray]:
        """Return the arrays by their keys in a model file."""
        return {
            "hidden_weights": self.hidden_weights,
            "hidden_bias": self.hidden_bias,
            "output_weights": self.output_weights,
            "output_bias": self.output_bias,
        }


def select_classes(outputs: FloatArray) -> IntArray:
    """Return each row's argmax, or the class count if all its outputs are below `THRESHOLD`."""
    class_indices: IntArray = np.where(outputs.max(axis=1) >= THRESHOLD, outputs.argmax(axis=1), outputs.shape[1])
    return class_indices


def compute_paper_error(outputs: FloatArray) -> float:
    """Return the mean absolute difference between the outputs and their one-hot decision, in percent.

    It uses no reference labels.
    """
    one_hot = select_classes(outputs)[:, None] == np.arange(outputs.shape[1])
    return 100 * float(np.abs(one_hot - outputs).mean()) if len(outputs) else np.nan
