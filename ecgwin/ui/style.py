"""Applies a theme to Qt's palette and style sheet."""

from pathlib import Path
from string import Template

from PySide6.QtGui import QColor, QPalette
from PySide6.QtWidgets import QApplication

from ecgwin.core.labels import Priority
from ecgwin.ui import theme
from ecgwin.ui.theme import ALARM_FILL_COLORS, ALARM_TEXT_COLORS, Theme

ASSETS = Path(__file__).with_name("assets")
ICON = ASSETS / "ecgwin.svg"


def apply_theme(selected_theme: Theme) -> None:
    app = QApplication.instance()
    assert isinstance(app, QApplication)
    if not app.styleSheet():
        app.setStyle("Fusion")
        app.setFont(theme.get_font())
    elif selected_theme == theme.get_current():
        return
    theme.set_current(selected_theme)
    app.setPalette(_create_palette(selected_theme))
    sheet = Template((ASSETS / "style.qss").read_text(encoding="utf-8"))
    app.setStyleSheet(
        sheet.substitute(
            surface=selected_theme.surface,
            raised=selected_theme.raised,
            border=selected_theme.border,
            text=selected_theme.text,
            muted=selected_theme.muted,
            faint=selected_theme.faint,
            accent=selected_theme.accent,
            accent_soft=selected_theme.accent_soft,
            on_accent=selected_theme.on_accent,
            good=selected_theme.good,
            warning=selected_theme.warning,
            danger=selected_theme.danger,
            alarm=ALARM_FILL_COLORS[Priority.HIGH],
            caution=ALARM_FILL_COLORS[Priority.MEDIUM],
            on_caution=ALARM_TEXT_COLORS[Priority.MEDIUM],
            assets=ASSETS.as_posix(),
        )
    )


def _create_palette(selected_theme: Theme) -> QPalette:
    role = QPalette.ColorRole
    palette = QPalette(QColor(selected_theme.raised), QColor(selected_theme.window))
    for color, roles in (
        (selected_theme.text, (role.WindowText, role.Text, role.ButtonText, role.ToolTipText, role.HighlightedText)),
        (selected_theme.surface, (role.Base, role.ToolTipBase)),
        (selected_theme.raised, (role.AlternateBase,)),
        (selected_theme.accent_soft, (role.Highlight,)),
        (selected_theme.accent, (role.Accent, role.Link)),
        (selected_theme.muted, (role.PlaceholderText,)),
    ):
        for color_role in roles:
            palette.setColor(color_role, QColor(color))
    for color_role in (role.WindowText, role.Text, role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, color_role, QColor(selected_theme.faint))
    return palette
