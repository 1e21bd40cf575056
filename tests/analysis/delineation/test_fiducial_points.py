import numpy as np
import pytest

from ecgwin.analysis.delineation.fiducial_points import FiducialPoints, compute_intervals
from ecgwin.api import Intervals, analyze
from ecgwin.devices.simulator import simulate_lead
from tests.analysis.signals import generate_beat_times, make_lead, synthesize_ecg

SIGNAL = synthesize_ecg(generate_beat_times((60, 9)), 10)


def test_intervals_match_synthetic_beat():
    measured = analyze(make_lead(SIGNAL)).intervals_ms
    assert (measured.pr, measured.qrs, measured.qt) == pytest.approx((165, 95, 430), abs=22)


def test_intervals_are_invariant_to_polarity_and_gain():
    baseline, other = (analyze(make_lead(gain * SIGNAL)).intervals_ms for gain in (1, -3))
    assert (other.pr, other.qrs, other.qt) == pytest.approx((baseline.pr, baseline.qrs, baseline.qt), abs=2)


def test_af_has_no_pr_interval():
    measured = analyze(simulate_lead("afib", 30)).intervals_ms
    assert measured.pr is None
    assert measured.qrs is not None


def test_noise_has_no_intervals():
    assert analyze(make_lead(np.random.default_rng(0).normal(size=3600))).intervals_ms == Intervals()


def test_qtc_uses_fridericia_formula():
    assert compute_intervals(FiducialPoints(qrs_start_s=-0.04, t_end_s=0.28), 0.512).qtc == pytest.approx(400)
