"""Exports a stored recording, for the window and the command line."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ecgwin import formats
from ecgwin.core.errors import EcgError
from ecgwin.core.progress import Progress, ignore_progress, make_partial_progress
from ecgwin.core.recording import Recording, Subject
from ecgwin.formats.anonymization import anonymize_recording
from ecgwin.reporting.report_data import DEFAULT_PAGE_SETUP, PageSetup, ReportData, ReportOptions
from ecgwin.review.session import ReviewSession
from ecgwin.services.analysis import open_analyzed_session
from ecgwin.storage.patients import SIMULATED_NAME
from ecgwin.storage.recording_info import StudyStatus
from ecgwin.storage.store import Store

type PdfRenderer = Callable[[ReportData, ReportOptions], bytes]
"""Draws a report. The caller supplies it, because drawing needs Qt."""

SUFFIXES = {**formats.WRITE_FORMATS, "pdf": ".pdf"}
_ANNOTATED_FORMATS = ("wfdb", "edf")


@dataclass(frozen=True)
class ExportRequest:
    recording_id: int
    format: str
    path: Path
    anonymous: bool = False
    strip_s: tuple[float, float] | None = None
    page_setup: PageSetup = DEFAULT_PAGE_SETUP


def get_export_file_name(recording_id: int, format: str) -> str:
    """Return a default file name that does not identify the patient."""
    return f"recording_{recording_id}{SUFFIXES[format]}"


def export_recording(
    store: Store,
    request: ExportRequest,
    render_pdf: PdfRenderer,
    overwrite: bool = False,
    progress: Progress = ignore_progress,
) -> list[Path]:
    """Write the files, with the beats as a clinician corrected them, and return their paths."""
    if request.format == "pdf" and request.strip_s:
        raise EcgError(
            "--strip does not apply to the PDF format, which reports the whole recording; select its strips in Review"
        )
    simulated = store.recordings.get_info(request.recording_id).simulated
    anonymous = request.anonymous
    if request.format in _ANNOTATED_FORMATS:
        session = open_analyzed_session(store, request.recording_id, progress)
    else:
        session = ReviewSession.get_shared(store, request.recording_id)
    if request.format == "pdf":
        paths = [request.path]
        write_report(
            store,
            request.recording_id,
            request.path,
            render_pdf,
            anonymous=anonymous,
            overwrite=overwrite,
            page_setup=request.page_setup,
            progress=progress,
        )
    else:
        analysis = session.reading if session.is_analyzed else None
        recording = anonymize_recording(session.recording) if anonymous else session.recording
        if simulated:
            recording = _label_as_simulated(recording, request.format)
        paths = formats.write(
            request.path,
            recording,
            request.format,
            beats=analysis.beats if analysis else None,
            episodes=analysis.episodes if analysis else (),
            p_waves=analysis.p_waves if analysis else None,
            strip_s=request.strip_s,
            overwrite=overwrite,
            progress=progress,
        )
    detail = f"{'anonymous ' * anonymous}{request.format} to {paths[0].absolute()}"
    store.audit.add_entry("exported", detail, recording_id=request.recording_id)
    return paths


def list_export_warnings(store: Store, request: ExportRequest) -> list[str]:
    warnings = list(store.recordings.verifier.list_warnings(request.recording_id))
    is_signed_pdf = request.format == "pdf" and not request.anonymous
    if is_signed_pdf and store.recordings.get_info(request.recording_id).status == StudyStatus.CHANGED:
        warnings.append("The study has changed since signing. This is the signed version, without those changes.")
    return warnings


def export_reports(
    store: Store,
    recording_ids: Sequence[int],
    output_directory: Path,
    render_pdf: PdfRenderer,
    page_setup: PageSetup,
    progress: Progress = ignore_progress,
) -> tuple[list[Path], list[str]]:
    """Write each study's report, named by its version. Return the paths and the problems; no file is replaced."""
    paths, problems = [], []
    for index, recording_id in enumerate(recording_ids):
        progress(index / len(recording_ids))
        try:
            signed = store.reports.list_signed(recording_id)
            version = f"v{signed[0].version}" if signed else "unconfirmed"
            version += "_changed_since_signing" * (
                store.recordings.get_info(recording_id).status == StudyStatus.CHANGED
            )
            path = output_directory / f"recording_{recording_id}_{version}.pdf"
            request = ExportRequest(recording_id, "pdf", path, page_setup=page_setup)
            paths += export_recording(
                store, request, render_pdf, progress=make_partial_progress(progress, index, len(recording_ids))
            )
            problems += [f"recording {recording_id}: {text}" for text in list_export_warnings(store, request)]
        except (EcgError, OSError) as error:
            problems.append(f"recording {recording_id}: {error}")
    return paths, problems


def write_report(
    store: Store,
    recording_id: int,
    path: Path,
    render_pdf: PdfRenderer,
    *,
    anonymous: bool = False,
    overwrite: bool = False,
    page_setup: PageSetup = DEFAULT_PAGE_SETUP,
    progress: Progress = ignore_progress,
) -> None:
    """Write the latest signed report as it was signed, or else an unconfirmed one. An anonymous one is never signed."""
    with formats.write_atomically([path.absolute()], overwrite) as (temporary_path,):
        if not anonymous and (signed := store.reports.list_signed(recording_id)):
            temporary_path.write_bytes(store.reports.load_pdf(signed[0].id))
            return
        report_data = ReportData.from_session(open_analyzed_session(store, recording_id, progress), progress)
        options = ReportOptions(store.reports.get_draft(recording_id), page_setup, report_data.filters)
        temporary_path.write_bytes(render_pdf(report_data.to_anonymous() if anonymous else report_data, options))


def _label_as_simulated(recording: Recording, format: str) -> Recording:
    """Put the label in the patient's name, or for CSV, which has no patient field, in the lead names."""
    if format != "csv":
        return replace(recording, subject=Subject(name=SIMULATED_NAME))
    leads = (
        replace(lead, name=f"{lead.name.removesuffix(SIMULATED_NAME).strip()} {SIMULATED_NAME}")
        for lead in recording.leads
    )
    return replace(recording, leads=tuple(leads))
