import numpy as np
import pytest

from ecgwin.core.labels import Beat, Rhythm
from ecgwin.core.recording import Lead, Recording
from ecgwin.core.results import Beats, Episode, Reading
from ecgwin.review.session import ReviewSession
from ecgwin.storage.store import Store

LETTERS = {"N": Beat.NORMAL, "S": Beat.APC, "V": Beat.PVC}


@pytest.fixture
def make_reading():
    """Return a factory that builds a `Reading` from beat letters and the RR intervals before them."""

    def build_reading(letters, rr_s=1.0, episodes=None, **fields):
        time_s = np.cumsum(np.broadcast_to(rr_s, len(letters)), dtype=float)
        duration_s = (time_s[-1] if len(letters) else 0) + 1
        episodes = episodes or (Episode(Rhythm.SINUS, 0, duration_s),)
        starts_s = [episode.start_s for episode in episodes]
        rhythm = np.array([episode.rhythm for episode in episodes])[np.searchsorted(starts_s, time_s, "right") - 1]
        beats = Beats.from_labels(time_s, [LETTERS[letter] for letter in letters], rhythm)
        return Reading("II", 250.0, duration_s, "example", beats, tuple(episodes), **fields)

    return build_reading


@pytest.fixture
def make_lead():
    """Return a factory that synthesizes each beat as a Gaussian of the given width and height."""

    def build_lead(reading, widths_s, heights_mv):
        time_s = np.arange(round(reading.duration_s * reading.rate_hz)) / reading.rate_hz
        samples = np.random.default_rng(0).normal(0, 0.01, len(time_s)) + 0.2 * np.sin(time_s)
        for peak_s, width_s, height_mv in np.broadcast(reading.beats.time_s, widths_s, heights_mv):
            near = slice(*np.searchsorted(time_s, [peak_s - 0.3, peak_s + 0.3]))
            samples[near] += height_mv * np.exp(-(((time_s[near] - peak_s) / width_s) ** 2))
        return Lead(reading.lead, reading.rate_hz, samples.astype(np.float32))

    return build_lead


@pytest.fixture
def store(home):
    with Store(home) as opened:
        opened.operator = "Example Operator"
        yield opened


@pytest.fixture
def make_session(store, make_lead):
    def build_session(reading, widths_s=0.02, heights_mv=1.0):
        recording_id = store.recordings.add_recording(Recording((make_lead(reading, widths_s, heights_mv),)))
        store.results.save_result(recording_id, reading)
        return ReviewSession(store, recording_id)

    return build_session
