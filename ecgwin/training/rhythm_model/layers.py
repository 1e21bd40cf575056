"""Layers over sequences of shape (batch, channels, 1, length).

Convolutions are two-dimensional with a height of one, because PyTorch and onnxruntime run those fastest.
Their weights are stored as matrices, which the Muon optimizer requires.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional


class Convolution(nn.Module):
    """A convolution that sees `future_taps` taps after the current position."""

    def __init__(
        self,
        input_size: int,
        output_size: int,
        taps: int = 1,
        future_taps: int = 0,
        dilation: int = 1,
        stride: int = 1,
        gain: float = 1.0,
    ) -> None:
        super().__init__()
        fan_in = input_size * taps
        self.weight = nn.Parameter(torch.randn(output_size, fan_in) * gain / fan_in**0.5)
        self.bias = nn.Parameter(torch.zeros(output_size))
        self.taps, self.dilation, self.stride = taps, dilation, stride
        self.padding = ((taps - 1 - future_taps) * dilation, future_taps * dilation - (stride - 1))

    def forward(self, x: Tensor) -> Tensor:
        before, after = self.padding
        if before != after:
            x, before = functional.pad(x, self.padding), 0
        kernel = self.weight.view(len(self.weight), 1, self.taps, -1).permute(0, 3, 1, 2)
        return functional.conv2d(x, kernel, self.bias, (1, self.stride), (0, before), (1, self.dilation))


class ResidualBlock(nn.Module):
    def __init__(self, size: int, future_taps: int, dilation: int = 1) -> None:
        super().__init__()
        self.convolution = Convolution(size, size, 3, future_taps, dilation, gain=0.5)

    def forward(self, x: Tensor) -> Tensor:
        return (x + self.convolution(x)).relu()


def compress_tensor(values: Tensor) -> Tensor:
    return values / (1 + values.abs()).sqrt()


def delay_sequence(x: Tensor, steps: int) -> Tensor:
    return functional.pad(x[..., :-steps], (steps, 0))


def average_trailing(x: Tensor, count: int) -> Tensor:
    """Return the mean of each position and the `count - 1` before it, with zeros before the start."""
    return functional.avg_pool2d(functional.pad(x, (count - 1, 0)), (1, count), 1)


def average_weighted(x: Tensor, weights: Tensor, count: int) -> Tensor:
    return average_trailing(x * weights, count) / (average_trailing(weights, count) + 1e-9)


def to_sequence(rows: Tensor) -> Tensor:
    """Convert (batch, length, channels) to (batch, channels, 1, length)."""
    return rows.unsqueeze(1).permute(0, 3, 1, 2)


def to_rows(sequence: Tensor) -> Tensor:
    return sequence.permute(0, 2, 3, 1).flatten(1, 2)
