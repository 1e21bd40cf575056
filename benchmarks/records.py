"""Storage: search, worklist, import, load, recording, export and backup, both plain and encrypted."""

import json
import os
import random
import shutil
import string
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path
from time import process_time
from timeit import repeat
from unittest.mock import patch

import numpy as np

from benchmarks.inputs import DAY_S, ensure_wfdb_record, make_looped_lead
from benchmarks.timing import ECGWIN, BenchmarkResult, measure_best_time, run_process
from ecgwin import formats
from ecgwin.analysis.urgency import URGENT_FINDINGS
from ecgwin.core.labels import Beat, Rhythm
from ecgwin.core.recording import Recording
from ecgwin.core.results import Beats, Episode, Reading
from ecgwin.services.importing import ImportedFile, store_file
from ecgwin.services.worklist import find_next_study
from ecgwin.storage.backup import create_backup
from ecgwin.storage.database import get_timestamp
from ecgwin.storage.encryption import set_passphrase
from ecgwin.storage.patients import Patient
from ecgwin.storage.store import Store
from ecgwin.storage.worklist import WorklistQuery
from ecgwin.ui.app import create_application
from ecgwin.ui.context import AppContext
from ecgwin.ui.window import DEFAULT_SIZE, MainWindow
from ecgwin.ui.workspaces.patients.workspace import PATIENTS_TAB

PATIENT_COUNT, STUDY_COUNT = 100_000, 10_000
SEARCHES = ("a", "mar", "isik ay", "1957-03", "0099999", "nobody has this name")
SIZES = {"10 s": 10, "1 day": DAY_S, "10 days": 10 * DAY_S}
BEATS_PER_DAY = 100_000
PASSPHRASE = "a benchmark's passphrase"


def run_benchmarks(directory: Path) -> Iterator[BenchmarkResult]:
    yield from _measure_search(directory / "crowd")
    yield from _measure_worklist(directory / "worklist")
    for size, seconds in SIZES.items():
        home = directory / "records"
        yield from _measure_recording(home, ensure_wfdb_record(seconds), size, seconds)
        shutil.rmtree(home)
    yield from _measure_cli(directory / "commands", ensure_wfdb_record(DAY_S))
    with Store(directory / "live") as store, store.recordings.start_recording(None, 360.0) as writer:
        quarter_second = make_looped_lead(0.25).samples[:]
        seconds = measure_best_time(1, lambda: [writer.append_samples(quarter_second) for _ in range(400)])
        yield BenchmarkResult("append to a live recording", "API", "0.25 s", 1000 * seconds / 400, "ms")


def _measure_search(home: Path) -> Iterator[BenchmarkResult]:
    size = f"{PATIENT_COUNT:,} patients"
    with Store(home) as store:
        _populate_patients(store)
    yield BenchmarkResult("open the records", "API", size, measure_best_time(3, lambda: Store(home).close()))
    create_application()
    with Store(home) as store:
        window = MainWindow(AppContext(store))
        window.resize(DEFAULT_SIZE)
        window.show()
        window.show_workspace("patients")
        workspace = window.get_workspace("patients")
        workspace.tabs.setCurrentIndex(PATIENTS_TAB)

        def search_in_window(text: str) -> None:
            workspace.search.blockSignals(True)
            workspace.search.clear()
            workspace.search.blockSignals(False)
            workspace.search.setText(text)
            workspace.repaint()

        for state in ("plain", "encrypted"):
            for interface, search in (("API", store.patients.search_patients), ("window", search_in_window)):
                slowest = max(measure_best_time(3, partial(search, text)) for text in SEARCHES)
                yield BenchmarkResult(f"slowest search, {state}", interface, size, 1000 * slowest, "ms", "50 ms")
            if state == "plain":
                set_passphrase(store, PASSPHRASE)
        window.stop_background_work()
        window.close()


def _measure_worklist(home: Path) -> Iterator[BenchmarkResult]:
    size = f"{STUDY_COUNT:,} studies"
    create_application()
    with Store(home, PASSPHRASE) as store:
        _populate_studies(store)
        context = AppContext(store)
        window = MainWindow(context)
        window.resize(DEFAULT_SIZE)
        window.show()
        window.show_workspace("patients")
        worklist = window.get_workspace("patients").worklist

        def refresh_worklist() -> None:
            context.records_changed.emit()
            worklist.repaint()

        times_s = []
        for name, text in product(("To do", "All studies"), ("", "a", "holter_0999", "nobody has this name")):
            worklist.status_filter.setCurrentText(name)
            worklist.search.setText(text)
            times_s.append(min(repeat(refresh_worklist, timer=process_time, number=1, repeat=3)))
        yield BenchmarkResult("slowest worklist refresh, CPU time", "window", size, 1000 * max(times_s), "ms", "100 ms")
        find_next = partial(find_next_study, store, WorklistQuery(), ())
        next_s = min(repeat(find_next, timer=process_time, number=1, repeat=3))
        yield BenchmarkResult("next study, CPU time", "API", size, 1000 * next_s, "ms", "100 ms")
        window.stop_background_work()
        window.close()


def _populate_studies(store: Store) -> None:
    """Add catalog rows without signal files: five studies per patient, half of them signed."""
    rng = random.Random(0)
    with store.db.begin_transaction() as connection:
        for number in range(STUDY_COUNT):
            patient = store.patients.get_or_create(f"{rng.randrange(STUDY_COUNT // 5):07}")
            finding = rng.choice((*URGENT_FINDINGS, "afib", "afib", *[""] * 10))
            summary = json.dumps({"findings": [finding or "sinus", "pvc"], "beat_count": 100_000, "mean_hr_bpm": 70})
            recording_id = connection.execute(
                """INSERT INTO recordings (patient_id, file, state, simulated, source, stored_at, duration_s, rate_hz,
                                           leads, warnings, summary)
                   VALUES (?, ?, 'complete', 0, ?, ?, 86400, 360, '["II"]', '[]', ?)""",
                (patient.id, f"{number}.db", f"holter_{number:05}.edf", get_timestamp(), summary),
            ).lastrowid
            connection.execute("UPDATE studies SET urgent_finding = ? WHERE recording_id = ?", (finding, recording_id))
            if number % 2:
                state = store.reports.get_state(recording_id)
                store.reports.sign_report(recording_id, "Example Signer", "", bytes(10_000), state)


def _populate_patients(store: Store) -> None:
    rng = random.Random(0)
    words = ["".join(rng.choices(string.ascii_lowercase + "ıçöü", k=7)).title() for _ in range(5000)]
    with store.db.begin_transaction():
        for number in range(PATIENT_COUNT):
            born = np.datetime64("1930-01-01") + rng.randrange(30_000)
            store.patients.add_patient(Patient(f"{number:07}", " ".join(rng.sample(words, 2)), born.item()))


def _measure_recording(home: Path, header: Path, size: str, seconds: float) -> Iterator[BenchmarkResult]:
    with Store(home) as store:
        formats.read(header)
        import_s = measure_best_time(
            1, lambda: store_file(store, ImportedFile(header, formats.read(header), None), None)
        )
        disk_s = measure_best_time(1, partial(_write_and_sync, home / "plain", 4 * 360 * round(seconds)))
        yield BenchmarkResult("import WFDB", "API", size, import_s, peer="writing as many bytes", peer_value=disk_s)
        time_s = np.linspace(0, seconds, round(BEATS_PER_DAY * seconds / DAY_S), endpoint=False)
        beats = Beats.from_labels(time_s, np.full(len(time_s), Beat.NORMAL))
        store.results.save_result(
            1, Reading("MLII", 360.0, seconds, "none", beats, (Episode(Rhythm.SINUS, 0, seconds),))
        )

        def open_with_reading() -> None:
            store.recordings.open_recording(1).lead().between(seconds / 2, seconds / 2 + 10)
            store.results.load_result(1)

        yield BenchmarkResult(
            "load with its reading, plain", "API", size, measure_best_time(3, open_with_reading), target="0.5 s"
        )
        if seconds == DAY_S:
            yield BenchmarkResult(
                "back up", "API", size, measure_best_time(1, lambda: create_backup(store, home / "backup"))
            )
            yield BenchmarkResult(
                "set a passphrase", "API", size, measure_best_time(1, lambda: set_passphrase(store, PASSPHRASE))
            )
        reading = store.results.load_result(1)
    with Store(home / "encrypted", PASSPHRASE) as store:
        store.results.save_result(store.recordings.add_recording(Recording((make_looped_lead(10),))), reading)
        yield BenchmarkResult(
            "load a reading, encrypted",
            "API",
            size,
            measure_best_time(2, partial(store.results.load_result, 1)),
            target="0.5 s",
        )


def _write_and_sync(path: Path, size: int) -> None:
    block = os.urandom(1 << 20)
    with path.open("wb") as file:
        for start in range(0, size, len(block)):
            file.write(block[: size - start])
        file.flush()
        os.fsync(file.fileno())
    path.unlink()


def _measure_cli(home: Path, header: Path) -> Iterator[BenchmarkResult]:
    with patch.dict(os.environ, ECGWIN_HOME=str(home)):
        yield BenchmarkResult("import WFDB", "command line", "1 day", run_process([*ECGWIN, "import", header])[0])
        yield BenchmarkResult("list", "command line", "1 recording", run_process([*ECGWIN, "list"])[0])
        export = [*ECGWIN, "export", 1, "--format", "edf", "--out", home]
        yield BenchmarkResult("analyse and export EDF+", "command line", "1 day", run_process(export)[0])
