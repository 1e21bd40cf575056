import numpy as np
import pytest
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QImage, QPainter

from ecgwin.ui.widgets.paper import Paper

PAPER = Paper(QRectF(0, 0, 1000, 200), start_s=0, px_per_mm=4)


def render_mask(draw):
    image = QImage(1000, 200, QImage.Format.Format_Grayscale8)
    image.fill(Qt.GlobalColor.white)
    with QPainter(image) as painter:
        draw(painter)
    return np.frombuffer(image.constBits(), np.uint8).reshape(200, 1000) < 160


def measure_extent(mask, axis):
    return np.flatnonzero(mask.any(axis=axis))[[0, -1]].tolist()


def test_draw_trace_uses_25_mm_per_s_and_10_mm_per_mv(qapp):
    ramp = np.linspace(0, 1, 361)
    mask = render_mask(lambda painter: PAPER.draw_trace(painter, ramp, 360, 2.0, "black"))
    assert measure_extent(mask, 0) == pytest.approx([200, 300], abs=1.5)
    assert measure_extent(mask, 1) == pytest.approx([60, 100], abs=1.5)


def test_calibration_pulse_is_1_mv_high(qapp):
    top, bottom = measure_extent(render_mask(lambda painter: PAPER.draw_calibration(painter, "black")), 1)
    assert bottom - top == pytest.approx(40, abs=1.5)


@pytest.mark.parametrize("rate_hz", [250, 10_000])
def test_draw_trace_leaves_gap_blank_and_keeps_single_sample_spike(qapp, rate_hz):
    samples = np.zeros(10 * rate_hz, np.float32)
    samples[2 * rate_hz : 3 * rate_hz] = np.nan
    samples[5 * rate_hz + 7] = 2
    mask = render_mask(lambda painter: PAPER.draw_trace(painter, samples, rate_hz, 0, "black"))
    assert not mask[:, 203:297].any()
    assert mask[:, :195].any(axis=0).all()
    assert measure_extent(mask, 1)[0] == pytest.approx(20, abs=2)


@pytest.mark.parametrize("samples", [[], [1.0], [np.nan] * 9, [np.inf, 0, -1e30, 1e30]])
def test_draw_trace_with_degenerate_samples_stays_within_time_range(qapp, samples):
    samples = np.array(samples, np.float32)
    paper = PAPER.fit_to_signal(samples, calibrated=False)
    assert not render_mask(lambda painter: paper.draw_trace(painter, samples, 360, 0, "black"))[:, 5:].any()


def test_fit_to_signal_rescales_only_uncalibrated_signal(real_ecg):
    counts = 512 + 200 * real_ecg.between(0, 10)
    fitted = PAPER.fit_to_signal(counts, calibrated=False)
    assert 0 < fitted.map_mv_to_y(counts.max()) < fitted.map_mv_to_y(counts.min()) < 200
    assert PAPER.fit_to_signal(counts).mm_per_mv == 10
