"""Train a model, and validate it by patient."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from ecgwin.analysis.classic import network
from ecgwin.analysis.classic.chain import UNKNOWN
from ecgwin.analysis.classification.classifier_head import ClassifierHead, HeadRecipe
from ecgwin.core.array_types import IntArray, Mask
from ecgwin.core.errors import EcgError
from ecgwin.core.labels import PAPER_CLASSES
from ecgwin.core.progress import Progress, ignore_progress
from ecgwin.services.model_comparison import ModelComparison
from ecgwin.services.model_io import Model
from ecgwin.services.model_registry import ModelRegistry, ModelRole
from ecgwin.training.augmentation import generate_rehearsal_examples
from ecgwin.training.backprop import TrainingSettings
from ecgwin.training.classic_trainer import ClassicPlan, ClassicTrainer
from ecgwin.training.comparison import compare_models, has_ground_truth, map_labels_to_classes
from ecgwin.training.examples import Examples, LabelSource, StringArray
from ecgwin.training.head_trainer import BUNDLED_HEAD, HEAD_CLASSES, HeadTrainer, predict_head_labels

FOLD_COUNT = 3
CURVE_POINTS = 60
CURVE_BEATS = 3000
PROGRESS_INTERVAL = 50


@dataclass(frozen=True)
class CurvePoint:
    """Error rate on the labeled beats of the training patients and of the held-out patients."""

    iteration: int
    training_error: float
    test_error: float


@dataclass(frozen=True)
class TrainingJob:
    active_model: Model
    """The baseline for comparison. Its type determines the type of the trained model."""
    settings: TrainingSettings
    custom_classes: tuple[str, ...] = ()
    fresh: bool = False
    """Start the classic network from random weights instead of the active model's."""
    sources: tuple[int | Path, ...] = ()
    """The origin of the examples, which a classifier head records."""

    @property
    def description(self) -> str:
        settings, outputs = self.settings, len(PAPER_CLASSES) + len(self.custom_classes)
        if isinstance(self.active_model, ClassifierHead):
            architecture = "Classifier head"
        else:
            architecture = (
                f"{outputs} of 200:{settings.hidden}:1" if settings.single else f"200:{settings.hidden}:{outputs}"
            )
            architecture += " from random weights" * self.fresh + ", plain" * settings.plain
        return (
            f"{architecture}; rate {settings.rate:g}, momentum {settings.momentum:g}, "
            f"{settings.iterations:,} iterations, seed {settings.seed}"
        )


def load_active_model(registry: ModelRegistry, role: ModelRole) -> Model:
    return registry.load_classic() if role == ModelRole.CLASSIC else registry.load_head() or BUNDLED_HEAD


def train_model(
    examples: Examples,
    job: TrainingJob,
    progress: Progress = ignore_progress,
    on_point: Callable[[CurvePoint], object] = lambda point: None,
) -> tuple[Model, ModelComparison]:
    """Return a model trained on all patients, and its three-fold patient-wise cross-validation."""
    if not has_ground_truth(examples).any():
        raise EcgError("there are no labeled beats to train on")
    examples, names, create_trainer = _prepare_training(examples, job)
    fold = assign_folds(examples)
    truth, manual = map_labels_to_classes(examples.labels, names), has_ground_truth(examples)
    folds = [
        fold_index
        for fold_index in range(FOLD_COUNT)
        if (fold == fold_index).any() and (manual & (fold != fold_index)).any()
    ]
    curve_rows = np.flatnonzero(manual)[:: -(-manual.sum() // CURVE_BEATS)]
    # A fixed summation order gives the same weights for a seed on any number of cores.
    with threadpool_limits(1):
        final = create_trainer(np.ones(len(examples), bool))
        fold_trainers = {fold_index: create_trainer(fold != fold_index) for fold_index in folds}

        def predict_held_out(rows: IntArray) -> StringArray:
            predicted = np.full(len(rows), UNKNOWN, object)
            for fold_index, fold_trainer in fold_trainers.items():
                predicted[fold[rows] == fold_index] = predict_labels(
                    fold_trainer.build_model(), examples[rows[fold[rows] == fold_index]]
                )
            return predicted

        def compute_error(predicted: StringArray, counted: Mask) -> float:
            weight = examples.weight[curve_rows] * counted
            return float(weight @ (predicted != truth[curve_rows]) / weight.sum()) if counted.any() else np.nan

        tested, iteration, total = np.isin(fold, folds), 0, job.settings.iterations
        for stop in np.unique(np.linspace(0, total, CURVE_POINTS + 1).round().astype(int)).tolist():
            while iteration < stop:
                progress(iteration / total)
                step = min(PROGRESS_INTERVAL, stop - iteration)
                for trainer in (final, *fold_trainers.values()):
                    trainer.run_iterations(step)
                iteration += step
            training_error = compute_error(
                predict_labels(final.build_model(), examples[curve_rows]), manual[curve_rows]
            )
            on_point(
                CurvePoint(iteration, training_error, compute_error(predict_held_out(curve_rows), tested[curve_rows]))
            )
        new = predict_held_out(np.arange(len(examples)))
        return _attach_recipe(final.build_model(), job), compare_models(
            examples, names, predict_labels(job.active_model, examples), new, tested
        )


def predict_labels(model: Model, examples: Examples) -> StringArray:
    if isinstance(model, ClassifierHead):
        return predict_head_labels(model, examples)
    outputs = model.compute_outputs(examples.inputs.astype(np.float32))
    return np.asarray(np.array([*model.class_names, UNKNOWN], object)[network.select_classes(outputs)])


def assign_folds(examples: Examples) -> IntArray:
    """Assign patients round-robin, ordered by their rarest class, to spread each class over the folds."""
    labeled = examples.label_source == LabelSource.MANUAL
    pairs = set(zip(examples.patients[labeled], examples.labels[labeled], strict=True))
    patient_counts = Counter(label for _, label in pairs)
    by_rarity = sorted(pairs, key=lambda pair: (patient_counts[pair[1]], pair[1], pair[0]))
    others = sorted(set(examples.patients[examples.label_source != LabelSource.REHEARSAL]))
    order = dict.fromkeys([*(patient for patient, _ in by_rarity), *others])
    patient_folds = {patient: index % FOLD_COUNT for index, patient in enumerate(order)}
    return np.array([patient_folds.get(patient, -1) for patient in examples.patients])


def _attach_recipe(model: Model, job: TrainingJob) -> Model:
    """Record a head's settings and sources, with those of the head that it started from."""
    if not (isinstance(model, ClassifierHead) and isinstance(job.active_model, ClassifierHead)):
        return model
    inherited = job.active_model.recipe.sources if job.active_model.recipe else ()
    return replace(model, recipe=HeadRecipe(tuple(dict.fromkeys((*inherited, *job.sources))), job.settings.serialize()))


def _prepare_training(
    examples: Examples, job: TrainingJob
) -> tuple[Examples, tuple[str, ...], Callable[[Mask], ClassicTrainer | HeadTrainer]]:
    if isinstance(job.active_model, ClassifierHead):
        # Stored automatic labels may come from another model, whose errors must not be taught.
        is_automatic = examples.label_source == LabelSource.AUTOMATIC
        current_labels = predict_head_labels(job.active_model, examples)
        examples = replace(examples, labels=np.where(is_automatic, current_labels, examples.labels))
        return examples, HEAD_CLASSES, partial(HeadTrainer, examples, settings=job.settings, start=job.active_model)
    if missing := [name for name in job.custom_classes if name not in examples.labels]:
        raise EcgError(f"the selected recordings have no beats of class {missing[0]}")
    plan = ClassicPlan((*PAPER_CLASSES, *job.custom_classes), job.settings)
    if not job.fresh:
        examples = Examples.concatenate_parts(
            [examples, generate_rehearsal_examples(job.active_model, job.settings.seed)]
        )
        plan = replace(plan, start=job.active_model)
    return examples, plan.class_names, partial(ClassicTrainer, examples, plan=plan)
