import pytest

from ecgwin.core.labels import Rhythm
from ecgwin.core.recording import Lead, Recording
from ecgwin.core.results import Beats, Episode, Reading
from ecgwin.formats.validation import format_truncation_warning
from ecgwin.services.exporting import write_report
from ecgwin.ui.pdf.pages import render_report_pdf


@pytest.mark.parametrize("duration_s", [10, 40])
def test_anonymous_report_omits_text_from_the_file_and_the_model(
    context, read_page_texts, tmp_path, real_ecg, duration_s
):
    samples = real_ecg.between(0, duration_s)
    leads = (Lead("Zyxwvu ECG", 360.0, samples), Lead("Zyxwvu V1", 360.0, -samples))
    warnings = ("Its annotations were left out: /data/Zyxwvu/1.atr", format_truncation_warning(duration_s, 60))
    recording_id = context.store.recordings.add_recording(Recording(leads, warnings=warnings))
    episodes = (Episode(Rhythm.SINUS, 0, duration_s),)
    reading = Reading(leads[0].name, 360.0, duration_s, "for Zyxwvu", Beats.create_empty(), episodes)
    context.store.results.save_result(recording_id, reading)
    write_report(context.store, recording_id, tmp_path / "a.pdf", render_report_pdf, anonymous=True)
    text = " ".join(read_page_texts((tmp_path / "a.pdf").read_bytes()))
    assert "Zyxwvu" not in text
    assert "cut short" in text
    assert "a warning is omitted" in text


def test_anonymous_report_of_a_simulated_signal_says_simulated(context, read_page_texts, tmp_path, real_ecg):
    recording = Recording((Lead("II", 360.0, real_ecg.between(0, 10)),))
    recording_id = context.store.recordings.add_recording(recording, simulated=True)
    write_report(context.store, recording_id, tmp_path / "a.pdf", render_report_pdf, anonymous=True)
    assert "SIMULATED" in read_page_texts((tmp_path / "a.pdf").read_bytes())[0]
