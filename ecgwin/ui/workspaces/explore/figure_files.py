"""Render a layout of charts as PNG, SVG and PDF, with or without a display."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from PySide6.QtCore import QBuffer, QMarginsF, QPoint, QRect, QSizeF
from PySide6.QtGui import QImage, QImageWriter, QPageSize, QPainter, QPalette, QPdfWriter, QPicture
from PySide6.QtSvg import QSvgGenerator
from PySide6.QtWidgets import QWidget

from ecgwin import formats
from ecgwin.ui import theme
from ecgwin.ui.pdf.headless import start_headless_qt
from ecgwin.ui.widgets.basics import GAP, LayoutItem, create_column, create_label
from ecgwin.ui.workspaces.explore.scatter import ScatterPlot

type FigureFiles = dict[str, Callable[[QBuffer], None]]
"""An encoder for each file name. Encoding is the slow part, and may run off the GUI thread."""
WIDTH = 1280
POINTS_PER_INCH = 72
MAX_NOTES = 40


@contextmanager
def apply_print_theme() -> Iterator[None]:
    """Use the print theme temporarily, since exported figures are for papers and slides."""
    start_headless_qt()
    previous_theme = theme.get_current()
    theme.set_current(theme.PRINT)
    try:
        yield
    finally:
        theme.set_current(previous_theme)


def render_figure(stem: str, content: LayoutItem, height: int, notes: Sequence[str]) -> FigureFiles:
    """Render `content`, `height` pixels high, above its warnings."""
    page = QWidget()
    page.setPalette(QPalette(theme.get_current().surface))
    layout = create_column(content, margin=GAP)
    layout.setStretch(0, 1)
    page.setLayout(layout)
    if notes:
        omitted = [f"And {len(notes) - MAX_NOTES} more warnings."] * (len(notes) > MAX_NOTES)
        label = create_label("\n".join(f"⚠ {note}" for note in [*notes[:MAX_NOTES], *omitted]), wrap=True)
        label.setStyleSheet(f"color: {theme.get_current().warning}; font-size: {theme.TEXT_PX}px")
        layout.addWidget(label)
        label.ensurePolished()
        height += label.heightForWidth(WIDTH - 2 * GAP)
    page.resize(WIDTH, height)
    image, picture = page.grab().toImage(), QPicture()
    for scatter in page.findChildren(ScatterPlot):
        scatter.is_vector_output = True
    with QPainter(picture) as painter:
        page.render(painter, QPoint())
    page.deleteLater()
    return {
        f"{stem}.png": partial(_encode_png, image),
        f"{stem}.svg": partial(_encode_svg, picture, page.rect()),
        f"{stem}.pdf": partial(_encode_pdf, picture, page.rect()),
    }


def save_figures(directory: Path, files: FigureFiles) -> None:
    with formats.write_atomically([directory / name for name in files], overwrite=True) as paths:
        for path, encode_file in zip(paths, files.values(), strict=True):
            buffer = QBuffer()
            buffer.open(QBuffer.OpenModeFlag.WriteOnly)
            encode_file(buffer)
            path.write_bytes(buffer.data().data())


def _encode_png(image: QImage, buffer: QBuffer) -> None:
    QImageWriter(buffer, b"png").write(image)


def _encode_svg(picture: QPicture, rect: QRect, buffer: QBuffer) -> None:
    generator = QSvgGenerator(QSvgGenerator.SvgVersion.Svg11)  # The default, SVG Tiny, has no clipping.
    generator.setOutputDevice(buffer)
    generator.setResolution(picture.logicalDpiX())
    generator.setSize(rect.size())
    generator.setViewBox(rect)
    with QPainter(generator) as painter:
        picture.play(painter)


def _encode_pdf(picture: QPicture, rect: QRect, buffer: QBuffer) -> None:
    writer = QPdfWriter(buffer)
    writer.setResolution(picture.logicalDpiX())
    size_pt = QSizeF(rect.size()) * POINTS_PER_INCH / picture.logicalDpiX()
    writer.setPageSize(QPageSize(size_pt, QPageSize.Unit.Point, matchPolicy=QPageSize.SizeMatchPolicy.ExactMatch))
    writer.setPageMargins(QMarginsF())
    with QPainter(writer) as painter:
        picture.play(painter)
