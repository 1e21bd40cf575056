import csv
from datetime import date, datetime

import pytest

from ecgwin.analysis.classic.network import ClassicNetwork
from ecgwin.analysis.offline import analyze_classic
from ecgwin.core.labels import PAPER_CLASSES
from ecgwin.core.recording import Lead, Recording
from ecgwin.storage.patients import Patient
from ecgwin.storage.store import Store
from ecgwin.training.class_counts import build_class_count_table, export_class_count_table


def test_table_counts_classes_per_recording_and_exports_pseudonyms(home, real_ecg, tmp_path):
    network, path = ClassicNetwork.load_bundled(), tmp_path / "table.csv"
    leads = [Lead("II", 360.0, samples) for samples in (real_ecg.between(0, 20), real_ecg.between(20, 40))]
    leads.append(Lead("II", 360.0, 0 * leads[0].samples))
    with Store(home) as store:
        patients = [
            store.patients.add_patient(Patient("", f"Zyxwvu {n}", date(1960, 6, 1), "female")) for n in range(2)
        ]
        recording_ids = [
            store.recordings.add_recording(Recording((lead,), started_at=datetime(2020, 1, 1)), patients[index].id)
            for lead, index in zip(leads, (0, 1, 0), strict=True)
        ]
        table = build_class_count_table(store, recording_ids, network)
        export_class_count_table(store, table, path)
        assert sum(entry.action == "exported" for entry in store.audit.list_entries()) == 3
    assert [row.number for row in table.rows] == ["1-1", "1-2", "2-1"]
    text = path.read_text(encoding="utf-8")
    assert "Zyxwvu" not in text
    first, flat, second, total = csv.DictReader(text.splitlines())
    expected = analyze_classic(leads[0], network)[1].classes()[1:]
    assert all(int(first[name]) == expected.count(name) for name in (*PAPER_CLASSES, "unknown"))
    assert (first["sex"], first["age"], int(first["samples"])) == ("female", "59", 200 * len(expected))
    assert (flat["sets"], flat["paper_error"]) == ("0", "")
    mean_error = (float(first["paper_error"]) + float(second["paper_error"])) / 2
    assert float(total["paper_error"]) == pytest.approx(mean_error, abs=0.01)
