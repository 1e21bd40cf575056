"""The optimizer of all networks: Muon (Jordan et al. 2024) for the hidden layers, and Adam for the rest."""

from collections import defaultdict
from collections.abc import Iterable

import torch
from torch import Tensor, nn

_MOMENTUM = 0.95
_NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)
_ADAM_RMS = 0.2
"""Updates are scaled to Adam's typical RMS, so that both optimizers share one learning rate."""
_MIN_MUON_SIZE = 24
"""Smaller matrices are output layers, which Adam trains better."""
_WARM_UP_STEPS, _DECAY_FRACTION = 100, 0.7


def seed_training(seed: int) -> None:
    # The networks are too small to gain from a second thread, and one thread gives repeatable sums.
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(seed)


class ScheduledOptimizer:
    """Its learning rate rises, holds, and falls linearly to zero at `step_count`."""

    def __init__(self, network: nn.Module, learning_rate: float, weight_decay: float, step_count: int) -> None:
        self._learning_rate, self.step_count = learning_rate, step_count
        parameters = list(network.parameters())
        matrices = [p for p in parameters if p.ndim == 2 and min(p.shape) >= _MIN_MUON_SIZE]
        others = [p for p in parameters if not any(p is matrix for matrix in matrices)]
        self.parts = [_Muon(matrices, weight_decay), torch.optim.Adam(others, betas=(0.9, 0.98), fused=True)]

    def apply_gradients(self, step: int) -> None:
        remaining = (self.step_count - step) / (_DECAY_FRACTION * self.step_count)
        for part in self.parts:
            part.param_groups[0]["lr"] = self._learning_rate * min((step + 1) / _WARM_UP_STEPS, remaining, 1)
            part.step()


class _Muon(torch.optim.Optimizer):
    """PyTorch's own computes in bfloat16, which is slow on most CPUs."""

    def __init__(self, matrices: Iterable[Tensor], weight_decay: float) -> None:
        super().__init__(matrices, {"lr": 0.0, "weight_decay": weight_decay})

    def step(self) -> None:
        (group,) = self.param_groups
        by_shape = defaultdict(list)
        for matrix in group["params"]:
            by_shape[matrix.shape].append(matrix)
        with torch.no_grad():
            for shape, matrices in by_shape.items():
                gradients = torch.stack([matrix.grad for matrix in matrices])
                momentum = self.state[matrices[0]].setdefault("momentum", torch.zeros_like(gradients))
                updates = _orthogonalize(gradients.lerp(momentum.lerp_(gradients, 1 - _MOMENTUM), _MOMENTUM))
                for matrix, update in zip(matrices, updates, strict=True):
                    matrix.mul_(1 - group["lr"] * group["weight_decay"])
                    matrix.add_(update, alpha=-group["lr"] * _ADAM_RMS * max(shape) ** 0.5)


def _orthogonalize(matrices: Tensor) -> Tensor:
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalize(matrices.mT).mT
    linear, cubic, quintic = _NEWTON_SCHULZ
    x = matrices / (torch.linalg.matrix_norm(matrices, keepdim=True) + 1e-7)
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic), x, beta=linear)
    return x
