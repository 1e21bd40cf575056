"""Table 2 of Özbay and Karlik (2001): the classic network's beats per class, in each recording of many patients."""

import csv
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ecgwin.analysis.classic.network import ClassicNetwork, compute_paper_error, select_classes
from ecgwin.analysis.offline import analyze_classic
from ecgwin.core.array_types import FloatArray
from ecgwin.core.errors import EcgError
from ecgwin.core.progress import Progress, ignore_progress, make_partial_progress
from ecgwin.dsp.beat_windows import WINDOW_SAMPLES
from ecgwin.formats import escape_cell, write_atomically
from ecgwin.review.session import ReviewSession
from ecgwin.storage.recording_info import RecordingInfo
from ecgwin.storage.store import Store


@dataclass(frozen=True)
class ClassCounts:
    counts: tuple[int, ...]
    """RR intervals (the paper's sets) per class, then the unclassified ones."""
    error: float
    """The paper's error in percent; NaN without a set."""

    @classmethod
    def from_outputs(cls, outputs: FloatArray) -> ClassCounts:
        counts = np.bincount(select_classes(outputs), minlength=outputs.shape[1] + 1)
        return cls(tuple(counts.tolist()), compute_paper_error(outputs))

    @property
    def set_count(self) -> int:
        return sum(self.counts)


@dataclass(frozen=True)
class RecordingRow:
    number: str
    """The patient's and the recording's position in the table, such as `3-2`."""
    info: RecordingInfo
    sex: str
    age: int | None
    classes: ClassCounts


@dataclass(frozen=True)
class ClassCountTable:
    network: ClassicNetwork
    rows: tuple[RecordingRow, ...]
    skipped: tuple[str, ...]

    @property
    def total(self) -> ClassCounts:
        """The summed counts, with the mean of the recordings' errors, as in the paper."""
        errors = [row.classes.error for row in self.rows if row.classes.set_count]
        counts = np.sum([row.classes.counts for row in self.rows], axis=0)
        return ClassCounts(tuple(counts.tolist()), float(np.mean(errors)) if errors else np.nan)


def build_class_count_table(
    store: Store, recording_ids: Sequence[int], network: ClassicNetwork, progress: Progress = ignore_progress
) -> ClassCountTable:
    """Classify the recordings, in order of patient and then of storage. One that cannot be read is skipped."""
    infos = sorted(map(store.recordings.get_info, recording_ids), key=lambda info: (info.patient_id, info.id))
    rows, skipped, recording_counts = [], [], Counter[int]()
    for index, info in enumerate(infos):
        try:
            lead = ReviewSession.get_shared(store, info.id).lead
            outputs = analyze_classic(lead, network, make_partial_progress(progress, index, len(infos)))[1].outputs
        except EcgError as error:
            skipped.append(f"{info.patient}, recording {info.id}: {error}")
            continue
        recording_counts[info.patient_id] += 1
        number = f"{len(recording_counts)}-{recording_counts[info.patient_id]}"
        patient = store.patients.get_patient(info.patient_id)
        age = patient.compute_age(info.started_at.date()) if info.started_at else None
        # A beat with no RR interval before it has all-zero outputs, and is not a set.
        rows.append(
            RecordingRow(number, info, patient.sex, age, ClassCounts.from_outputs(outputs[outputs.any(axis=1)]))
        )
    if not rows:
        raise EcgError(skipped[0] if skipped else "there are no recordings to classify")
    return ClassCountTable(network, tuple(rows), tuple(skipped))


def export_class_count_table(store: Store, table: ClassCountTable, path: Path, overwrite: bool = False) -> None:
    """Write a CSV file with pseudonyms, and add each recording's export to the audit trail."""

    def format_counts(classes: ClassCounts) -> list[object]:
        error = f"{classes.error:.2f}" if classes.set_count else ""
        return [classes.set_count * WINDOW_SAMPLES, classes.set_count, *classes.counts, error]

    class_names = map(escape_cell, table.network.class_names)
    with (
        write_atomically([path], overwrite) as (temporary_path,),
        temporary_path.open("w", encoding="utf-8", newline="") as file,
    ):
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["source", "sex", "age", "samples", "sets", *class_names, "unknown", "paper_error"])
        for row in table.rows:
            source = f"patient {row.info.patient_id}, recording {row.info.id}{' (simulated)' * row.info.simulated}"
            writer.writerow([source, escape_cell(row.sex), row.age, *format_counts(row.classes)])
        writer.writerow(["all", "", "", *format_counts(table.total)])
    for row in table.rows:
        store.audit.add_entry("exported", f"pseudonymized class counts to {path.absolute()}", recording_id=row.info.id)
