"""Line icons, drawn in the theme's colors at any screen density."""

from PySide6.QtCore import QPoint, QRect, QRectF, QSize, Qt
from PySide6.QtGui import QIcon, QIconEngine, QPainter, QPixmap
from PySide6.QtSvg import QSvgRenderer

from ecgwin.ui import theme

_RING = "M12 3a9 9 0 1 0 .01 0z"
_BELL = "M5 17c2-2 1.5-4 1.5-7a5.5 5.5 0 0 1 11 0c0 3-.5 5 1.5 7zM10 20.5h4"
PATHS = {
    "monitor": "M2 13h4.5l2.5-9 4.5 16 2.5-7h6",
    "patients": "M12 4a4 4 0 1 0 .01 0zM4.5 21c0-8 15-8 15 0",
    "review": "M10.5 3a7.5 7.5 0 1 0 .01 0zM16 16l5.5 5.5M6 11h2l1.5-4 2 7 1.5-3h2",
    "train": "M2 9l10-5 10 5-10 5zM6 11.5v5c3 3 9 3 12 0v-5M22 9v6",
    "explore": "M3 3v18h18M8 15a1 1 0 1 0 .01 0zM11 8a1 1 0 1 0 .01 0zM15 13a1 1 0 1 0 .01 0zM19 5a1 1 0 1 0 .01 0z",
    "theme": "M20 14.5a8.5 8.5 0 1 1-10.5-10.5 7 7 0 0 0 10.5 10.5z",
    "keyboard": "M2.5 6h19v12h-19zM7 10h.01M12 10h.01M17 10h.01M8 14.5h8",
    "settings": "M3 7h10M19 7h2M16 4a3 3 0 1 0 .01 0zM3 17h2M11 17h10M8 14a3 3 0 1 0 .01 0z",
    "info": _RING + "M12 11v6M12 7.5v.01",
    "bell": _BELL,
    "bell_off": _BELL + "M3 3l18 18",
    "sound": "M3 9.5h4l5-4.5v14l-5-4.5h-4zM16 9q2.5 3 0 6M19 6q4.5 6 0 12",
    "check": "M4 12.5l5.5 5.5 10.5-11.5",
    "close": "M6 6l12 12M18 6l-12 12",
    "add": "M12 5v14M5 12h14",
    "edit": "M4 20l1-5 11-11 4 4-11 11z",
    "delete": "M4 7h16M9 7v-3h6v3M6 7l1 14h10l1-14",
    "import": "M12 3v12M7 10l5 5 5-5M4 16v5h16v-5",
    "export": "M12 15v-12M7 8l5-5 5 5M4 16v5h16v-5",
    "print": "M7 8v-5h10v5M7 17h-4v-9h18v9h-4M7 13h10v8h-10z",
    "report": "M5 3h9l5 5v13h-14zM9 13h6M9 17h6",
    "undo": "M8 4l-5 5 5 5M3 9h12a5.5 5.5 0 0 1 0 11h-4",
    "redo": "M16 4l5 5-5 5M21 9h-12a5.5 5.5 0 0 0 0 11h4",
    "previous": "M15 5l-7 7 7 7",
    "next": "M9 5l7 7-7 7",
    "pause": "M8 5v14M16 5v14",
    "play": "M7 4l13 8-13 8z",
    "calipers": "M4 5v14M20 5v14M4 12h16M8 9l-3 3 3 3M16 9l3 3-3 3",
    "flag": "M5 21v-17h14l-3 4.5 3 4.5h-14",
    "filter": "M3 5h18l-7 8v7l-4-2v-5z",
    "plug": "M9 2v5M15 2v5M6 7h12v4a6 6 0 0 1-12 0zM12 17v5",
    "compare": "M3 5h7v14h-7zM14 5h7v14h-7z",
    "move": "M3 12h13M11 7l5 5-5 5M21 4v16",
    "merge": "M3 5h4l6 7-6 7h-4M13 12h8M17 8l4 4-4 4",
    "history": "M12 3a9 9 0 1 0 .01 0zM12 7v5l3.5 2",
    "lock": "M5 11h14v10h-14zM8 11v-4a4 4 0 0 1 8 0v4",
}


def create_icon(name: str) -> QIcon:
    return QIcon(_LineIcon(PATHS[name]))


class _LineIcon(QIconEngine):
    def __init__(self, path: str) -> None:
        super().__init__()
        self._path = path

    def clone(self) -> QIconEngine:
        return _LineIcon(self._path)

    def paint(self, painter: QPainter, rect: QRect, mode: QIcon.Mode, state: QIcon.State) -> None:
        colors = theme.get_current()
        color = colors.accent if state == QIcon.State.On else colors.muted
        if mode == QIcon.Mode.Disabled:
            color = colors.faint
        svg = (
            f'<svg viewBox="0 0 24 24"><path d="{self._path}" fill="none" stroke="{color}" stroke-width="2"'
            ' stroke-linecap="round" stroke-linejoin="round"/></svg>'
        )
        renderer = QSvgRenderer(svg.encode())
        renderer.setAspectRatioMode(Qt.AspectRatioMode.KeepAspectRatio)
        renderer.render(painter, QRectF(rect))

    def pixmap(self, size: QSize, mode: QIcon.Mode, state: QIcon.State) -> QPixmap:
        pixmap = QPixmap(size)
        pixmap.fill(Qt.GlobalColor.transparent)
        with QPainter(pixmap) as painter:
            self.paint(painter, QRect(QPoint(), size), mode, state)
        return pixmap
