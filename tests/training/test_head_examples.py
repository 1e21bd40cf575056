from dataclasses import replace

import numpy as np
import pytest

from ecgwin.analysis.offline import analyze
from ecgwin.core.labels import Beat, Rhythm
from ecgwin.core.progress import ignore_progress
from ecgwin.core.recording import Recording
from ecgwin.core.results import Beats
from ecgwin.devices.simulator import simulate_lead
from ecgwin.formats.corpus import read_index
from ecgwin.review.session import ReviewSession
from ecgwin.services.model_io import load_model, save_model
from ecgwin.services.model_registry import ModelRole
from ecgwin.storage.patients import Patient
from ecgwin.storage.store import Store
from ecgwin.training import head_examples
from ecgwin.training.backprop import TrainingSettings
from ecgwin.training.cross_validation import TrainingJob, train_model
from ecgwin.training.datasets import ExampleCache
from ecgwin.training.example_extraction import ExampleExtractor
from ecgwin.training.examples import LabelSource
from ecgwin.training.head_trainer import BUNDLED_HEAD

EXTRACTOR = ExampleExtractor(ModelRole.READER)


@pytest.fixture
def store(home):
    with Store(home) as opened:
        yield opened


def add_recording(store, scenario, seed):
    lead, patient = simulate_lead(scenario, 90, seed), store.patients.add_patient(Patient(name=f"Example {seed}"))
    session = ReviewSession.get_shared(store, store.recordings.add_recording(Recording((lead,)), patient.id))
    session.save_result(analyze(lead))
    return session


def test_monitored_recording_without_result_is_no_control(store, real_ecg):
    with store.recordings.start_recording(None, 360.0) as writer:
        writer.append_samples(real_ecg.samples[:3600])
        store.results.save_findings(writer.recording_id, ["sinus"], "", 12, 72.0)
        assert len(EXTRACTOR.extract_controls(store, [])) == 0


def test_marked_rhythms_change_what_the_model_names(store, tmp_path):
    sessions = [add_recording(store, "sinus", seed) for seed in range(3)]
    for session in sessions:
        session.mark_episode(0, 90, Rhythm.JUNCTIONAL)
    add_recording(store, "afib", 3)
    examples = ExampleCache(store).load_with_controls(EXTRACTOR, [s.recording_id for s in sessions], ignore_progress)
    head, comparison = train_model(examples, TrainingJob(BUNDLED_HEAD, TrainingSettings(iterations=200)))
    row = comparison.names.index("junctional")
    assert comparison.old[row, row] < 0.1 * comparison.new[row].sum() < 0.5 * comparison.new[row, row]

    save_model(tmp_path / "head.npz", head)
    head = load_model(tmp_path / "head.npz")
    for live in (False, True):
        for scenario, expected in (("sinus", Rhythm.JUNCTIONAL), ("afib", Rhythm.AFIB)):
            assert np.mean(analyze(simulate_lead(scenario, 60, 9), live=live, head=head).beats.rhythm == expected) > 0.7


def test_stored_features_are_never_used(store):
    session = add_recording(store, "sinus", 0)
    session.relabel_beats(session.reading.beats.time_s[:10], Beat.APC)
    expected = EXTRACTOR.extract_from_recording(store, session.recording_id)
    original = session.original_reading
    session.save_result(replace(original, beats=replace(original.beats, features=original.beats.features + 5)))
    assert expected.count_by_class() == {"apc": (10, 1)}
    np.testing.assert_array_equal(EXTRACTOR.extract_from_recording(store, session.recording_id).inputs, expected.inputs)


def test_reference_annotations_give_beat_types_and_rhythms(corpus):
    counts = EXTRACTOR.extract_from_records(read_index(corpus)[:1]).count_by_class()
    assert {"normal", "pvc", "sinus", "afib", "aflutter"} <= counts.keys()
    assert not {"vt", "sinus_brady"} & counts.keys()


def test_long_recording_is_analyzed_in_excerpts_and_keeps_every_rare_label(monkeypatch):
    time_s, analyzed_s = np.arange(0.5, 10 * 86400), []
    kind = np.where(np.arange(len(time_s)) % 10_000, Beat.NORMAL, Beat.PVC)

    def analyze_excerpt(leads, start_s, end_s):
        analyzed_s.append(end_s - start_s)
        return [(False, time_s[start_s:end_s], np.zeros((end_s - start_s, head_examples.FEATURES.stop), np.float16))]

    monkeypatch.setattr(head_examples, "_analyze_excerpt", analyze_excerpt)
    sources = np.full(len(time_s), LabelSource.MANUAL, np.uint8)
    beats = Beats.from_labels(time_s, kind)
    examples = head_examples.build_head_examples([], beats, "p0", (sources, sources), ignore_progress)
    assert examples.count_by_class() == {"normal": (len(time_s) - 87, 1), "pvc": (87, 1)}
    assert np.sum(examples.labels == "pvc") == 87
    assert sum(analyzed_s) < 4 * 3600
