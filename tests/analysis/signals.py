"""Synthetic signals with known beat times, and helpers that analyze them."""

import numpy as np

from ecgwin.analysis.streaming import Analyzer
from ecgwin.core.recording import Lead

# The center in seconds from the R peak, the width in seconds and the height in millivolts of P, Q, R and S.
WAVES = [(-0.16, 0.022, 0.13), (-0.028, 0.008, -0.1), (0, 0.011, 1.0), (0.028, 0.009, -0.2)]


def synthesize_ecg(times_s, duration_s, rate_hz=360.0, t_mv=0.3):
    """Return textbook beats at these times, with a little noise."""
    time_s = np.arange(round(duration_s * rate_hz)) / rate_hz
    signal = np.random.default_rng(0).normal(0, 0.008, len(time_s))
    for beat_s, rr_s in zip(times_s, np.diff(times_s, prepend=times_s[0] - 0.8), strict=True):
        near = slice(*np.searchsorted(time_s, [beat_s - 0.4, beat_s + 0.7]))
        qt_scale = np.sqrt(min(rr_s, 1))
        for center_s, width_s, mv in [*WAVES, (0.28 * qt_scale, 0.05 * qt_scale, t_mv)]:
            signal[near] += mv * np.exp(-0.5 * ((time_s[near] - beat_s - center_s) / width_s) ** 2)
    return signal.astype(np.float32)


def generate_beat_times(*segments):
    """Return beat times for `segments` of (rate in bpm, duration in seconds)."""
    times_s = [0.5]
    for bpm, seconds in segments:
        times_s += list(times_s[-1] + 60 / bpm * np.arange(1, round(seconds * bpm / 60) + 1))
    return np.array(times_s)


def make_lead(samples, rate_hz=360.0, calibrated=True):
    return Lead("II", rate_hz, np.asarray(samples, np.float32), calibrated)


def count_detection_errors(detected_s, expected_s, tolerance_s=0.05):
    """Count missed and extra beats."""
    close = np.abs(np.subtract.outer(detected_s, expected_s)) <= tolerance_s
    return int((~close.any(axis=0)).sum() + len(detected_s) - close.any(axis=0).sum())


def stream_updates(samples, rate_hz=360.0, **options):
    """Yield the time and the update after each tenth of a second, as a monitor would see them."""
    analyzer, step = Analyzer(rate_hz, **options), round(rate_hz / 10)
    for start in range(0, len(samples), step):
        yield (start + step) / rate_hz, analyzer.push(samples[start : start + step])


def synthesize_dissociated_ecg(p_times_s, qrs_times_s, duration_s, p_mv=0.13):
    """Return textbook P waves and QRS-T complexes at independent times, at 360 Hz, with a little noise."""
    time_s = np.arange(round(duration_s * 360)) / 360
    signal = np.random.default_rng(0).normal(0, 0.008, len(time_s))
    for times_s, waves in ((p_times_s, [(0, 0.022, p_mv)]), (qrs_times_s, [*WAVES[1:], (0.27, 0.047, 0.3)])):
        for event_s in times_s:
            near = slice(*np.searchsorted(time_s, [event_s - 0.2, event_s + 0.6]))
            for center_s, width_s, mv in waves:
                signal[near] += mv * np.exp(-0.5 * ((time_s[near] - event_s - center_s) / width_s) ** 2)
    return signal.astype(np.float32)


def get_first_alarm_s(reading, kind):
    return min((alarm.start_s for alarm in reading.alarms if alarm.kind == kind), default=np.inf)


def get_rhythms(reading):
    return {episode.rhythm.label for episode in reading.episodes}
