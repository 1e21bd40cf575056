import pytest
from PySide6.QtGui import QColor

from ecgwin.core.labels import Beat, Priority, Rhythm
from ecgwin.ui.theme import ALARM_FILL_COLORS, ALARM_TEXT_COLORS, DARK, LIGHT


def compute_contrast_ratio(*colors):
    """Return the WCAG 2 contrast ratio, which must be at least 4.5 for normal text."""

    def compute_luminance(color):
        linear = [
            channel / 12.92 if channel <= 0.04045 else ((channel + 0.055) / 1.055) ** 2.4
            for channel in QColor(color).getRgbF()[:3]
        ]
        return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]

    darker, lighter = sorted(map(compute_luminance, colors))
    return (lighter + 0.05) / (darker + 0.05)


@pytest.mark.parametrize("theme", [LIGHT, DARK], ids=["light", "dark"])
def test_theme_text_colors_meet_wcag_contrast_on_surface_and_paper(theme):
    colors = [
        theme.text,
        theme.muted,
        theme.accent,
        *map(theme.get_beat_color, Beat),
        *map(theme.get_rhythm_color, Rhythm),
    ]
    low_contrast_colors = [
        color
        for color in colors
        for background in (theme.surface, theme.paper)
        if compute_contrast_ratio(color, background) < 4.5
    ]
    assert not low_contrast_colors


def test_alarm_banner_colors_meet_wcag_contrast():
    assert (
        min(compute_contrast_ratio(ALARM_FILL_COLORS[priority], ALARM_TEXT_COLORS[priority]) for priority in Priority)
        > 4.5
    )
