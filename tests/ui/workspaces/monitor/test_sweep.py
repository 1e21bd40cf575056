from datetime import datetime

import numpy as np
import pytest
from PySide6.QtGui import QColor, QImage

from ecgwin.core.results import Beats
from ecgwin.devices.simulator import simulate_lead
from ecgwin.devices.source import Chunk, StreamInfo
from ecgwin.dsp.display_filters import DisplayFilters
from ecgwin.monitoring.signal_buffer import SignalBuffer
from ecgwin.ui import theme
from ecgwin.ui.widgets.display_settings import DisplaySettings
from ecgwin.ui.workspaces.monitor import sweep as sweep_module
from ecgwin.ui.workspaces.monitor.sweep import SweepWidget
from ecgwin.ui.workspaces.monitor.tile_trace import TileTrace

UNFILTERED_VIEW = DisplaySettings(px_per_mm=4, filters=DisplayFilters(low_pass=False))


@pytest.fixture
def start_sweep(qtbot, context, monkeypatch):
    monkeypatch.setattr(sweep_module, "_MAX_LAG_S", 0)

    def create_sweep(view=UNFILTERED_VIEW, calibrated=True):
        sweep, signal_buffer = (SweepWidget(view), SignalBuffer(StreamInfo("Test", 360, calibrated), datetime.now()))
        qtbot.addWidget(sweep)
        sweep.resize(536, 200)
        sweep.set_signal_buffer(signal_buffer)
        with qtbot.waitExposed(sweep):
            sweep.show()

        def push_samples(samples):
            signal_buffer.append_chunk(Chunk(np.asarray(samples, np.float32)))
            sweep.update_frame()

        return sweep, signal_buffer, push_samples

    return create_sweep


def get_pixels(pixmap):
    image = pixmap.toImage().convertToFormat(QImage.Format.Format_RGBX8888)
    return np.array(image.constBits()).reshape(image.height(), image.width(), 4)[..., :3].astype(int)


def get_trace_mask(sweep):
    color = QColor(theme.get_current().trace).getRgb()[:3]
    return np.abs(get_pixels(sweep.grab()) - color).max(axis=2) < 65


def measure_height_px(sweep):
    return np.ptp(np.flatnonzero(get_trace_mask(sweep).any(axis=1)))


def test_sweep_uses_25_mm_per_s_and_10_mm_per_mv(start_sweep):
    sweep, _, push_samples = start_sweep()
    push_samples(np.repeat([0, 1, 0], 360))
    assert np.ptp(np.flatnonzero(get_trace_mask(sweep).any(axis=0))) == pytest.approx(300, abs=2)
    assert measure_height_px(sweep) == pytest.approx(40, abs=1.5)


def test_sweep_wraps_and_erases_ahead_of_head(start_sweep):
    sweep, _, push_samples = start_sweep()
    push_samples(np.zeros(7 * 360))
    blank = np.flatnonzero(~get_trace_mask(sweep)[:, 36:].any(axis=0))
    assert [blank[0], blank[-1]] == pytest.approx([200, 224], abs=2)


def test_cursor_marks_head_and_older_rows_are_dimmed(start_sweep):
    sweep, _, push_samples = start_sweep()
    sweep.resize(536, 600)
    push_samples(np.zeros(17 * 360))
    assert [row.any() for row in np.split(get_trace_mask(sweep), 4)] == [False, False, True, True]
    assert sweep.grab().toImage().pixelColor(36 + 200 + 2, 470) == QColor(theme.get_current().text)


def test_incremental_painting_matches_full_repaint(qapp, start_sweep, real_ecg):
    sweep, signal_buffer, push_samples = start_sweep(DisplaySettings(4, filters=DisplayFilters(True, True, 50)))
    for step, samples in enumerate(real_ecg.between(0, 7).reshape(-1, 18)):
        if step % 16 == 15 and step > 20:
            signal_buffer.add_beats(Beats.from_labels([signal_buffer.end_s - 1], [4]))
        push_samples(samples)
        qapp.processEvents()
    on_screen = get_pixels(sweep.screen().grabWindow(sweep.winId()))
    assert (np.abs(on_screen - get_pixels(sweep.grab())).max(axis=2) > 90).sum() < 10


def test_uncalibrated_flat_line_is_not_amplified(start_sweep):
    sweep, _, push_samples = start_sweep(calibrated=False)
    push_samples(512 + 150 * simulate_lead("sinus", 6).samples)
    assert measure_height_px(sweep) > 80
    for second in (512 + 150 * simulate_lead("asystole", 12).samples).reshape(12, -1):
        push_samples(second)
    assert measure_height_px(sweep) < 15


def test_signal_with_dc_offset_is_recentered(start_sweep):
    sweep, _, push_samples = start_sweep()
    push_samples(simulate_lead("sinus", 3).samples)
    push_samples(40 + simulate_lead("sinus", 6).samples)
    assert get_trace_mask(sweep)[:, 36:].any(axis=0).mean() > 0.9


def test_tile_redraws_whole_trace_at_new_gain_within_a_few_frames(qtbot, context, monkeypatch):
    monkeypatch.setattr(sweep_module, "_MAX_LAG_S", 0)
    tile, signal_buffer = TileTrace(4, None), SignalBuffer(StreamInfo("Test", 360, True))
    qtbot.addWidget(tile)
    tile.resize(800, 60)
    tile.show()
    tile.show_signal(signal_buffer, "")
    wave, heights_px = np.sin(np.arange(1800) * np.pi / 18, dtype=np.float32), []
    for samples in 0.5 * wave, np.tile(5 * wave[:18] ** 8, 40):
        for part in np.split(samples, len(samples) // 18):
            signal_buffer.append_chunk(Chunk(part))
            tile.update_frame(0)
        for _ in range(6):
            tile.update_frame(0)
        heights_px.append(np.ptp(np.flatnonzero(get_trace_mask(tile)[:, 300:400].any(axis=1))))
    assert heights_px[0] > 30
    assert 0 < heights_px[1] < heights_px[0] / 2
