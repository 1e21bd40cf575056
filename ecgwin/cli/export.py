"""`ecgwin export`: write a stored recording as a file or a report."""

import argparse
import signal
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ecgwin.cli.main import print_error
from ecgwin.cli.store_access import open_store
from ecgwin.core.errors import EcgError

if TYPE_CHECKING:
    from ecgwin.reporting.report_data import PageSetup, ReportData, ReportOptions


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", type=int, metavar="ID", help="the recording, as `ecgwin list` numbers it")
    parser.add_argument("--format", required=True, choices=("csv", "wfdb", "edf", "dicom", "pdf"))
    parser.add_argument("--out", required=True, type=Path, metavar="PATH", help="a file, or a directory to put it in")
    parser.add_argument("--anonymous", action="store_true", help="leave out all that identifies the patient")
    parser.add_argument("--overwrite", action="store_true", help="replace files that exist")
    parser.add_argument(
        "--strip",
        nargs=2,
        type=float,
        metavar=("START_S", "END_S"),
        help="only this time range (default: all of it; for DICOM, the first 10 s)",
    )
    parser.add_argument("--letter", action="store_true", help="make the PDF Letter size, not A4")


def run(arguments: argparse.Namespace) -> int:
    from ecgwin.formats import OutputExistsError
    from ecgwin.services.exporting import ExportRequest, export_recording, get_export_file_name, list_export_warnings

    path = arguments.out
    if path.is_dir():
        path /= get_export_file_name(arguments.id, arguments.format)
    strip_s = arguments.strip and tuple(arguments.strip)
    request = ExportRequest(arguments.id, arguments.format, path, arguments.anonymous, strip_s)
    with open_store() as store:
        if arguments.format == "pdf":
            request = replace(request, page_setup=_load_page_setup(store.directory, arguments.letter))
        if store.recordings.get_info(arguments.id).findings is None:
            from ecgwin.cli.active_head import upgrade_active_head

            upgrade_active_head(store)
        # SIGTERM then unwinds the stack as Ctrl+C does, which deletes the partial files.
        previous_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            print(*export_recording(store, request, _render_pdf, arguments.overwrite), sep="\n")
        except OutputExistsError as error:
            raise EcgError(f"{error}; choose another name, or add --overwrite") from None
        finally:
            signal.signal(signal.SIGTERM, previous_handler)
        for warning in list_export_warnings(store, request):
            print_error(f"recording {arguments.id}: {warning}")
    return 0


def _load_page_setup(data_directory: Path, letter: bool) -> PageSetup:
    from ecgwin.reporting.report_data import PageSetup
    from ecgwin.ui.settings import Settings

    return PageSetup(letter, Settings(data_directory).letterhead.get())


def _render_pdf(report_data: ReportData, options: ReportOptions) -> bytes:
    from ecgwin.ui.pdf.headless import start_headless_qt
    from ecgwin.ui.pdf.pages import render_report_pdf

    start_headless_qt()
    return render_report_pdf(report_data, options)
