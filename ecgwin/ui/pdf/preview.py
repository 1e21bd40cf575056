"""A PDF on screen, with the commands to print and save it."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QLocale, QRect, QRectF, QSizeF, Qt, Signal
from PySide6.QtGui import QColor, QImage, QKeySequence, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtPrintSupport import QPrintDialog
from PySide6.QtWidgets import QFileDialog, QScrollArea, QWidget

from ecgwin import formats
from ecgwin.reporting.report_data import PageSetup
from ecgwin.ui import theme
from ecgwin.ui.pdf import rendering
from ecgwin.ui.settings import Settings
from ecgwin.ui.tasks import TaskScheduler
from ecgwin.ui.widgets.basics import GAP, add_action
from ecgwin.ui.widgets.dialogs import show_error

_ZOOM_RANGE = (0.4, 3.0)
_ZOOM_STEP = 1.25
_CACHED_PAGE_DISTANCE = 4


def is_letter_locale() -> bool:
    """Return whether the system locale uses US Letter paper."""
    territory = QLocale.system().territory()
    return territory in (QLocale.Country.UnitedStates, QLocale.Country.Canada, QLocale.Country.Mexico)


def get_page_setup(settings: Settings) -> PageSetup:
    return PageSetup(settings.letter_paper.get(is_letter_locale()), settings.letterhead.get())


class _PagesWidget(QWidget):
    """Shows the pages in a column, rendering only the visible ones."""

    def __init__(self) -> None:
        super().__init__()
        self._pdf = b""
        self._sizes: list[QSizeF] = []
        self._page_rects: list[QRect] = []
        self._images: dict[int, QImage] = {}

    def show_pdf(self, pdf: bytes, width: int) -> None:
        if pdf is not self._pdf:
            self._pdf, self._sizes = pdf, rendering.read_page_sizes(pdf) if pdf else []
        self._page_rects, self._images, top = [], {}, GAP
        for size in self._sizes:
            self._page_rects.append(QRect(GAP, top, width, round(width * size.height() / size.width())))
            top += self._page_rects[-1].height() + GAP
        self.resize(width + 2 * GAP, top)
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            for index, page_rect in enumerate(self._page_rects):
                if page_rect.intersects(event.rect()):
                    painter.drawImage(QRectF(page_rect), self._get_page_image(index))
                    painter.setPen(QColor(theme.get_current().border))
                    painter.drawRect(page_rect)

    def _get_page_image(self, index: int) -> QImage:
        if index not in self._images:
            self._images = {
                page_index: image
                for page_index, image in self._images.items()
                if abs(page_index - index) < _CACHED_PAGE_DISTANCE
            }
            scale = self._page_rects[index].width() * self.devicePixelRatioF() / self._sizes[index].width()
            self._images[index] = rendering.render_page(self._pdf, index, scale * rendering.POINTS_PER_INCH)
        return self._images[index]


class PdfPreview(QScrollArea):
    printed = Signal()
    saved = Signal(Path)

    def __init__(self, tasks: TaskScheduler, suggested_path: Callable[[], Path]) -> None:
        super().__init__()
        self._tasks, self._suggested_path = tasks, suggested_path
        self._pages, self._zoom = _PagesWidget(), 1.0
        self.pdf = b""
        self.setWidget(self._pages)
        self.setAlignment(Qt.AlignmentFlag.AlignHCenter)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.setAccessibleName("Preview of the pages")
        keys = QKeySequence.StandardKey
        self.print_action = add_action(self, "Print…", keys.Print, self._ask_printer, "Print at true scale", "print")
        self.save_action = add_action(self, "Save PDF…", keys.Save, self._ask_path, "Save as a PDF file", "export")
        self.zoom_actions = (
            add_action(self, "−", keys.ZoomOut, lambda: self._zoom_by(1 / _ZOOM_STEP), "Zoom out"),
            add_action(self, "+", ["Ctrl++", "Ctrl+="], lambda: self._zoom_by(_ZOOM_STEP), "Zoom in"),
        )
        self.set_current(False)

    def show_pdf(self, pdf: bytes) -> None:
        self.pdf = pdf
        self._build_layout()
        self.set_current(True)

    def set_current(self, is_current: bool) -> None:
        """Pages that are about to be replaced cannot be printed or saved."""
        self.print_action.setEnabled(is_current)
        self.save_action.setEnabled(is_current)

    def save_as(self, path: Path, overwrite: bool = False) -> None:
        pdf = self.pdf

        def write_pdf(_: object) -> None:
            with formats.write_atomically([path], overwrite) as (temporary_path,):
                temporary_path.write_bytes(pdf)

        self._tasks.start("Saving the PDF", write_pdf, lambda _: self.saved.emit(path), self._show_error)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._build_layout()

    def _build_layout(self) -> None:
        self._pages.show_pdf(self.pdf, max(round((self.viewport().width() - 2 * GAP) * self._zoom), 100))

    def _zoom_by(self, factor: float) -> None:
        self._zoom = min(max(self._zoom * factor, _ZOOM_RANGE[0]), _ZOOM_RANGE[1])
        self._build_layout()

    def _ask_path(self) -> None:
        dialog = QFileDialog(self, "Save PDF", str(self._suggested_path()), "PDF (*.pdf)")
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setDefaultSuffix("pdf")
        if dialog.exec():
            # The dialog has already asked before naming a file that exists.
            self.save_as(Path(dialog.selectedFiles()[0]), overwrite=True)
        dialog.deleteLater()

    def _ask_printer(self) -> None:
        pdf = self.pdf
        printer = rendering.create_printer(pdf)
        dialog = QPrintDialog(printer, self)
        dialog.setMinMax(1, len(rendering.read_page_sizes(pdf)))
        if dialog.exec():
            self._tasks.start(
                "Printing",
                lambda progress: rendering.print_pages(pdf, printer, progress),
                lambda _: self.printed.emit(),
                self._show_error,
            )
        dialog.deleteLater()

    def _show_error(self, error: Exception) -> None:
        show_error(self.window().parentWidget() or self, str(error))
