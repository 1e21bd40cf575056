from dataclasses import replace

import numpy as np
import pytest

from ecgwin.analysis.classification.patient_adaptation import _convert_float16, adapt_to_patient, select_beat_to_label
from ecgwin.analysis.models.layout import HIDDEN_SIZE
from ecgwin.analysis.relabeling import apply_labels, recompute_rhythms
from ecgwin.api import Beat, EcgError, Episode, Rhythm, analyze, findings
from ecgwin.core.results import FEATURE_COUNT
from tests.analysis.signals import generate_beat_times, make_lead, synthesize_ecg


@pytest.fixture(scope="module")
def real_reading(real_ecg):
    return analyze(real_ecg)


@pytest.fixture(scope="module")
def tachycardia_reading():
    return analyze(make_lead(synthesize_ecg(generate_beat_times((110, 29)), 30)))


def test_adaptation_keeps_labels_and_relabels_similar_beats(real_reading):
    pvcs = np.flatnonzero(real_reading.beats.kind == Beat.PVC)
    adapted = adapt_to_patient(real_reading.beats, pvcs[::3], np.full(len(pvcs[::3]), Beat.PACED))
    assert (adapted.kind[pvcs[::3]] == Beat.PACED).all()
    assert (adapted.kind[pvcs] == Beat.PACED).mean() > 0.8
    assert (adapted.kind[real_reading.beats.kind == Beat.NORMAL] == Beat.NORMAL).mean() > 0.98


def test_adaptation_limits_effect_of_one_wrong_label(real_reading):
    normal = np.flatnonzero(real_reading.beats.kind == Beat.NORMAL)
    most_confident = normal[[real_reading.beats.confidence[normal].argmax()]]
    adapted = adapt_to_patient(real_reading.beats, most_confident, np.array([Beat.PVC]))
    assert (adapted.kind != real_reading.beats.kind).sum() <= 5


def test_adaptation_does_not_depend_on_scale_of_hidden_features(real_reading):
    beats = real_reading.beats
    rows = np.flatnonzero(beats.kind == Beat.PVC)[::3]
    scaled = replace(
        beats, features=beats.features * np.where(np.arange(FEATURE_COUNT) < HIDDEN_SIZE, 8, 1).astype(np.float16)
    )
    expected, actual = (adapt_to_patient(item, rows, np.full(len(rows), Beat.PACED)) for item in (beats, scaled))
    np.testing.assert_allclose(actual.confidence, expected.confidence, atol=1e-3)


def test_float16_conversion_is_exact_for_every_finite_value():
    values = np.arange(2**16, dtype=np.uint16).view(np.float16)
    values = values[np.isfinite(values)]
    np.testing.assert_array_equal(_convert_float16(values), values.astype(np.float32))


def test_select_beat_to_label_returns_uncertain_unlabeled_beat(real_reading):
    first = select_beat_to_label(real_reading.beats, np.empty(0, int))
    assert real_reading.beats.confidence[first] < np.median(real_reading.beats.confidence)
    assert select_beat_to_label(real_reading.beats, np.array([first])) != first
    assert select_beat_to_label(real_reading.beats, np.arange(len(real_reading.beats))) is None


def test_apply_labels_adds_missed_beat(tachycardia_reading):
    between_s = tachycardia_reading.beats.time_s[5:7].mean()
    revised = apply_labels(tachycardia_reading, np.array([between_s]), np.array([Beat.PVC]))
    assert len(revised.beats) == len(tachycardia_reading.beats) + 1
    assert (revised.beats.time_s[6], revised.beats.kind[6]) == (between_s, Beat.PVC)


def test_apply_labels_rejects_times_outside_recording(tachycardia_reading):
    with pytest.raises(EcgError, match="outside the recording"):
        apply_labels(tachycardia_reading, np.array([31.0]), np.array([Beat.PVC]))


def test_relabeled_pvc_run_becomes_vt_reversibly(tachycardia_reading):
    beats = tachycardia_reading.beats[np.arange(len(tachycardia_reading.beats))]
    beats.kind[10:16] = Beat.PVC
    revised = recompute_rhythms(tachycardia_reading, beats)
    assert np.flatnonzero(revised.beats.rhythm == Rhythm.VT).tolist() == list(range(10, 16))
    assert "vt" in findings(revised)
    assert recompute_rhythms(revised, tachycardia_reading.beats).episodes == tachycardia_reading.episodes


def test_marked_episode_is_kept_and_episodes_cover_recording(tachycardia_reading):
    marked = Episode(Rhythm.AFIB, 10, 20)
    episodes = recompute_rhythms(tachycardia_reading, tachycardia_reading.beats, [marked]).episodes
    assert episodes == (Episode(Rhythm.SINUS_TACHY, 0, 10), marked, Episode(Rhythm.SINUS_TACHY, 20, 30))
