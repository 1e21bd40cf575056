from dataclasses import replace

import numpy as np
import pytest

from ecgwin import formats
from ecgwin.analysis.classification.conduction_classifier import (
    DOMINANT_KINDS,
    UNKNOWN_LEAD_INDEX,
    apply_conduction_classifier,
    classify_conduction,
    get_lead_index,
)
from ecgwin.analysis.delineation.fiducial_points import compute_median_beats
from ecgwin.analysis.delineation.measurements import measure_recording
from ecgwin.analysis.offline import analyze
from ecgwin.core.labels import Beat
from ecgwin.core.results import FEATURE_COUNT
from ecgwin.devices.simulator import simulate_lead
from ecgwin.formats.corpus import read_index
from tests.analysis.signals import generate_beat_times, make_lead, synthesize_ecg

TIMES_S = generate_beat_times((60, 9))
LEAD = make_lead(synthesize_ecg(TIMES_S, 10))


def blend_uniform_scores(leads, times_s, features=None):
    scores = np.full((len(times_s), len(Beat)), np.log(0.02), np.float32)
    scores[:, DOMINANT_KINDS] = np.log(0.225)
    features = np.zeros((len(times_s), FEATURE_COUNT), np.float16) if features is None else features
    apply_conduction_classifier(leads, times_s, scores, features)
    return np.exp(scores)


def test_lead_index_ignores_prefix_and_case():
    assert get_lead_index("MLII") == get_lead_index("ecg ii") == get_lead_index("II") != get_lead_index("III")
    assert get_lead_index("ECG1") == get_lead_index("CM5") == UNKNOWN_LEAD_INDEX


@pytest.mark.parametrize(("name", "gain"), [("II", 1), ("I", -1), ("ECG", -300)])
def test_narrow_qrs_is_normal_for_any_name_gain_and_polarity(name, gain):
    result = classify_conduction(compute_median_beats([replace(LEAD, name=name, samples=gain * LEAD.samples)], TIMES_S))
    assert np.exp(result.log_probabilities[0]) > 0.8
    assert result.preexcitation_probability < 0.1


def test_blend_keeps_ectopic_probabilities_and_grows_with_named_leads():
    one, three = (
        blend_uniform_scores([replace(LEAD, name=name) for name in names], TIMES_S)
        for names in (["II"], ["II", "I", "V5"])
    )
    assert (one[:, Beat.NORMAL] > 0.225).all()
    assert (one[:, Beat.NORMAL] < three[:, Beat.NORMAL]).all()
    assert three[:, Beat.PVC] == pytest.approx(0.02)
    assert three.sum(axis=1) == pytest.approx(1, abs=1e-5)


def test_flat_lead_and_no_beats_leave_scores_unchanged():
    assert blend_uniform_scores([make_lead(LEAD.samples * 0)], TIMES_S)[:, DOMINANT_KINDS] == pytest.approx(0.225)
    assert blend_uniform_scores([LEAD], np.empty(0)).shape == (0, len(Beat))


def test_second_morphology_is_classified_separately():
    first, second = simulate_lead("sinus", 20), simulate_lead("paced", 10)
    lead = replace(first, samples=np.concatenate([first.samples, second.samples]))
    beats = analyze(lead).beats
    kinds = blend_uniform_scores([lead], beats.time_s, beats.features).argmax(axis=1)
    assert set(kinds[beats.time_s < 19]) == {Beat.NORMAL}
    assert set(kinds[(beats.time_s > 21) & (beats.time_s < 29)]) == {Beat.PACED}


@pytest.mark.parametrize("label", ["lbbb", "rbbb", "paced", "wpw", "normal_ecg"])
def test_resting_ecgs_get_their_finding(shared, label):
    findings = []
    # Chapman's `lbbb` label also occurs on narrow QRS complexes.
    entries = [entry for entry in read_index(shared / "data", "train") if entry.db == "ptbxl" and label in entry.labels]
    for entry in entries[:10]:
        leads = formats.read(entry.header).leads
        reading = analyze(leads[0])
        kind = Beat(blend_uniform_scores(leads, reading.beats.time_s, reading.beats.features).sum(axis=0).argmax())
        findings.append("wpw" if measure_recording(leads, reading).preexcitation else kind.label)
    # A label also covers intermittent findings, which the dominant morphology does not show.
    assert findings.count(label.removesuffix("_ecg")) >= 7
