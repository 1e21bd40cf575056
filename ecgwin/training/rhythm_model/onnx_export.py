"""Write trained networks as ONNX files, which hold weights and operators but no code."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
import torch
from onnxruntime import quantization
from torch import Tensor, nn

from ecgwin.analysis.models import layout
from ecgwin.core.array_types import FloatArray
from ecgwin.training.rhythm_model.networks import BeatEncoding, RhythmModel

_FLOAT_LAYERS = ("/frame_encoder/frame_encoder.0/", "/frame_head/", "/hop_head/")
"""The trunk's input must resolve small P waves, and its outputs the timing of a peak."""


def export_network(
    network: nn.Module, inputs: Mapping[str, tuple[Tensor, Sequence[int]]], outputs: Sequence[str], path: Path
) -> None:
    """`inputs` maps each name to an example, and to the axes whose length varies."""
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network.eval(),
            tuple(example for example, _ in inputs.values()),
            path,
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_axes={name: {axis: f"{name}{axis}" for axis in axes} for name, (_, axes) in inputs.items()},
            # The newer exporter stores the paths of the source files in the model.
            dynamo=False,
        )


def export_rhythm_model(model: RhythmModel, calibration_inputs: Iterable[FloatArray], directory: Path) -> None:
    """`calibration_inputs` are batches of the trunk's input, of shape (leads, channels, frames)."""
    trunk_inputs = {"inputs": (torch.zeros(2, layout.TRUNK_INPUT_CHANNELS, 1, 256), (0, 3))}
    export_network(model.trunk, trunk_inputs, ("frames", "hops"), directory / "trunk.onnx")
    _quantize_trunk(directory / "trunk.onnx", calibration_inputs)

    sizes = {
        "slopes": layout.WINDOW_SAMPLES,
        "p_track": layout.P_TRACK_FRAMES,
        "context": layout.CONTEXT_CHANNELS,
        "rr_s": 1,
    }
    beat_inputs: dict[str, tuple[Tensor, Sequence[int]]] = {
        name: (torch.ones(2, 48, size), (0, 1)) for name, size in sizes.items()
    }
    beat_inputs["lead_group"] = (torch.zeros(2, dtype=torch.int64), (0,))
    export_network(model.beats, beat_inputs, BeatEncoding._fields, directory / "beats.onnx")

    encoding = model.beats(*(example for example, _ in beat_inputs.values()))
    offline_inputs = {
        "hidden": (encoding.hidden.detach()[None], (0, 1, 2)),
        "embedding": (encoding.embedding.detach()[None], (0, 1, 2)),
        "rr_s": (torch.ones(1, 48, 1), (0, 1)),
        "is_valid": (torch.ones(1, 48, 1), (0, 1)),
        "lead_bias": (torch.zeros(1, 2), (0, 1)),
    }
    export_network(model.offline, offline_inputs, ("logits", "fused_hidden"), directory / "offline.onnx")


def _quantize_trunk(path: Path, calibration_inputs: Iterable[FloatArray]) -> None:
    """Convert the hidden layers to int8, which nearly halves the trunk's time."""
    feeds = ({"inputs": inputs[:, :, None].astype(np.float32)} for inputs in calibration_inputs)
    reader = SimpleNamespace(get_next=lambda: next(feeds, None))
    model = onnx.load(path)
    quantization.quantize_static(
        model,
        path,
        reader,
        quantization.QuantFormat.QOperator,
        per_channel=True,
        # Without VNNI instructions, sums of full 8-bit products saturate, and results would depend on the CPU.
        reduce_range=True,
        activation_type=quantization.QuantType.QUInt8,
        weight_type=quantization.QuantType.QInt8,
        nodes_to_exclude=[node.name for node in model.graph.node if node.name.startswith(_FLOAT_LAYERS)],
        extra_options={"CalibMovingAverage": True, "CalibMovingAverageConstant": 0.1},
    )
