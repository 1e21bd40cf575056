from dataclasses import replace

import numpy as np
import pytest

from ecgwin.core.errors import EcgError
from ecgwin.core.labels import Beat
from ecgwin.core.recording import Lead, Recording
from ecgwin.explore.beat_pca import compute_beat_pca
from ecgwin.explore.comparison import compare_segments, compare_sources
from ecgwin.explore.pca import PrincipalComponents
from ecgwin.explore.segments import (
    DelineatedBeats,
    SegmentLimits,
    SegmentOptions,
    Segments,
    delineate_source,
    extract_segments,
)
from ecgwin.explore.sources import Source, open_file
from ecgwin.explore.tables import build_comparison_tables, read_limits, save_tables
from ecgwin.explore.waveforms import BeatWindow

POSITION = np.linspace(0, 1, 80)
LIMITS = SegmentLimits(0.05, 0.4)


def make_t_wave(peak):
    return np.exp(-(((POSITION - peak) / 0.15) ** 2))


def make_segments(patient, shape, rng, calibrated=True):
    lead = Lead("II", 100.0, np.sin(np.arange(1000, dtype=np.float32)), calibrated)
    source = Source(str(patient), Recording((lead,)), str(patient))
    waves = DelineatedBeats(source, [lead], np.arange(1.0, 7), np.full(6, np.nan), -0.05, LIMITS)
    waveforms = rng.normal(np.outer(rng.uniform(0.2, 1, 6), shape), 0.01)
    return Segments(waves, LIMITS, waveforms, ["II"] * 6, waves.time_s)


@pytest.fixture
def two_groups():
    rng = np.random.default_rng(0)
    peaks = {"early": 0.5, "late": 0.75}
    return [(name, make_segments((name, n), make_t_wave(peak), rng)) for name, peak in peaks.items() for n in range(5)]


def test_components_are_covariance_eigenvectors_with_stable_signs():
    waveforms = np.random.default_rng(0).normal(size=(5000, 12)) * np.arange(12, 0, -1) + 100
    components = PrincipalComponents.from_waveforms(waveforms)
    assert components.covariance == pytest.approx(np.cov(waveforms.T))
    assert components.eigenvectors @ components.covariance == pytest.approx(
        components.eigenvalues[:, None] * components.eigenvectors
    )
    assert np.all(np.diff(components.eigenvalues) < 0)
    assert np.mean(components.rms_normalized**2, axis=1) == pytest.approx(1)
    assert PrincipalComponents.from_waveforms(-waveforms[::-1]).eigenvectors == pytest.approx(components.eigenvectors)
    assert components.compute_rms_error(waveforms, 4) == pytest.approx(components.compute_residual_rms(4), rel=1e-3)
    assert components.reconstruct_waveforms(waveforms, 12) == pytest.approx(waveforms)


def test_reconstruction_removes_noise():
    rng = np.random.default_rng(0)
    clean = rng.normal(size=(500, 2)) @ [make_t_wave(0.5), make_t_wave(0.8)]
    noisy = rng.normal(clean, 0.1)
    assert np.std(PrincipalComponents.from_waveforms(noisy).reconstruct_waveforms(noisy, 2) - clean) < 0.025


def test_new_recording_is_assigned_to_nearest_subspace(two_groups):
    comparison = compare_segments(two_groups)
    assert comparison.validation.compute_balanced_accuracy(1) == 1
    new_segments = make_segments("new", make_t_wave(0.73), np.random.default_rng(1))
    assert list(comparison.compute_distances(new_segments, 2)) == ["late", "early"]


def test_validation_matches_refit_without_patient():
    rng = np.random.default_rng(0)
    shapes = rng.normal(size=(8, 80))
    members = [(f"g{n % 2}", make_segments(n, shapes[n], rng)) for n in range(8) for _ in range(2)]
    correct_count = 0
    for name, item in members:
        others = compare_segments([m for m in members if m[1].waves.source.patient != item.waves.source.patient])
        correct_count += next(iter(others.compute_distances(item, 4))) == name
    assert compare_segments(members).validation.correct_counts[:, 3].sum() == correct_count < 14


def test_group_with_one_patient_is_not_validated(two_groups):
    assert compare_segments(two_groups[:6]).validation is None


def test_uncalibrated_segments_are_not_mixed_with_millivolts(two_groups):
    uncalibrated = make_segments("x", make_t_wave(0.5), np.random.default_rng(0), calibrated=False)
    assert compare_segments(two_groups).unit == "mV"
    assert compare_segments([*two_groups, ("early", uncalibrated)]).unit == "QRS heights"
    with pytest.raises(EcgError, match="unit must match"):
        compare_segments(two_groups).compute_distances(uncalibrated, 3)


def test_segments_span_limits_and_remove_baseline_wander():
    time_s = np.arange(5000) / 500
    t_wave = np.interp(time_s % 1, [0.05, 0.2, 0.4], [0, 0.3, 0])
    lead = Lead("II", 500.0, (t_wave + 0.2 * time_s).astype(np.float32))
    beats_s = np.arange(1.0, 9)
    waves = DelineatedBeats(Source("a", Recording((lead,)), "a"), [lead], beats_s, beats_s + 1, -0.05, None)
    with pytest.raises(EcgError, match="set them manually"):
        extract_segments(waves, SegmentOptions())
    expected = np.interp(np.linspace(0.05, 0.4, 80), [0.05, 0.2, 0.4], [0, 0.3, 0])
    assert extract_segments(waves, SegmentOptions(), LIMITS).waveforms == pytest.approx(
        np.tile(expected, (8, 1)), abs=1e-3
    )
    assert extract_segments(waves, SegmentOptions(median=True), LIMITS).waveforms == pytest.approx(
        expected[None], abs=1e-3
    )


def test_compare_sources_detects_limits_and_reports_flat_recording(real_ecg):
    strip = real_ecg.samples[:7200]
    leads = tuple(Lead(name, 360.0, strip) for name in ("MLII", "aVR", "v5"))
    valid, flat = (
        Source("good", Recording(leads), "1"),
        Source("flat", Recording((Lead("II", 360.0, 0 * strip),)), "2"),
    )
    comparison = compare_sources([("a", valid), ("a", flat)], SegmentOptions(), {})
    (member,) = comparison.groups[0].members
    assert set(member.lead) == {"MLII", "v5"}
    assert 0.02 < member.limits.j_s < 0.09
    assert 0.2 < member.limits.t_end_s < 0.42
    assert comparison.skipped == ("flat: no valid beats were detected",)


def test_map_limits_come_from_fiducials(write_map):
    beat = np.outer([1, 2], np.exp(-(((np.arange(400) - 80) / 5) ** 2)))
    limits = delineate_source(
        open_file(write_map("a.mat", beat, [(2, 51), (4, 111), (7, 301)])), SegmentOptions()
    ).detected_limits
    assert (limits.j_s, limits.t_end_s) == pytest.approx((0.03, 0.22))


def test_read_limits_accepts_exported_and_spreadsheet_csv(two_groups, tmp_path):
    path = tmp_path / "limits.csv"
    save_tables(tmp_path, build_comparison_tables(compare_segments(two_groups), 4))
    assert set(read_limits(path).values()) == {replace(LIMITS, is_manual=True)}
    path.write_text("My limits\n\nSource;J_ms;T_end_ms\na.hea;50,0;400\n;;\n")
    assert read_limits(path) == {"a.hea": replace(LIMITS, is_manual=True)}
    path.write_text("source,j_ms,t_end_ms\na.hea,400,50\n")
    with pytest.raises(EcgError, match=r"a\.hea: the end of T must follow"):
        read_limits(path)


def test_first_coefficients_separate_ventricular_beats(real_ecg):
    pca = compute_beat_pca(Source("toy", Recording((real_ecg,)), "one"), BeatWindow.QRS)
    kinds = pca.beats.get_kinds()
    normal, ventricular = (pca.coefficients[kinds == kind, :2] for kind in (Beat.NORMAL, Beat.PVC))
    gap = np.linalg.norm(np.median(normal, axis=0) - np.median(ventricular, axis=0))
    assert gap > 3 * np.median(np.linalg.norm(normal - np.median(normal, axis=0), axis=1))
