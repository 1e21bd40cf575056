from datetime import date, datetime

import numpy as np
import pytest

from ecgwin import formats
from ecgwin.core.labels import Beat, Rhythm
from ecgwin.core.recording import Lead, Note, Recording, Subject
from ecgwin.core.results import Beats, Episode


@pytest.fixture(scope="session")
def ecg_mv(real_ecg):
    """Twelve real seconds at 360 Hz, in steps of 5 µV."""
    return np.round(real_ecg.samples[: 12 * 360].astype(float), 3)


@pytest.fixture(scope="session")
def read_text_lines(tmp_path_factory):
    path = tmp_path_factory.mktemp("text") / "example.txt"

    def read_lines(lines, rate_hz=None, encoding="utf-8"):
        path.write_text("\n".join(lines), encoding=encoding)
        return formats.read(path, rate_hz)

    return read_lines


@pytest.fixture(scope="session")
def recording(ecg_mv):
    """Two leads that end in mid-second, with a gap, a patient and event markers."""
    samples = ecg_mv[:4000].astype(np.float32)
    samples[1000:1400] = np.nan
    return Recording(
        (Lead("II", 360.0, samples), Lead("V1", 360.0, -samples)),
        datetime(2024, 3, 5, 14, 30, 15),
        Subject("EX-0042", "Örnek Işıl Çağlayan", date(1950, 1, 31), "female"),
        (Note(2.0, '=HYPERLINK("x"), göğüs ağrısı'), Note(9.5, "Example stood up")),
    )


@pytest.fixture(scope="session")
def labels():
    beats = Beats.from_labels(np.arange(1, len(Beat) + 1) + 0.25, np.array(list(Beat)))
    return {"beats": beats, "episodes": [Episode(Rhythm.SINUS, 0, 5), Episode(Rhythm.AFIB, 5, 4000 / 360)]}
