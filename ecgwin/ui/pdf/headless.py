"""Starts Qt for rendering without a window."""

import sys

from PySide6.QtGui import QFontDatabase
from PySide6.QtWidgets import QApplication

from ecgwin.core.errors import EcgError


def start_headless_qt() -> None:
    """Create the QApplication that fonts require. Only X11 and Wayland systems may lack a display."""
    if QApplication.instance() is None:
        has_desktop = sys.platform in ("win32", "darwin")
        QApplication(["ecgwin"] if has_desktop else ["ecgwin", "-platform", "offscreen"])
    if not QFontDatabase.families():
        raise EcgError("no font is installed, so there would be no text")
