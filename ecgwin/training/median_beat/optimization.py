"""The training loop of the median beat networks."""

from collections.abc import Callable

from torch import Tensor, nn
from tqdm import trange

from ecgwin.training.optimizer import ScheduledOptimizer

_LEARNING_RATE = 6e-3


def fit_network(network: nn.Module, compute_loss: Callable[[], Tensor], step_count: int, weight_decay: float) -> None:
    optimizer = ScheduledOptimizer(network, _LEARNING_RATE, weight_decay, step_count)
    for step in trange(step_count, desc=type(network).__name__, mininterval=10):
        network.zero_grad()
        compute_loss().backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimizer.apply_gradients(step)
    network.eval()
