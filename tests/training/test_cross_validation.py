from dataclasses import replace

import numpy as np
import pytest

from ecgwin.analysis.classic.chain import ClassicNetwork
from ecgwin.core.errors import EcgError
from ecgwin.core.labels import PAPER_CLASSES, Beat
from ecgwin.core.progress import Cancelled
from ecgwin.core.results import FEATURE_COUNT
from ecgwin.formats.corpus import read_index
from ecgwin.services.model_comparison import compute_accuracy
from ecgwin.services.model_registry import ModelRole
from ecgwin.training.backprop import MIXED_SETTINGS, SINGLE_SETTINGS
from ecgwin.training.comparison import compare_models
from ecgwin.training.cross_validation import TrainingJob, assign_folds, predict_labels, train_model
from ecgwin.training.example_extraction import ExampleExtractor
from ecgwin.training.examples import Examples, LabelSource
from ecgwin.training.head_examples import BEAT_NAMES
from ecgwin.training.head_trainer import BUNDLED_HEAD
from ecgwin.training.paper_labels import CustomClass, label_strip

FAST_SETTINGS = replace(MIXED_SETTINGS, iterations=200)


@pytest.fixture(scope="module")
def examples(corpus):
    return ExampleExtractor(ModelRole.CLASSIC).extract_from_records(read_index(corpus))


def make_labels(*counted):
    return np.array([name for name, count in counted for _ in range(count)], object)


def make_head_examples(patient, labels, label_source, marked):
    """Return beats scored as normal, in sinus rhythm. The `marked` ones differ from the others in one feature."""
    scores = np.log(np.tile([0.9, *[0.0125] * 8], (len(labels), 1)))
    rhythm_logits = np.tile([3, 0, 0, 0, 0, 0, 3, 0, 0, 0], (len(labels), 1))
    features = np.random.default_rng(len(labels)).normal(size=(len(labels), FEATURE_COUNT))
    features[:, 0] = 6 * marked
    return Examples.from_patient(np.hstack([scores, rhythm_logits, features]), labels, patient, label_source)


@pytest.mark.parametrize("settings", [FAST_SETTINGS, replace(SINGLE_SETTINGS, iterations=300)], ids=["mixed", "single"])
def test_training_from_random_weights_reduces_both_errors(examples, settings):
    points = []
    _, comparison = train_model(
        examples, TrainingJob(ClassicNetwork.load_bundled(), settings, fresh=True), on_point=points.append
    )
    assert points[-1].iteration == settings.iterations
    assert points[-1].training_error < 0.35 < points[0].training_error
    assert compute_accuracy(comparison.new) == pytest.approx(1 - points[-1].test_error)
    assert compute_accuracy(comparison.new) > 0.6
    assert comparison.patients == 4


def test_patient_wise_validation_exposes_overfitting(examples):
    shapes = np.random.default_rng(0).random((6, 1, 200)).repeat(40, axis=1)
    per_patient = [
        Examples.from_patient(shapes[index], make_labels((PAPER_CLASSES[index], 40)), f"p{index}") for index in range(6)
    ]
    points = []
    train_model(
        Examples.concatenate_parts(per_patient),
        TrainingJob(ClassicNetwork.load_bundled(), FAST_SETTINGS, fresh=True),
        on_point=points.append,
    )
    assert points[-1].training_error < 0.4
    assert points[-1].test_error == 1
    assert len(set(zip(examples.patients, assign_folds(examples), strict=True))) == 4


def test_wrong_labels_of_one_patient_have_little_effect_and_warn(examples):
    one, others = examples[examples.patients == "p0"], examples[examples.patients != "p0"]
    bundled, wrong = (
        ClassicNetwork.load_bundled(),
        replace(one, labels=make_labels(("paced", len(one))))[np.arange(10)],
    )
    model, comparison = train_model(wrong, TrainingJob(bundled, FAST_SETTINGS))
    assert np.mean(predict_labels(model, others) == predict_labels(bundled, others)) > 0.8
    assert "fewer than 3 patients" in comparison.doubts[0]
    assert comparison.summary == "Not validated"


def test_custom_class_gets_output_and_generalizes(corpus):
    custom_class = CustomClass.from_user_input(" 2:1  AV block", Beat.LBBB)
    examples = ExampleExtractor(ModelRole.CLASSIC, (custom_class,)).extract_from_records(read_index(corpus))
    model, comparison = train_model(
        examples,
        TrainingJob(ClassicNetwork.load_bundled(), replace(MIXED_SETTINGS, iterations=400), (custom_class.name,)),
    )
    assert model.class_names == (*PAPER_CLASSES, "2:1 AV block")
    row = comparison.names.index("2:1 AV block")
    assert comparison.new[row, row] > 0.5 * comparison.new[row].sum()


@pytest.mark.parametrize("name", [" ", "Sinus", "x" * 61])
def test_custom_class_rejects_invalid_or_duplicate_name(name):
    with pytest.raises(EcgError):
        CustomClass.from_user_input(name, Beat.PVC)


@pytest.mark.parametrize(("corrected", "uncorrected"), [("apc", "normal"), ("afib", "sinus"), ("av_block_3", "sinus")])
def test_head_training_fixes_shared_error_without_regression(corrected, uncorrected):
    labels = make_labels((corrected, 150), (uncorrected, 600))
    label_source = np.where(labels == corrected, LabelSource.MANUAL, LabelSource.AUTOMATIC)
    examples = Examples.concatenate_parts(
        [make_head_examples(f"p{index}", labels, label_source, labels == corrected) for index in range(3)]
    )
    head, comparison = train_model(examples, TrainingJob(BUNDLED_HEAD, FAST_SETTINGS))
    assert np.mean(predict_labels(head, examples) == examples.labels) > 0.98
    assert (compute_accuracy(comparison.old), comparison.doubts) == (0, ())


def test_head_does_not_learn_automatic_labels_of_another_model():
    confirmed = make_head_examples("p0", make_labels(("normal", 30)), LabelSource.MANUAL, 0)
    outdated = make_head_examples("p0", make_labels(("pvc", 900), ("afib", 900)), LabelSource.AUTOMATIC, 1)
    head, _ = train_model(Examples.concatenate_parts([confirmed, outdated]), TrainingJob(BUNDLED_HEAD, FAST_SETTINGS))
    assert set(predict_labels(head, outdated)) == {"normal", "sinus"}


def test_few_corrections_have_little_effect_on_other_patient():
    few = make_head_examples("p0", make_labels(("pvc", 10)), LabelSource.MANUAL, 0)
    rest = make_head_examples("p0", make_labels(("normal", 500)), LabelSource.AUTOMATIC, 0)
    head, _ = train_model(Examples.concatenate_parts([few, rest]), TrainingJob(BUNDLED_HEAD, FAST_SETTINGS))
    other = make_head_examples("p1", make_labels(("normal", 700)), LabelSource.MANUAL, 0)
    assert np.mean(predict_labels(head, other) != "normal") < 0.01


def test_comparison_warns_of_regressions_despite_overall_gain():
    parts = [
        ("p0", "normal", 500, LabelSource.MANUAL),
        ("p1", "normal", 500, LabelSource.MANUAL),
        ("p2", "pvc", 30, LabelSource.MANUAL),
        ("p3", "normal", 100, LabelSource.AUTOMATIC),
    ]
    examples = Examples.concatenate_parts(
        [
            Examples.from_patient(np.zeros((n, 1)), make_labels((label, n)), patient, label_source)
            for patient, label, n, label_source in parts
        ]
    )
    old, new = (make_labels(("apc", 1000), ("pvc", 30), ("normal", 100)), make_labels(("normal", 1030), ("apc", 100)))
    comparison = compare_models(examples, BEAT_NAMES, old, new, np.ones(len(examples), bool))
    assert comparison.has_regression
    assert not compare_models(examples, BEAT_NAMES, old, old, np.ones(len(examples), bool)).has_regression
    warnings = " ".join(comparison.doubts)
    assert "misses more beats of `pvc`" in warnings
    assert "worse on 1 of the 3 patients" in warnings
    assert "nobody corrected" in warnings


def test_training_stops_when_canceled(examples):
    def cancel_training(fraction):
        if fraction > 0:
            raise Cancelled

    with pytest.raises(Cancelled):
        train_model(
            examples,
            TrainingJob(ClassicNetwork.load_bundled(), replace(MIXED_SETTINGS, iterations=1_000_000), fresh=True),
            cancel_training,
        )


def test_subsampling_preserves_class_counts(examples):
    assert len(examples.sample_per_class(5)) <= 5 * len(examples.count_by_class())
    assert examples.sample_per_class(5).count_by_class()["sinus"][0] == examples.count_by_class()["sinus"][0]


def test_label_strip_identifies_ectopy_by_timing():
    time_s = np.cumsum([0.8, 0.8, 0.8, 0.8, 0.5, 1.1, 0.8, 0.8])
    assert label_strip(time_s, frozenset({"rbbb", "apc"})).tolist() == ["", *["rbbb"] * 3, "apc", "", "rbbb", "rbbb"]
    assert set(label_strip(np.arange(9) * 1.2, frozenset({"sinus"}))) == {"sinus_brady"}
    assert set(label_strip(time_s, frozenset({"sinus", "incomplete_bbb"}))) == {""}
