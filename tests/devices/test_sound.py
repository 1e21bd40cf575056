import subprocess
import sys

import numpy as np
import pytest

from ecgwin.core.errors import EcgError
from ecgwin.devices.demodulate import KARDIA, TRANSTELEPHONIC, Demodulator, Modulation
from ecgwin.devices.protocols.decoder import LEAD_OFF
from tests.devices.fakes import make_alsa_environment

AUDIO_HZ = 44_100
DURATION_S = 3
CAPTURE_SCRIPT = """
import sys
import numpy as np
from ecgwin.devices import demodulate, sound
assert "ecgfile" in sound.list_inputs()
source = sound.SoundSource("ecgfile", demodulate.KARDIA if sys.argv[2] == "fm" else None)
signal, parts = source.open(print), []
while sum(map(len, parts)) < 2.5 * signal.rate_hz:
    parts += [chunk.samples for chunk in source.read()]
source.close()
np.savez(sys.argv[1], samples=np.concatenate(parts), rate_hz=signal.rate_hz, calibrated=signal.calibrated)
"""


def resample_ecg(real_ecg, rate_hz, count):
    return np.interp(np.arange(count) / rate_hz, np.arange(len(real_ecg.samples)) / 360, real_ecg.samples)


def synthesize_tone(millivolts, modulation):
    frequency_hz = modulation.carrier_hz + modulation.hz_per_mv * millivolts
    return 0.3 * np.sin(2 * np.pi * np.cumsum(frequency_hz) / AUDIO_HZ)


@pytest.mark.parametrize("modulation", [KARDIA, TRANSTELEPHONIC, Modulation(1800, 50)])
def test_demodulator_recovers_millivolts_from_noisy_tone(real_ecg, modulation):
    audio = synthesize_tone(resample_ecg(real_ecg, AUDIO_HZ, DURATION_S * AUDIO_HZ), modulation)
    audio += np.random.default_rng(0).normal(0, 0.003, len(audio))
    demodulator = Demodulator(modulation, AUDIO_HZ)
    millivolts = np.concatenate([demodulator.push(part) for part in np.array_split(audio, 37)])
    error = (millivolts - resample_ecg(real_ecg, demodulator.rate_hz, len(millivolts)))[200:]
    assert np.sqrt(np.mean(error**2)) < 0.03


@pytest.mark.parametrize("modulation", [KARDIA, TRANSTELEPHONIC])
@pytest.mark.parametrize("amplitude", [0, 0.1])
def test_demodulator_reports_lead_off_without_carrier(modulation, amplitude):
    audio = np.random.default_rng(0).normal(0, amplitude, DURATION_S * AUDIO_HZ)
    assert (Demodulator(modulation, AUDIO_HZ).push(audio) == LEAD_OFF).all()


def test_demodulator_rejects_audio_rate_too_low_for_carrier():
    with pytest.raises(EcgError, match="audio sampling rate must be at least"):
        Demodulator(KARDIA, 16_000)


@pytest.mark.parametrize("mode", ["direct", "fm"])
def test_sound_source_receives_real_ecg_through_portaudio(tmp_path, real_ecg, mode):
    millivolts = resample_ecg(real_ecg, AUDIO_HZ, 2 * DURATION_S * AUDIO_HZ)
    audio = synthesize_tone(millivolts, KARDIA) if mode == "fm" else millivolts / 10
    audio.astype(np.float32).tofile(tmp_path / "in.raw")
    subprocess.run(
        [sys.executable, "-c", CAPTURE_SCRIPT, tmp_path / "heard.npz", mode],
        env=make_alsa_environment(tmp_path),
        check=True,
    )
    received = np.load(tmp_path / "heard.npz")
    expected = resample_ecg(real_ecg, received["rate_hz"], 1200)[100:]
    assert received["calibrated"] == (mode == "fm")
    assert np.abs(received["samples"][100:1200] * (1 if mode == "fm" else 10) - expected).max() < 0.08
