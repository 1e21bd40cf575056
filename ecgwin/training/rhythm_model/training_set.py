"""Label prepared records and extract the donors of synthetic strips from them."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from ecgwin.training.rhythm_model.donors import Donors, extract_donors, parse_beat_sequence
from ecgwin.training.rhythm_model.record_labels import LabeledRecord, label_record
from ecgwin.training.rhythm_model.records import Annotations, LabelKind, PreparedRecord


class TrainingSet(NamedTuple):
    records: list[LabeledRecord]
    donors: Donors


def build_training_set(records: Sequence[PreparedRecord], timings: Sequence[Annotations]) -> TrainingSet:
    """`timings` are annotations without a signal, which give real beat sequences to synthetic strips."""
    vocabularies: defaultdict[str, set[str]] = defaultdict(set)
    for record in records:
        if record.annotations:
            vocabularies[record.database].update(record.annotations.symbols, record.annotations.notes)
    labeled = [label_record(record, vocabularies[record.database]) for record in records]
    donors = Donors(sequences=[parse_beat_sequence(annotations) for annotations in timings])
    for source in labeled:
        if source.kind == LabelKind.NOISE:
            donors.noise += list(source.strip.leads)
        elif source.kind != LabelKind.ALARM:
            donors.extend(extract_donors(source))
    return TrainingSet(labeled, donors)
