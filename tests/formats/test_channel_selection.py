import numpy as np
import pytest

from ecgwin import formats
from ecgwin.core.errors import EcgError
from ecgwin.formats.contents import Channel, FileContents
from tests.formats.helpers import assert_lead

TIMES_S = np.arange(12 * 360) / 360
NOISE = np.random.default_rng(0).normal(0, 0.01, len(TIMES_S))
BREATHING = np.sin(2 * np.pi * 0.25 * TIMES_S) + NOISE
NOT_ECGS = {
    "50 Hz hum": 0.3 * np.sin(2 * np.pi * 50 * TIMES_S) + NOISE,
    "60 Hz hum": 3 * np.sin(2 * np.pi * 60 * TIMES_S) + NOISE,
    "noise": 10 * NOISE,
    "flat": np.full(len(TIMES_S), 0.4),
    "breathing": BREATHING,
}


def build_recording(samples_by_name, unit="mV", **options):
    channels = [Channel(name, unit, 360, samples) for name, samples in samples_by_name.items()]
    return formats.EcgSource("", FileContents(channels)).build_recording(formats.ReadOptions(**options))


def get_names(recording):
    return [lead.name for lead in recording.leads]


@pytest.mark.parametrize("kind", NOT_ECGS)
def test_lead_ii_without_heartbeat_is_not_primary(ecg_mv, kind):
    assert get_names(build_recording({"II": NOT_ECGS[kind], "I": ecg_mv})) == ["I", "II"]


@pytest.mark.parametrize("kind", NOT_ECGS)
def test_unnamed_channel_without_heartbeat_is_dropped(ecg_mv, kind):
    assert get_names(build_recording({"ch1": NOT_ECGS[kind], "ch2": ecg_mv, "ch3": -ecg_mv})) == ["ch2", "ch3"]


def test_noisy_but_usable_lead_ii_stays_primary(ecg_mv):
    assert get_names(build_recording({"I": ecg_mv, "II": ecg_mv + 5 * NOISE})) == ["II", "I"]


def test_fibrillation_is_read_whether_or_not_it_is_named():
    fibrillation = np.sin(2 * np.pi * 4.5 * TIMES_S + np.sin(5 * TIMES_S)) / 2 + NOISE
    assert get_names(build_recording({"I": fibrillation, "II": fibrillation})) == ["II", "I"]
    assert_lead(build_recording({"": fibrillation}), fibrillation)


@pytest.mark.parametrize("name", ["ECG_IBI_LL_RA", "ECG RR interval", "ECGtoHR", "ECG_Status1", "ECG derived"])
def test_column_derived_from_ecg_is_dropped(ecg_mv, name):
    intervals_ms = np.where(np.arange(len(ecg_mv)) % 300 == 7, 833.0, -1)
    assert get_names(build_recording({name: intervals_ms, "ECG 1": ecg_mv}, unit="")) == ["ECG 1"]


@pytest.mark.parametrize(
    ("name", "unit"), [("Resp", "V"), ("Breathing belt", ""), ("Channel 1", "mmHg"), ("ECG RR", "")]
)
def test_file_of_other_signals_is_rejected(name, unit):
    with pytest.raises(EcgError, match=f"no ECG channel, only {name}"):
        build_recording({name: BREATHING}, unit)


def test_unnamed_breathing_trace_is_read_only_on_request():
    with pytest.raises(formats.AmbiguousFileError, match=r"breathing trace, or an ECG with no heartbeat.*--lead"):
        build_recording({"Channel 1": BREATHING})
    assert_lead(build_recording({"Channel 1": BREATHING}, channel_names=("channel 1",)), BREATHING)
    assert_lead(build_recording({"ECG": BREATHING}), BREATHING)


def test_ecg_on_large_baseline_wander_is_not_breathing(ecg_mv):
    assert_lead(build_recording({"": ecg_mv + 20 * BREATHING - 20 * NOISE}), ecg_mv + 20 * BREATHING - 20 * NOISE)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("ECG II", "II"),
        ("Lead_iii", "III"),
        ("AVR", "aVR"),
        ("EKG v1", "V1"),
        ("DII", "II"),
        ("MLII", "MLII"),
        ("ECG1", "ECG1"),
    ],
)
def test_lead_gets_standard_name_and_is_found_by_file_name(ecg_mv, name, expected):
    assert build_recording({name: ecg_mv}).lead(name).name == expected


def test_lead_with_nonstandard_name_is_kept_beside_named_lead(ecg_mv):
    assert get_names(build_recording({"D3": ecg_mv, "V4": -ecg_mv, "aux": BREATHING})) == ["V4", "D3"]


def test_selected_columns_and_unit_replace_evidence(ecg_mv):
    recording = build_recording({"ECG": BREATHING, "b": 1000 * ecg_mv}, unit="", channel_names=("b",))
    assert get_names(recording) == ["b"]
    source = formats.EcgSource("", FileContents([Channel("b", "", None, 1000 * ecg_mv)]))
    assert_lead(source.build_recording(formats.ReadOptions(360, unit="uV")), ecg_mv)


@pytest.mark.parametrize("zero", [0, 0.0002])
@pytest.mark.parametrize("span", [slice(0, 900), slice(900, 1800), slice(3420, None)])
def test_zero_padding_is_missing_and_full_lead_is_primary(ecg_mv, span, zero):
    padded, expected = np.full(len(ecg_mv), float(zero)), np.full(len(ecg_mv), np.nan)
    padded[span] = expected[span] = ecg_mv[span] + 0.001
    recording = build_recording({"II": padded, "V1": ecg_mv})
    assert get_names(recording) == ["V1", "II"]
    np.testing.assert_allclose(recording.lead("II").samples[:], expected, atol=1e-6)


def test_zeros_around_single_lead_are_missing(ecg_mv):
    assert_lead(build_recording({"ECG": np.pad(ecg_mv, 1800)}), np.pad(ecg_mv, 1800, constant_values=np.nan))


def test_zeros_that_end_every_lead_stay_possible_asystole(ecg_mv):
    samples = np.pad(ecg_mv, (0, 1800))
    assert_lead(build_recording({"ECG": samples}), samples, warning="5.0 s of exact zeros")
