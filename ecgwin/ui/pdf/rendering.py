"""Rasterizes a PDF's pages for the screen and the printer, so that both match the file."""

import io
import threading
from collections.abc import Sequence
from contextlib import closing

import pypdfium2
from PySide6.QtCore import QPointF, QRectF, QSizeF
from PySide6.QtGui import QImage, QPageLayout, QPageSize, QPainter, QTransform
from PySide6.QtPrintSupport import QPrinter

from ecgwin.core.errors import EcgError
from ecgwin.core.progress import Progress

POINTS_PER_INCH = 72
_PRINT_DPI = 400
_PDFIUM_LOCK = threading.Lock()
"""PDFium is not thread-safe."""


def read_page_sizes(pdf: bytes) -> list[QSizeF]:
    """Return each page's size in points."""
    with _PDFIUM_LOCK, closing(pypdfium2.PdfDocument(pdf)) as document:
        return [QSizeF(*document.get_page_size(index)) for index in range(len(document))]


def merge_pdfs(pdfs: Sequence[bytes]) -> bytes:
    output = io.BytesIO()
    with _PDFIUM_LOCK, closing(pypdfium2.PdfDocument.new()) as merged:
        for pdf in pdfs:
            with closing(pypdfium2.PdfDocument(pdf)) as document:
                merged.import_pages(document)
        merged.save(output)
    return output.getvalue()


def render_page(pdf: bytes, index: int, dpi: float) -> QImage:
    with _PDFIUM_LOCK, closing(pypdfium2.PdfDocument(pdf)) as document, closing(document[index]) as page:
        bitmap = page.render(dpi / POINTS_PER_INCH, prefer_bgrx=True)
        pixels = memoryview(bitmap.buffer)
        image = QImage(pixels, bitmap.width, bitmap.height, bitmap.stride, QImage.Format.Format_RGB32).copy()
        bitmap.close()
        return image


def create_printer(pdf: bytes) -> QPrinter:
    sizes = read_page_sizes(pdf)
    printer = QPrinter(QPrinter.PrinterMode.HighResolution)
    printer.setDocName("ECG")
    printer.setFullPage(True)
    printer.setPageSize(QPageSize(sizes[0], QPageSize.Unit.Point, "", QPageSize.SizeMatchPolicy.FuzzyOrientationMatch))
    is_landscape = sizes[0].width() > sizes[0].height()
    printer.setPageOrientation(QPageLayout.Orientation.Landscape if is_landscape else QPageLayout.Orientation.Portrait)
    return printer


def print_pages(pdf: bytes, printer: QPrinter, progress: Progress) -> None:
    """Print at true size. Pages are never shrunk to the margins, which would change the ECG scale."""
    count = len(read_page_sizes(pdf))
    indexes = range(max(printer.fromPage(), 1) - 1, min(printer.toPage() or count, count))
    painter = QPainter()
    if not painter.begin(printer):
        raise EcgError("the printer cannot be reached")
    painter.setRenderHint(QPainter.RenderHint.LosslessImageRendering)
    try:
        for printed_count, index in enumerate(indexes):
            progress(printed_count / len(indexes))
            if printed_count:
                printer.newPage()
            image = render_page(pdf, index, _PRINT_DPI)
            paper_rect = printer.paperRect(QPrinter.Unit.DevicePixel)
            if (image.width() > image.height()) != (paper_rect.width() > paper_rect.height()):
                image = image.transformed(QTransform().rotate(-90))
            target = QRectF(QPointF(), QSizeF(image.size()) * printer.resolution() / _PRINT_DPI)
            target.moveLeft((paper_rect.width() - target.width()) / 2)
            painter.drawImage(target, image)
    except BaseException:
        printer.abort()
        raise
    finally:
        painter.end()
