from contextlib import closing
from datetime import date, datetime

import numpy as np
import pypdfium2
import pytest

from ecgwin.core.labels import Beat, Rhythm
from ecgwin.core.recording import Lead, Note, Recording
from ecgwin.core.results import Beats, Episode, Intervals, Reading
from ecgwin.storage.patients import Patient

RATE_HZ = 100.0


@pytest.fixture
def patient(context):
    name = "Örnek Şükriye Gülşah Işıl Çağlayangil-Karaosmanoğlu Büyükçekmeceli <b>İğdeli"
    return context.store.patients.add_patient(
        Patient("EX-0042", name, date(1950, 1, 31), "female", medication="Examplol")
    )


@pytest.fixture
def store_recording(context, patient):
    """Store pulses of 1 mV and 200 ms, one per second, with an analysis whose measurements are known."""

    def add_recording(seconds, calibrated=True, with_beats=True):
        samples = np.tile(np.repeat(np.float32([0, 1, 0]), [40, 20, 40]), seconds)
        notes = (Note(3.0, "Örnek felt dizzy"),)
        recording = Recording((Lead("II", RATE_HZ, samples, calibrated),), datetime(2024, 3, 5, 9, 30), notes=notes)
        recording_id = context.store.recordings.add_recording(recording, patient.id)
        time_s, kind = np.arange(seconds) + 0.5, np.zeros(seconds, int)
        episodes = [Episode(Rhythm.SINUS if with_beats else Rhythm.NOISE, 0, seconds)]
        if seconds >= 3600:
            kind[100:104] = Beat.PVC
            time_s, kind = np.delete(time_s, [500, 501]), np.delete(kind, [500, 501])
            episodes = [Episode(Rhythm.SINUS, 0, 0.75 * seconds), Episode(Rhythm.AFIB, 0.75 * seconds, seconds)]
        beats = Beats.from_labels(time_s, kind) if with_beats else Beats.create_empty()
        intervals = Intervals(172, 88, 384, 415) if with_beats else Intervals()
        analysis = Reading("II", RATE_HZ, seconds, "example", beats, tuple(episodes), intervals_ms=intervals)
        context.store.results.save_result(recording_id, analysis)
        return recording_id

    return add_recording


@pytest.fixture
def read_page_texts():
    def extract_texts(pdf):
        with closing(pypdfium2.PdfDocument(pdf)) as document:
            return [" ".join(page.get_textpage().get_text_range().replace("\ufffe", "-").split()) for page in document]

    return extract_texts
