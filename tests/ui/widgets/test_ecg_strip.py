from dataclasses import replace

import pytest

from ecgwin.ui.widgets.display_settings import DisplaySettings
from ecgwin.ui.widgets.ecg_strip import EcgStrip


@pytest.fixture
def strip(qtbot, real_ecg):
    widget = EcgStrip(DisplaySettings(px_per_mm=4), header_px=20)
    qtbot.addWidget(widget)
    widget.set_leads([real_ecg, replace(real_ecg, name="V1")])
    widget.resize(800, 320)
    return widget


def test_leads_are_stacked_below_header(strip):
    strip.grab()
    assert [(paper.rect.top(), paper.rect.bottom()) for paper in strip.lead_papers.values()] == [(20, 170), (170, 320)]


def test_overlay_is_drawn_over_underlay_at_paper_time(strip):
    def create_layer(color):
        return lambda painter, paper, _: painter.fillRect(round(paper.map_time_to_x(12)), 0, 5, 5, color)

    strip.underlays.append(create_layer("#0000ff"))
    strip.overlays.append(create_layer("#ff0000"))
    strip.scroll_to(10)
    assert strip.grab().toImage().pixelColor(202, 2).name() == "#ff0000"
