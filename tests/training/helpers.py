"""A small corpus of simulated patients, and a mock PhysioNet server on loopback."""

import hashlib
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import numpy as np

from ecgwin import formats
from ecgwin.analysis.classic.chain import iter_beat_windows
from ecgwin.core.labels import PAPER_CLASSES, Beat, Rhythm
from ecgwin.core.recording import Lead, Recording
from ecgwin.core.results import Beats, Episode
from ecgwin.devices.simulator import simulate_lead
from ecgwin.formats.corpus import CorpusEntry, write_index

SEGMENT_S = 12
KINDS = {"vt": Beat.PVC, "apc": Beat.APC, "paced": Beat.PACED, "rbbb": Beat.RBBB, "lbbb": Beat.LBBB}


def write_record(header, seed, classes=PAPER_CLASSES):
    """Write a record that goes through these classes, with annotations to match."""
    segments = [simulate_lead(name, SEGMENT_S, seed) for name in classes]
    lead = Lead("II", segments[0].rate_hz, np.concatenate([segment.samples[:] for segment in segments]))
    time_s = np.concatenate([detected_s for detected_s, _ in iter_beat_windows(lead)])
    rhythms = [Rhythm.__members__.get(name.upper(), Rhythm.SINUS) for name in classes]
    kinds = np.array([KINDS.get(name, Beat.NORMAL) for name in classes])
    segment = (time_s // SEGMENT_S).astype(int)
    episodes = [Episode(rhythm, index * SEGMENT_S, (index + 1) * SEGMENT_S) for index, rhythm in enumerate(rhythms)]
    header.parent.mkdir(parents=True, exist_ok=True)
    beats = Beats.from_labels(time_s, kinds[segment], np.array(rhythms)[segment])
    formats.write(header, Recording((lead,)), "wfdb", beats=beats, episodes=episodes)


def create_example_corpus(directory):
    entries = []
    for number in range(4):
        header = directory / "sim" / f"r{number}.hea"
        write_record(header, number)
        entries.append(
            CorpusEntry("sim", header.stem, f"p{number}", "train" if number < 3 else "test", frozenset(), header)
        )
    write_index(directory, entries)
    return directory


@contextmanager
def run_mock_server(directory, monkeypatch):
    """Serve the database `mitdb`, of three short records, and make that server the default one."""
    database = directory / "mitdb" / "1.0.0"
    for record in ("100", "201", "202"):
        write_record(database / f"{record}.hea", int(record), ["sinus"])
    (database / "RECORDS").write_text("100\n201\n202\n")
    sums = [f"{hashlib.sha256(path.read_bytes()).hexdigest()} {path.name}\n" for path in database.iterdir()]
    (database / "SHA256SUMS.txt").write_text("".join(sums))
    requested_paths = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *details):
            requested_paths.append(self.path)

        def log_message(self, *details):
            """Keep the tests' output clean."""

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=directory)) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("ECGWIN_PHYSIONET", url)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield SimpleNamespace(url=url, database=database, asked=requested_paths)
        finally:
            server.shutdown()
