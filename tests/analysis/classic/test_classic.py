import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ecgwin import formats
from ecgwin.analysis.classic.chain import (
    ClassicBeats,
    ClassicChain,
    ClassicNetwork,
    convert_to_beats,
    extract_beat_inputs,
)
from ecgwin.analysis.offline import analyze_classic
from ecgwin.core.labels import PAPER_CLASSES, Beat, Rhythm
from ecgwin.devices.simulator import simulate_lead
from ecgwin.dsp.resample import resample_signal
from ecgwin.evaluation.ec57 import Reference, evaluate_reading

PEAKS_S = np.arange(0.5, 30, 0.8)


def synthesize_ecg(rate_hz=360, peaks_s=PEAKS_S, t_mv=0.25, qrs_s=0.012):
    """An ECG whose R peaks are known exactly."""
    since_s = np.arange(round(30.5 * rate_hz))[:, None] / rate_hz - peaks_s
    waves = ((-0.17, 0.025, 0.15), (0, qrs_s, 1), (0.03, 0.01, -0.2), (0.27, 0.055, t_mv))
    return sum(mv * np.exp(-0.5 * ((since_s - at_s) / width_s) ** 2) for at_s, width_s, mv in waves).sum(axis=1)


def run_chain(samples, rate_hz=360, cuts=()):
    chain = ClassicChain(rate_hz, ClassicNetwork.load_bundled())
    return ClassicBeats.concatenate_parts([*map(chain.push, np.split(samples, sorted(cuts))), chain.finish()])


@pytest.mark.parametrize("rate_hz", [100, 128, 249.7, 360, 1000, 2000])
@pytest.mark.parametrize("gain", [1, -1, 0.3, -200])
def test_chain_finds_peaks_at_any_rate_gain_and_polarity(rate_hz, gain):
    assert run_chain(synthesize_ecg(rate_hz) * gain + 512, rate_hz).time_s == pytest.approx(PEAKS_S, abs=0.006)


@pytest.mark.parametrize("hum_hz", [50, 60])
def test_chain_detects_all_beats_with_1_mv_mains_noise(hum_hz):
    samples = synthesize_ecg()
    samples += np.sin(2 * np.pi * hum_hz * np.arange(len(samples)) / 360)
    detected_s = run_chain(samples).time_s
    assert detected_s[detected_s > 0.3] == pytest.approx(PEAKS_S, abs=0.015)


def test_chain_ignores_tall_t_waves():
    assert run_chain(synthesize_ecg(t_mv=1.5)).time_s == pytest.approx(PEAKS_S, abs=0.01)


def test_chain_ignores_initial_t_wave():
    assert run_chain(synthesize_ecg(t_mv=0.5)[216:]).time_s == pytest.approx(PEAKS_S[1:] - 0.6, abs=0.01)


def test_chain_detects_initial_wide_complex_tachycardia():
    peaks_s = np.arange(0.2, 30.3, 0.33)
    since_s = np.arange(round(30.5 * 360))[:, None] / 360 - peaks_s
    assert run_chain(np.exp(-0.5 * (since_s / 0.04) ** 2).sum(axis=1)).time_s == pytest.approx(peaks_s[1:], abs=0.01)


@pytest.mark.parametrize("scenario", ["lbbb", "paced"])
def test_chain_detects_wide_beats_from_cold_start(scenario):
    lead = simulate_lead(scenario, 30)
    detected_s = run_chain(lead.samples[:], lead.rate_hz).time_s
    assert detected_s[0] < 2.5
    assert np.diff(detected_s) == pytest.approx(np.median(np.diff(detected_s)), abs=0.15)
    assert 27 < len(detected_s) < 45


def test_chain_ignores_nonconducted_p_waves():
    since_s = np.arange(round(30.5 * 360))[:, None] / 360 - PEAKS_S[10:]
    samples = synthesize_ecg(peaks_s=PEAKS_S[:10]) + 0.15 * np.exp(-0.5 * ((since_s + 0.17) / 0.03) ** 2).sum(axis=1)
    assert run_chain(samples).time_s == pytest.approx(PEAKS_S[:10], abs=0.01)


@pytest.mark.parametrize("gain", [0.1, 10])
def test_chain_recovers_from_gain_change_within_5_s(gain):
    samples = synthesize_ecg()
    samples[round(10.65 * 360) :] *= gain
    detected_s = run_chain(samples).time_s
    assert detected_s[detected_s > 15.6] == pytest.approx(PEAKS_S[PEAKS_S > 15.6], abs=0.01)


@pytest.mark.parametrize(
    "samples",
    [
        np.empty(0),
        np.zeros(5000),
        np.full(5000, 511.7),
        np.full(5000, np.nan),
        np.random.default_rng(0).normal(size=50_000),
    ],
    ids=["empty", "zero", "flat", "missing", "noise"],
)
@pytest.mark.parametrize("rate_hz", [250, 360])
def test_chain_detects_no_beats_without_ecg(samples, rate_hz):
    assert not len(run_chain(samples, rate_hz))


def test_first_beat_and_beat_after_gap_are_unknown():
    samples = synthesize_ecg()
    samples[round(10.6 * 360) : round(20.2 * 360)] = np.nan
    beats = run_chain(samples)
    assert beats.time_s == pytest.approx(PEAKS_S[(PEAKS_S < 10.6) | (PEAKS_S > 20.2)], abs=0.01)
    assert np.flatnonzero(~beats.outputs.any(axis=1)).tolist() == [0, 13]
    assert beats.classes()[13] == "unknown"


@pytest.mark.parametrize("rate_hz", [100, 128, 360])
def test_chain_latency_is_at_most_300_ms(real_ecg, rate_hz):
    samples = resample_signal(real_ecg.samples[:2500], real_ecg.rate_hz, rate_hz)
    chain = ClassicChain(rate_hz, ClassicNetwork.load_bundled())
    latencies_s = [
        index / rate_hz - time_s
        for index in range(len(samples))
        for time_s in chain.push(samples[index : index + 1]).time_s
    ]
    assert len(latencies_s) > 8
    assert max(latencies_s) <= 0.3


@given(
    cuts=st.lists(st.integers(0, 9000), max_size=30),
    gap=st.tuples(st.integers(0, 9000), st.integers(0, 1500)),
    rate_hz=st.sampled_from([250, 360, 411.3]),
    noise_mv=st.sampled_from([0, 0.4]),
)
def test_chain_result_is_independent_of_chunk_size(real_ecg, cuts, gap, rate_hz, noise_mv):
    samples = real_ecg.samples[:9000] + np.random.default_rng(0).normal(0, noise_mv, 9000)
    samples[gap[0] : sum(gap)] = np.nan
    whole, chunked = run_chain(samples, rate_hz), run_chain(samples, rate_hz, cuts)
    assert len(whole) > 15
    assert np.array_equal(chunked.time_s, whole.time_s)
    assert np.array_equal(chunked.outputs, whole.outputs)


def test_bundled_network_has_paper_shape_and_class_order():
    network = ClassicNetwork.load_bundled()
    assert (network.hidden_weights.shape, network.output_weights.shape) == ((15, 200), (10, 15))
    assert network.class_names == PAPER_CLASSES


def test_class_is_argmax_or_unknown_below_threshold():
    outputs = np.full((5, 11), 0.49)
    outputs[1, [0, 2]], outputs[2, 7], outputs[3, 8], outputs[4, 10] = (0.6, 0.7), 0.5, 0.9, 0.9
    classic = ClassicBeats(np.arange(5.0), outputs, (*PAPER_CLASSES, "wpw"))
    beats = convert_to_beats(classic)
    assert classic.classes() == ["unknown", "vt", "lbbb", "afib", "wpw"]
    assert beats.kind.tolist() == [Beat.UNKNOWN, Beat.PVC, Beat.LBBB, Beat.NORMAL, Beat.UNKNOWN]
    assert beats.rhythm.tolist() == [Rhythm.UNKNOWN, Rhythm.VT, Rhythm.UNKNOWN, Rhythm.AFIB, Rhythm.UNKNOWN]


def test_extract_beat_inputs_matches_streaming_inputs(real_ecg):
    beats = run_chain(real_ecg.samples[:30_000])
    inputs = extract_beat_inputs(real_ecg, beats.time_s[100] + 0.02)
    assert ClassicNetwork.load_bundled().compute_outputs(inputs[None])[0] == pytest.approx(beats.outputs[100], abs=1e-4)
    assert extract_beat_inputs(real_ecg, beats.time_s[0]) is None


def test_chain_import_loads_neither_scipy_nor_onnxruntime():
    code = "import sys, ecgwin.analysis.classic.chain; sys.exit('scipy' in sys.modules or 'onnxruntime' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize(("record", "most_errors"), [("108", 40), ("119", 2), ("203", 40), ("208", 30)])
def test_detection_errors_stay_bounded_on_difficult_records(shared, record, most_errors):
    header = shared / "data" / "mitdb" / f"{record}.hea"
    reading, _ = analyze_classic(formats.read(header).lead(), ClassicNetwork.load_bundled())
    qrs = evaluate_reading(reading, Reference.from_header(header))["QRS"]
    assert qrs.expected - qrs.found + qrs.claimed - qrs.true <= most_errors
