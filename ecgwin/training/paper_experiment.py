"""The experiment of Özbay and Karlik (2001), with their measure of error and with true accuracy beside it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from ecgwin.analysis.classic.chain import UNKNOWN
from ecgwin.analysis.classic.network import ClassicNetwork, compute_paper_error
from ecgwin.core.array_types import FloatArray, IntArray, Mask
from ecgwin.core.errors import EcgError
from ecgwin.core.labels import PAPER_CLASSES
from ecgwin.core.progress import Progress, ignore_progress, make_partial_progress
from ecgwin.formats.corpus import CorpusEntry
from ecgwin.services.model_registry import ModelRole
from ecgwin.training.backprop import MIXED_SETTINGS, SINGLE_SETTINGS, Backprop, TrainingSettings
from ecgwin.training.class_counts import ClassCounts
from ecgwin.training.comparison import map_labels_to_classes
from ecgwin.training.cross_validation import predict_labels
from ecgwin.training.example_extraction import ExampleExtractor
from ecgwin.training.examples import Examples, LabelSource, StringArray

PATTERN_COUNT = 106
_EXTRACTOR = ExampleExtractor(ModelRole.CLASSIC, max_per_class=10**9)
_SINUS = ("sinus", "sinus_brady", "sinus_arrhythmia")


@dataclass(frozen=True)
class NetworkResult:
    """A row of the paper's first table, in percent; NaN where there are no applicable beats."""

    name: str
    settings: TrainingSettings
    outputs: int
    training_error: float
    error: float
    """The paper's measure, on the new patients."""
    same_patients: float
    new_patients: float
    sensitivity: float


@dataclass(frozen=True)
class RecordResult:
    """A row of the paper's second table: the mixed network on one record."""

    record: str
    classes: ClassCounts
    accuracy: float


def run_paper_experiment(
    corpus: Sequence[CorpusEntry], database: str, iterations: int, seed: int, progress: Progress = ignore_progress
) -> tuple[list[NetworkResult], list[RecordResult]]:
    """Train each network on 106 patterns of the train patients, and evaluate it on the test patients."""
    tests = [entry for entry in corpus if (entry.db, entry.split) == (database, "test")]
    if not tests:
        raise EcgError(f"the index has no test records in {database}")
    steps = 2 + len(PAPER_CLASSES) + 1
    training = _load_training_examples(
        [entry for entry in corpus if entry.split == "train"], database, make_partial_progress(progress, 0, steps)
    )
    records = {entry.record: _load_labeled_examples([entry]) for entry in tests}
    new, rng = Examples.concatenate_parts(list(records.values())), np.random.default_rng(seed)
    results = []
    with threadpool_limits(1):
        for step_index, names in enumerate([*((name,) for name in PAPER_CLASSES), PAPER_CLASSES], 2):
            settings = replace(
                SINGLE_SETTINGS if len(names) == 1 else MIXED_SETTINGS, plain=True, iterations=iterations
            )
            rows = _sample_patterns(map_labels_to_classes(training.labels, PAPER_CLASSES), names, rng)
            network = _train_network(
                training[rows], names, settings, rng, make_partial_progress(progress, step_index, steps)
            )
            same = np.isin(training.patients, training.patients[rows])
            same[rows] = False
            results.append(_evaluate_network(network, settings, training[rows], training[same], new))
    return results, [_evaluate_record(name, network, beats) for name, beats in records.items()]


def _load_labeled_examples(entries: Sequence[CorpusEntry], progress: Progress = ignore_progress) -> Examples:
    examples = _EXTRACTOR.extract_from_records(entries, progress)
    return examples[examples.label_source == LabelSource.MANUAL]


def _load_training_examples(entries: Sequence[CorpusEntry], database: str, progress: Progress) -> Examples:
    """Return the database's beats and, for a class that it has no label for, other records' beats."""
    own = _load_labeled_examples([entry for entry in entries if entry.db == database], progress)
    missing = set(PAPER_CLASSES) - set(own.labels)
    others = _load_labeled_examples([entry for entry in entries if entry.db != database and entry.labels & missing])
    if absent := sorted(missing - set(others.labels)):
        raise EcgError(f"no train record has beats of {', '.join(absent)}")
    return Examples.concatenate_parts([own, others[np.isin(others.labels, list(missing))]])


def _sample_patterns(labels: StringArray, names: tuple[str, ...], rng: np.random.Generator) -> IntArray:
    """Sample the classes round-robin. A single network gets its class and normal beats, as in the paper."""
    masks: list[Mask] = [labels == name for name in names]
    if len(names) == 1:
        masks.append(~np.isin(labels, [*_SINUS, UNKNOWN]) if names == ("sinus",) else labels == "sinus")
    pools = [rng.permutation(np.flatnonzero(mask)) for mask in masks]
    turns = (divmod(turn, len(pools)) for turn in range(PATTERN_COUNT))
    return np.array([pools[pool][index % len(pools[pool])] for index, pool in turns])


def _train_network(
    patterns: Examples, names: tuple[str, ...], settings: TrainingSettings, rng: np.random.Generator, progress: Progress
) -> ClassicNetwork:
    backprop, inputs = Backprop(names, settings, rng), patterns.inputs.astype(np.float32)
    targets = (map_labels_to_classes(patterns.labels, names)[:, None] == np.array(names, object)).astype(np.float32)
    weights = np.full_like(targets, 1 / len(patterns))
    for step_index in range(settings.iterations):
        progress(step_index / settings.iterations)
        backprop.update_weights(inputs, targets, weights)
    return backprop.build_network()


def _evaluate_network(
    network: ClassicNetwork, settings: TrainingSettings, training: Examples, same: Examples, new: Examples
) -> NetworkResult:
    names = network.class_names
    training_error, error = (
        compute_paper_error(network.compute_outputs(item.inputs.astype(np.float32))) for item in (training, new)
    )
    (correct_same, _), (correct_new, truth) = (_score_predictions(network, same), _score_predictions(network, new))
    sensitivity = _compute_percentage(np.array([correct_new[truth == name].mean() for name in names if name in truth]))
    title = names[0] if len(names) == 1 else "mixed"
    return NetworkResult(
        title,
        settings,
        len(names),
        training_error,
        error,
        _compute_percentage(correct_same),
        _compute_percentage(correct_new),
        sensitivity,
    )


def _evaluate_record(record: str, network: ClassicNetwork, beats: Examples) -> RecordResult:
    classes = ClassCounts.from_outputs(network.compute_outputs(beats.inputs.astype(np.float32)))
    return RecordResult(record, classes, _compute_percentage(_score_predictions(network, beats)[0]))


def _score_predictions(network: ClassicNetwork, beats: Examples) -> tuple[Mask, StringArray]:
    """Return a correctness mask and the true classes. The mixed network's sinus classes count as one."""
    beats = beats[map_labels_to_classes(beats.labels, PAPER_CLASSES) != UNKNOWN]
    truth, predicted = (map_labels_to_classes(beats.labels, network.class_names), predict_labels(network, beats))
    if network.class_names == PAPER_CLASSES:
        truth, predicted = (np.where(np.isin(item, _SINUS), "sinus", item) for item in (truth, predicted))
    return truth == predicted, truth


def _compute_percentage(values: FloatArray | Mask) -> float:
    return 100 * float(values.mean()) if values.size else np.nan
