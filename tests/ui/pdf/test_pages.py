import os
import subprocess
import sys
from datetime import datetime

import numpy as np
import pytest
from PySide6.QtGui import QImage

from ecgwin import formats
from ecgwin.core.progress import ignore_progress
from ecgwin.core.recording import Lead, Recording, Subject
from ecgwin.dsp.display_filters import DisplayFilters
from ecgwin.reporting.composition import compose_monitor_strips, compute_figures_digest
from ecgwin.reporting.document import StripFigure, Tracing
from ecgwin.reporting.page_text import build_strip_letterhead
from ecgwin.reporting.report_data import PageSetup, ReportData, ReportOptions
from ecgwin.reporting.strips import list_strips
from ecgwin.services.analysis import open_analyzed_session
from ecgwin.services.exporting import write_report
from ecgwin.storage.reports import ReportDraft
from ecgwin.ui.pdf import rendering
from ecgwin.ui.pdf.pages import render_document, render_report_pdf

PX_PER_MM = 10
UNFILTERED = DisplayFilters(low_pass=False)


def render_pdf(context, recording_id, comment="", letter=False, strip_s=0):
    """Render a report whose only strip starts at `strip_s`."""
    session = open_analyzed_session(context.store, recording_id)
    session.set_pinned_strips([strip_s])
    report_data = ReportData.from_session(session)
    strips = list_strips(report_data, ReportDraft())
    selection = {strip.key: "Selected in review" in strip.caption for strip in strips}
    draft = ReportDraft(comment, {}, selection, compute_figures_digest(report_data))
    return render_report_pdf(report_data, ReportOptions(draft, PageSetup(letter), UNFILTERED))


def render_last_page(pdf):
    image = rendering.render_page(pdf, len(rendering.read_page_sizes(pdf)) - 1, PX_PER_MM * 25.4)
    image = image.convertToFormat(QImage.Format.Format_RGBA8888)
    return np.frombuffer(image.constBits(), np.uint8).reshape(image.height(), -1, 4)[..., :3].astype(int)


def measure_scale_mm(pdf):
    """Measure the last page: the size of a big square, and the period and height of the 1 mV pulses."""
    pixels = render_last_page(pdf)
    is_major = (pixels[..., 0] - pixels[..., 1] > 45) & (pixels[..., 0] > 200)

    def find_centers(mask):
        edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
        return (edges[::2] + edges[1::2]) / 2 / PX_PER_MM

    rows = find_centers(is_major.mean(axis=1) > 0.4)
    paper = slice(round(rows[0] * PX_PER_MM), round(rows[-1] * PX_PER_MM))
    columns = find_centers(is_major[paper].mean(axis=0) > 0.5)
    trace_mask = pixels[paper, round((columns[0] + 12) * PX_PER_MM) :].max(axis=2) < 70
    top, bottom = find_centers(trace_mask.mean(axis=1) > 0.08)
    pulses = find_centers(trace_mask[round(top * PX_PER_MM)])
    squares = [(lines[-1] - lines[0]) / (len(lines) - 1) for lines in (columns, rows)]
    return *squares, (pulses[-1] - pulses[0]) / (len(pulses) - 1), bottom - top


@pytest.mark.parametrize(("seconds", "letter", "size_mm"), [(10, False, (297, 210)), (60, True, (215.9, 279.4))])
def test_report_strips_measure_25_mm_per_s_and_10_mm_per_mv(context, store_recording, seconds, letter, size_mm):
    pdf = render_pdf(context, store_recording(seconds), letter=letter)
    size = rendering.read_page_sizes(pdf)[0] * 25.4 / 72
    assert (size.width(), size.height()) == pytest.approx(size_mm, abs=0.2)
    square_width_mm, square_height_mm, second, millivolt = measure_scale_mm(pdf)
    assert (square_width_mm, square_height_mm, second) == pytest.approx((5, 5, 25), abs=0.02)
    assert millivolt == pytest.approx(10, abs=0.1)
    assert b"/Subtype /Image" not in pdf


def test_printing_preserves_scale(context, store_recording, tmp_path):
    pdf = render_pdf(context, store_recording(10))
    printer = rendering.create_printer(pdf)
    printer.setOutputFileName(str(tmp_path / "printed.pdf"))
    rendering.print_pages(pdf, printer, ignore_progress)
    assert measure_scale_mm((tmp_path / "printed.pdf").read_bytes()) == pytest.approx((5, 5, 25, 10), abs=0.1)


@pytest.mark.parametrize("letter", [False, True])
def test_short_recording_fits_one_page_with_full_patient_name(
    context, store_recording, patient, read_page_texts, letter
):
    (text,) = read_page_texts(render_pdf(context, store_recording(30), "Fine.\nSecond line.", letter=letter))
    assert patient.name in text
    for part in ("Unconfirmed", "(74 years)", "Mean 60 /min", "25 mm/s · 10 mm/mV · filter: unfiltered"):
        assert part in text


def test_holter_report_contains_every_measurement(context, store_recording, read_page_texts, tmp_path):
    write_report(context.store, store_recording(7200), tmp_path / "a.pdf", render_report_pdf)
    pages = read_page_texts((tmp_path / "a.pdf").read_bytes())
    assert len(pages) > 1
    assert all("EX-0042" in page and "Unconfirmed" in page and "not a certified" in page for page in pages)
    for part in (
        "2 h 0 min, 100.0% readable",
        "Lowest 48 /min",
        "Beats (burden) 4 (<0.1%)",
        "Longest run 4 beats, 60 /min, 09:31:40",
        "Pauses of 2.5 s or more 1",
        "AF burden 25.0%",
        "QTc (Fridericia) 415 ms",
        "SDNN 0 ms",
        "10:00 1 h 3,600 60 60 60 0 0 0 0 0 0",
        "Trend of the heart rate",
        "Longest pause: 3.00 s",
    ):
        assert part in " ".join(pages)


@pytest.mark.parametrize("seconds", [10, 100])
def test_unmeasured_values_are_not_shown_as_numbers(context, store_recording, read_page_texts, tmp_path, seconds):
    write_report(
        context.store,
        store_recording(seconds, calibrated=False, with_beats=False),
        tmp_path / "a.pdf",
        render_report_pdf,
    )
    text = " ".join(read_page_texts((tmp_path / "a.pdf").read_bytes()))
    for part in ("No heart rate could be measured", "Mean –", "AF burden –", "amplitude uncalibrated"):
        assert part in text
    assert "mm/mV" not in text


def test_uncalibrated_flat_line_prints_flat(context, real_ecg):
    counts = np.append(200 * real_ecg.samples[:21_600], np.random.default_rng(0).integers(0, 3, 21_600))
    lead = Lead("II", 360, counts.astype(np.float32), calibrated=False)
    pdf = render_pdf(context, context.store.recordings.add_recording(Recording((lead,))), strip_s=90)
    trace_mask = render_last_page(pdf).max(axis=2) < 70
    # Text is narrow; only the trace has dark pixels across the whole width of the page.
    traced = (
        trace_mask[:, 300:500].any(axis=1) & trace_mask[:, 900:1100].any(axis=1) & trace_mask[:, 1600:1800].any(axis=1)
    )
    bottom_row = np.flatnonzero(traced & (trace_mask.mean(axis=1) > 0.2))[-1]
    assert traced[bottom_row - 100 : bottom_row + 100].sum() < 1.5 * PX_PER_MM


@pytest.mark.parametrize("mains_hz", [None, 50, 60])
def test_notch_filter_is_proposed_only_for_mains_noise(context, real_ecg, mains_hz):
    samples = real_ecg.samples[:3600] + 0.5 * np.sin(2 * np.pi * (mains_hz or 0) * np.arange(3600) / 360)
    recording_id = context.store.recordings.add_recording(Recording((Lead("II", 360, samples),)))
    assert ReportData.from_session(open_analyzed_session(context.store, recording_id)).filters.mains_hz == mains_hz


def test_long_conclusion_continues_across_pages_without_loss(context, store_recording, read_page_texts):
    words = [f"<i>w{number}😀" for number in range(1500)]
    text = " ".join(read_page_texts(render_pdf(context, store_recording(10), " ".join(words))))
    assert all(word[:-1] in text for word in words)


def test_write_report_returns_signed_pdf_unless_anonymous(context, store_recording, read_page_texts, tmp_path):
    store, recording_id, path = context.store, store_recording(60), tmp_path / "a.pdf"
    store.reports.sign_report(
        recording_id, "Dr Example", "Örnek is well.", b"as it was signed", store.reports.get_state(recording_id)
    )
    write_report(store, recording_id, path, render_report_pdf)
    assert path.read_bytes() == b"as it was signed"
    with pytest.raises(formats.OutputExistsError):
        write_report(store, recording_id, path, render_report_pdf, anonymous=True)
    write_report(store, recording_id, path, render_report_pdf, anonymous=True, overwrite=True)
    text = " ".join(read_page_texts(path.read_bytes()))
    assert "Unconfirmed" in text
    for identifier in ("Örnek", "EX-0042", "1950", "2024", "09:3", "Example", "Examplol", "female"):
        assert identifier not in text


def test_export_command_writes_report_without_display(store_recording, read_page_texts, tmp_path):
    hidden = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    command = ["export", str(store_recording(10)), "--format", "pdf", "--out", str(tmp_path / "a.pdf")]
    environment = {name: value for name, value in os.environ.items() if name not in hidden}
    subprocess.run([sys.executable, "-m", "ecgwin", *command], env=environment, check=True)
    assert "EX-0042" in read_page_texts((tmp_path / "a.pdf").read_bytes())[0]


def test_monitor_strip_prints_at_true_scale(qapp, read_page_texts):
    lead = Lead("II", 100.0, np.tile(np.repeat(np.float32([0, 1, 0]), [40, 20, 40]), 60))
    strip = StripFigure("09:30:20", [Tracing(lead, lead.between(20, 30), 20, None)], "none", None)
    letterhead = build_strip_letterhead(Subject(name="Example Person"), datetime(2024, 3, 5, 9, 30))
    pdf = render_document(compose_monitor_strips([strip], "Alarm: pause", [], letterhead, letter=False))
    assert measure_scale_mm(pdf) == pytest.approx((5, 5, 25, 10), abs=0.1)
    assert all(part in read_page_texts(pdf)[0] for part in ("Example Person", "Alarm: pause", "09:30:20"))
