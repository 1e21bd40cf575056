from dataclasses import replace

import numpy as np
import pytest

from ecgwin.core.errors import EcgError
from ecgwin.core.labels import Beat
from ecgwin.core.recording import Lead
from ecgwin.review import stored_analysis
from ecgwin.review.morphology import UNCLUSTERED, cluster_waveforms
from ecgwin.review.peaks import find_nearest_peak, find_steepest_peak
from ecgwin.review.session import ReviewSession
from ecgwin.review.templates import MorphologyClusters, split_by_prematurity
from ecgwin.review.waveforms import OFFSETS_S, PackedWaveforms, extract_waveforms, pack_waveforms

WIDE = np.arange(100) % 5 == 0


@pytest.fixture
def session(make_session, make_reading):
    """Return a session of 80 narrow and 20 wide negative beats, all classified as normal."""
    return make_session(make_reading("N" * 100), np.where(WIDE, 0.06, 0.02), np.where(WIDE, -1.5, 1.0))


def cluster_beats(session, leads=None):
    leads, reading = leads or session.analyzed_leads, session.original_reading
    return MorphologyClusters(leads, reading, pack_waveforms(leads, reading.beats.time_s))


def build_templates(session):
    return cluster_beats(session).build_templates(session.get_corrected())


def get_template_sizes(session):
    return [(item.kind, len(item.time_s)) for item in build_templates(session)]


def test_templates_group_by_morphology_and_label(session):
    wide = build_templates(session)[1]
    assert wide.time_s.tolist() == session.reading.beats.time_s[WIDE].tolist()
    session.relabel_beats(wide.time_s, Beat.PVC)
    session.relabel_beats(np.array([2.0]), Beat.APC)
    assert get_template_sizes(session) == [(Beat.NORMAL, 79), (Beat.PVC, 20), (Beat.APC, 1)]


def test_premature_beats_form_a_template_that_keeps_its_position(make_session, make_reading):
    is_early = np.arange(100) % 10 == 9
    widths_s = np.where(WIDE, 0.06, 0.02)
    session = make_session(make_reading("N" * 100, np.where(is_early, 0.6, 1)), widths_s, np.where(WIDE, -1.5, 1.0))
    early = build_templates(session)[1]
    assert (early.is_premature, early.time_s.tolist()) == (True, session.reading.beats.time_s[is_early].tolist())
    for kind in (Beat.APC, Beat.NORMAL):
        session.relabel_beats(early.time_s, kind)
        assert get_template_sizes(session) == [(Beat.NORMAL, 70), (kind, 10), (Beat.NORMAL, 20)]
    assert split_by_prematurity(session.reading, session.reading.beats.time_s).tolist() == (~is_early).tolist()


def test_outliers_sort_first(session):
    time_s = session.reading.beats.time_s
    assert sorted(cluster_beats(session).sort_outliers_first(time_s)[:20]) == time_s[WIDE].tolist()


def test_templates_have_examples_of_every_analyzed_lead(session):
    inverted = replace(session.lead, name="V1", samples=-session.lead.between(0, 101))
    clusters = cluster_beats(session, [session.lead, *[inverted] * 4])
    primary, *others = clusters.build_templates(session.get_corrected())[1].examples
    assert len(others) == 4
    for examples in others:
        assert np.median(examples, axis=0) == pytest.approx(-np.median(primary, axis=0), abs=0.06)


def test_beats_that_differ_only_in_second_lead_form_a_template(make_session, make_reading, make_lead):
    session = make_session(make_reading("N" * 100))
    second = make_lead(session.reading, np.where(WIDE, 0.06, 0.02), np.where(WIDE, -1.5, 1.0))
    clusters, time_s = cluster_beats(session, [session.lead, second]), session.reading.beats.time_s
    templates = clusters.build_templates(session.get_corrected())
    assert [template.time_s.tolist() for template in templates] == [time_s[~WIDE].tolist(), time_s[WIDE].tolist()]
    assert sorted(clusters.sort_outliers_first(time_s)[:20]) == time_s[WIDE].tolist()


@pytest.mark.parametrize("scale", [0, 5, np.nan])
def test_flat_noisy_or_missing_second_lead_splits_no_template(session, scale):
    noise = scale * np.random.default_rng(0).normal(size=len(session.lead.samples)).astype(np.float32)
    clusters = cluster_beats(session, [session.lead, replace(session.lead, samples=noise)])
    assert [len(template.time_s) for template in clusters.build_templates(session.get_corrected())] == [80, 20]


def test_stored_waveforms_are_reused_until_the_result_changes(session, monkeypatch):
    monkeypatch.setattr(stored_analysis, "MIN_CACHED_BEATS", 1)
    original, rows = session.original_reading, np.arange(100)
    session.load_waveforms(original)
    reopened = ReviewSession(session.store, session.recording_id)
    reopened.recording = None
    expected = extract_waveforms(session.lead, original.beats.time_s)
    assert reopened.load_waveforms(reopened.original_reading)[0][rows] == pytest.approx(expected, abs=0.01)
    session.save_result(replace(original, beats=original.beats[1:]))
    assert len(session.load_waveforms(session.original_reading)[0]) == 99


def test_merge_and_split_persist_and_undo(session):
    all_times_s = session.reading.beats.time_s
    session.merge_templates(all_times_s, Beat.RBBB)
    assert get_template_sizes(ReviewSession(session.store, session.recording_id)) == [(Beat.RBBB, 100)]
    session.split_template(all_times_s, cluster_beats(session).split_by_shape(all_times_s))
    assert get_template_sizes(session) == [(Beat.RBBB, 80), (Beat.RBBB, 20)]
    session.undo()
    session.undo()
    assert get_template_sizes(session) == [(Beat.NORMAL, 80), (Beat.NORMAL, 20)]


def test_split_rejects_identical_beats(session):
    with pytest.raises(EcgError, match="too similar"):
        session.split_template(np.array([1.0, 2.0]), np.zeros(2, np.uint8))


def test_added_beat_is_unclustered(session):
    session.add_beat(2.5)
    last = build_templates(session)[-1]
    assert (last.is_unclustered, last.time_s.tolist(), len(last.examples[0])) == (True, [2.5], 1)


def test_clustering_finds_rare_morphology():
    widths_s = np.full(20_000, 0.02)
    widths_s[::4000] = 0.08
    shapes = np.exp(-((OFFSETS_S / widths_s[:, None]) ** 2)).astype(np.float32)
    groups = cluster_waveforms(
        [PackedWaveforms(np.rint(127 * shapes).astype(np.int8), np.ones((len(shapes), 1), np.float32))]
    )
    assert len(set(groups[::4000])) == 1
    assert groups[0] not in (groups[1], UNCLUSTERED)


@pytest.mark.parametrize("rate_hz", [50.0, 128.0, 257.3, 1000.0])
def test_waveforms_are_rate_invariant_and_finite_at_gaps(make_reading, make_lead, rate_hz):
    reading = replace(make_reading("NNNN"), rate_hz=rate_hz)
    lead = make_lead(reading, 0.05, 1.0)
    lead.samples[round(2.9 * rate_hz) : round(4.5 * rate_hz)] = np.nan
    shapes = extract_waveforms(lead, np.array([0.0, 2.0, 3.0, 4.0, 5.0]))
    assert np.isfinite(shapes).all()
    assert np.corrcoef(shapes[1], np.exp(-((OFFSETS_S / 0.05) ** 2)))[0, 1] > 0.97


def test_peak_search_prefers_qrs_to_taller_t_wave():
    time_s = np.arange(1000) / 250
    samples = 0.8 * np.exp(-(((time_s - 1.5) / 0.12) ** 2)) - 0.5 * np.exp(-(((time_s - 2) / 0.015) ** 2))
    lead = Lead("II", 250, samples)
    assert find_nearest_peak(lead, 2.04) == find_steepest_peak(lead, 1.2, 2.8) == 2.0
