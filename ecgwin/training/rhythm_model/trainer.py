"""The training loop: seeded, resumable from a checkpoint, and on a GPU if there is one."""

import os
from collections.abc import Iterator
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset
from tqdm import tqdm

from ecgwin.training.optimizer import ScheduledOptimizer, seed_training
from ecgwin.training.rhythm_model.batches import BATCH_SHAPES, BatchSampler
from ecgwin.training.rhythm_model.losses import compute_losses
from ecgwin.training.rhythm_model.networks import RhythmModel
from ecgwin.training.rhythm_model.training_set import TrainingSet

type Batches = list[dict[str, Tensor]]

_LEARNING_RATE, _WEIGHT_DECAY = 3e-3, 0.08
_CHECKPOINT_STEPS = 200
_MAX_GPU_WORKERS = 4


class BatchDataset(Dataset[Batches]):
    """The batches of each step. They depend only on the seed and the step, not on the worker."""

    def __init__(self, training_set: TrainingSet, seed: int) -> None:
        self._sampler, self._seed = BatchSampler(*training_set), seed

    def __getitem__(self, step: int) -> Batches:
        self._sampler.set_seed([self._seed, step])
        batches = (self._sampler.draw_batch(shape) for shape in BATCH_SHAPES)
        return [{name: torch.from_numpy(array) for name, array in batch.items()} for batch in batches]


class Trainer:
    def __init__(self, seed: int, step_count: int, checkpoint_path: Path) -> None:
        seed_training(seed)
        torch.set_float32_matmul_precision("high")
        self._seed, self._step_count, self._checkpoint_path = seed, step_count, checkpoint_path
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.model = RhythmModel().to(self.device)
        self._optimizer = ScheduledOptimizer(self.model, _LEARNING_RATE, _WEIGHT_DECAY, step_count)
        self.step = 0
        self.loss_names: list[str] = []
        if checkpoint_path.exists():
            checkpoint = torch.load(checkpoint_path, self.device, weights_only=True)
            self.step = checkpoint["step"]
            for part, state in zip((self.model, *self._optimizer.parts), checkpoint["states"], strict=True):
                part.load_state_dict(state)

    def train_model(self, training_set: TrainingSet) -> RhythmModel:
        progress = tqdm(desc="training", initial=self.step, total=self._step_count, mininterval=20)
        mean_losses = torch.zeros(1, device=self.device)
        for batches in self._load_batches(training_set):
            torch.manual_seed(self._seed + self.step)
            mean_losses = 0.98 * mean_losses + 0.02 * self._compute_gradients(batches)
            self._optimizer.apply_gradients(self.step)
            self.step += 1
            progress.update()
            if self.step % _CHECKPOINT_STEPS == 0 or self.step == self._step_count:
                progress.set_postfix(dict(zip(self.loss_names, mean_losses.tolist(), strict=True)), refresh=False)
                self._save_checkpoint()
        progress.close()
        model: RhythmModel = self.model.cpu().eval()
        return model

    def _load_batches(self, training_set: TrainingSet) -> Iterator[Batches]:
        yield from DataLoader(
            BatchDataset(training_set, self._seed),
            batch_size=None,
            sampler=range(self.step, self._step_count),
            # A CPU spends nearly all its time on the gradients, while a GPU waits for the batches.
            num_workers=min(os.process_cpu_count() or 1, _MAX_GPU_WORKERS) if self.device.type == "cuda" else 0,
        )

    def _compute_gradients(self, batches: Batches) -> Tensor:
        self.model.zero_grad()
        parts = []
        for batch, shape in zip(batches, BATCH_SHAPES, strict=True):
            inputs = {name: tensor.to(self.device) for name, tensor in batch.items()}
            losses = compute_losses(self.model, inputs, shape.candidate_count)
            parts.append(torch.stack(list(losses.values())) * shape.loss_weight)
            parts[-1].sum().backward()
            self.loss_names = list(losses)
        nn.utils.clip_grad_norm_(self.model.parameters(), 1.0)
        for parameter in self.model.parameters():
            parameter.grad.nan_to_num_(0, 0, 0)
        return torch.stack(parts).sum(0).detach()

    def _save_checkpoint(self) -> None:
        partial_path = self._checkpoint_path.with_suffix(".partial")
        states = [part.state_dict() for part in (self.model, *self._optimizer.parts)]
        torch.save({"step": self.step, "states": states}, partial_path)
        partial_path.replace(self._checkpoint_path)
