"""Extract labelled median beats from a corpus."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import wfdb
from tqdm import tqdm

from ecgwin import formats
from ecgwin.analysis.classification.conduction_classifier import DOMINANT_KINDS
from ecgwin.analysis.delineation.fiducial_points import (
    DELINEATION_RATE_HZ,
    SAMPLES_BEFORE,
    MedianBeat,
    compute_median_beat,
    compute_median_beats,
    select_clean_medians,
    select_stable_rows,
)
from ecgwin.analysis.offline import analyze
from ecgwin.core.array_types import FloatArray, IntArray
from ecgwin.core.labels import Beat
from ecgwin.core.recording import Lead
from ecgwin.core.results import Beats
from ecgwin.formats.corpus import CorpusEntry

_NORMAL_LABELS = frozenset({"sinus", "healthy"})
_GROUP_SIZE, _MAX_GROUP_COUNT = 24, 8
"""Beats in each median of an annotated record, and medians of each beat type."""
_ALL_LEADS_EXTENSION = "q1c"
_MIN_MARKED_BEATS, _MAX_MARKED_BEATS = 3, 30
_BEAT_PATTERN = re.compile(r"(?P<p>\(p\))?(?P<qrs>\(N\))(?P<t>\(?t+\))?")


@dataclass(frozen=True, eq=False)
class FindingExample:
    """Simultaneous median beats, and the findings that apply to them."""

    entry: CorpusEntry
    medians: list[MedianBeat]
    findings: frozenset[str]


@dataclass(frozen=True, eq=False)
class FiducialExample:
    """A median beat and its fiducial points as sample indices, NaN where the annotators marked none."""

    entry: CorpusEntry
    median: MedianBeat
    points: FloatArray


def is_resting_ecg(entry: CorpusEntry) -> bool:
    """Return whether `entry` is a multi-lead strip whose labels list all its findings."""
    if (
        not entry.labels
        or entry.find_annotations()
        or any(label.endswith(("_true", "_false")) for label in entry.labels)
    ):
        return False
    return len(formats.read(entry.header).leads) > 1


def extract_finding_examples(entries: Sequence[CorpusEntry]) -> list[FindingExample]:
    """Return the examples of the records whose labels determine the conduction class."""
    examples = []
    # Elsewhere, a beat annotated as normal may be a bundle branch block.
    typed_databases = {
        entry.db
        for entry in entries
        if (path := entry.find_annotations()) and "L" in wfdb.read_annotations(path).symbol
    }
    for entry in tqdm(entries, desc="median beats", mininterval=10):
        if entry.db in typed_databases and entry.find_annotations():
            groups = list(_group_annotated_beats(formats.read_annotations(entry.header)[0]))
            leads = formats.read(entry.header).leads
        elif is_resting_ecg(entry) or (entry.labels and entry.labels <= _NORMAL_LABELS):
            leads = formats.read(entry.header).leads
            beats = analyze(leads[0]).beats
            groups = [(_select_labelled_beats(beats.time_s, beats.kind, entry.labels), entry.labels)]
        else:
            continue
        for times_s, findings in groups:
            if medians := select_clean_medians(compute_median_beats(leads, times_s)):
                examples.append(FindingExample(entry, medians, findings))
    return examples


def _group_annotated_beats(beats: Beats) -> Iterator[tuple[FloatArray, frozenset[str]]]:
    for kind in DOMINANT_KINDS:
        times_s = beats.time_s[beats.kind == kind]
        groups = times_s[: len(times_s) // _GROUP_SIZE * _GROUP_SIZE].reshape(-1, _GROUP_SIZE)
        for group in groups[:: len(groups) // _MAX_GROUP_COUNT + 1]:
            yield group, frozenset({kind.label})


def _select_labelled_beats(time_s: FloatArray, kinds: IntArray, labels: frozenset[str]) -> FloatArray:
    """Return the times of the beats that a record's `labels` describe."""
    eligible = np.isin(kinds, DOMINANT_KINDS)
    if Beat.PACED.label in labels and (kinds == Beat.PACED).sum() >= _MIN_MARKED_BEATS:
        eligible = kinds == Beat.PACED
    elif eligible.sum() < _MIN_MARKED_BEATS:
        eligible[:] = True
    return time_s[select_stable_rows(time_s, eligible, np.ones(len(time_s)))]


def extract_fiducial_examples(entries: Sequence[CorpusEntry]) -> list[FiducialExample]:
    """Return the examples of the records with wave annotations, in a file per lead or in one for all leads."""
    return [
        example
        for entry in entries
        if entry.find_annotations("ii") or entry.find_annotations(_ALL_LEADS_EXTENSION)
        for lead in formats.read(entry.header).leads
        if (path := entry.find_annotations(lead.name.lower()) or entry.find_annotations(_ALL_LEADS_EXTENSION))
        for example in _read_fiducial_examples(entry, lead, path)
    ]


def _read_fiducial_examples(entry: CorpusEntry, lead: Lead, path: Path) -> Iterator[FiducialExample]:
    annotations = wfdb.read_annotations(path)
    time_s, rows = annotations.sample / lead.rate_hz, []
    for beat in _BEAT_PATTERN.finditer("".join(annotations.symbol)):
        p, qrs = beat.start("p"), beat.start("qrs")
        p_limits_s = time_s[[p, p + 2]] if beat["p"] else [np.nan, np.nan]
        t_end_s = time_s[beat.end("t") - 1] if beat["t"] else np.nan
        rows.append([time_s[qrs + 1], *p_limits_s, time_s[qrs], time_s[qrs + 2], t_end_s])
    if len(rows) < _MIN_MARKED_BEATS:
        return
    table = np.array(rows[:_MAX_MARKED_BEATS])
    offsets_s = (table[:, 1:] - table[:, :1]).T
    points_s = np.array([np.nanmedian(row) if np.isfinite(row).mean() >= 0.5 else np.nan for row in offsets_s])
    # Half of the beats give a noisier median with the same fiducial points.
    for times_s in (table[:, 0], table[::2, 0], table[1::2, 0]):
        if median := compute_median_beat(lead, times_s):
            yield FiducialExample(entry, median, SAMPLES_BEFORE + points_s * DELINEATION_RATE_HZ)
