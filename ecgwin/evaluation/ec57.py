"""ANSI/AAMI EC57 beat, run and episode statistics of an analysis result against a reference."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, field
from functools import cache
from pathlib import Path

import numpy as np
import wfdb

from ecgwin import formats
from ecgwin.analysis.relabeling import BEAT_MATCH_TOLERANCE_S
from ecgwin.core.array_types import FloatArray, IntArray, Mask
from ecgwin.core.errors import EcgError
from ecgwin.core.labels import AV_BLOCK_RHYTHMS, PAPER_CLASSES, Beat, Rhythm, get_class_label
from ecgwin.core.results import Beats, Episode, Reading
from ecgwin.dsp.matching import find_nearest_indices
from ecgwin.dsp.rolling import find_runs
from ecgwin.formats.validation import convert_decode_errors
from ecgwin.formats.wfdb_annotations import read_p_wave_times

LEARNING_S = 300
MIN_DURATION_FOR_LEARNING_S = 1200
EDGE_S = 0.5
RUN_LENGTH_RANGES = {"couplets": (2, 2), "short runs": (3, 5), "long runs": (6, np.inf)}
ABSENT = -1
P_WAVE_TOLERANCE_S = 0.1
SCORED_RHYTHMS = {
    "AF": (Rhythm.AFIB,),
    "VF": (Rhythm.VF,),
    # WFDB's "(BII" does not distinguish the types of second-degree block.
    "AV block": tuple(AV_BLOCK_RHYTHMS.values()),
    "Complete block": (Rhythm.AV_BLOCK_3,),
    "Junctional": (Rhythm.JUNCTIONAL,),
    "IVR": (Rhythm.IVR,),
    "Ectopic atrial": (Rhythm.ECTOPIC_ATRIAL,),
    "Bigeminy": (Rhythm.BIGEMINY,),
    "Trigeminy": (Rhythm.TRIGEMINY,),
}
WHOLE_RECORD_RHYTHMS = {
    "AF+flutter": (Rhythm.AFIB, Rhythm.AFLUTTER),
    "Flutter": (Rhythm.AFLUTTER,),
    "AV block": SCORED_RHYTHMS["AV block"],
    "VT+VF": (Rhythm.VT, Rhythm.VF),
}
CLASS_PREFIX, ALL_CLASSES = "Class ", "Ten classes"
# MIT-BIH does not label the sinus rates, and the paper has no class for a normal beat in the other rhythms.
_CLASSES_SCORED_AS_SINUS = [
    rhythm.label
    for rhythm in (
        Rhythm.SINUS_BRADY, Rhythm.SINUS_TACHY, Rhythm.SINUS_ARRHYTHMIA, *AV_BLOCK_RHYTHMS.values(), Rhythm.JUNCTIONAL,
        Rhythm.IVR, Rhythm.ECTOPIC_ATRIAL, Rhythm.BIGEMINY, Rhythm.TRIGEMINY, Rhythm.UNDETERMINED,
    )
]  # fmt: skip


@dataclass(frozen=True)
class DetectionCounts:
    """`found` of `expected` reference events were detected; `true` of `claimed` detections are correct."""

    found: int = 0
    expected: int = 0
    true: int = 0
    claimed: int = 0

    @classmethod
    def from_masks(cls, expected: Mask, claimed: Mask) -> DetectionCounts:
        both = int(np.sum(expected & claimed))
        return cls(both, int(expected.sum()), both, int(claimed.sum()))

    def __add__(self, other: DetectionCounts) -> DetectionCounts:
        return DetectionCounts(*(left + right for left, right in zip(astuple(self), astuple(other), strict=True)))

    @property
    def sensitivity(self) -> float | None:
        return 100 * self.found / self.expected if self.expected else None

    @property
    def predictivity(self) -> float | None:
        return 100 * self.true / self.claimed if self.claimed else None

    @property
    def f1(self) -> float | None:
        se, pp = self.sensitivity or 0, self.predictivity or 0
        return 2 * se * pp / (se + pp or 1) if self.expected or self.claimed else None


@dataclass(frozen=True, eq=False)
class Reference:
    beats: Beats
    episodes: tuple[Episode, ...]
    ventricular_escape: Mask
    """EC57 distinguishes ventricular from supraventricular escape beats; `Beat` does not."""
    p_wave_times_s: FloatArray = field(default_factory=lambda: np.empty(0))

    @classmethod
    def from_header(cls, header: Path, annotator: str = "atr") -> Reference:
        beats, episodes = formats.read_annotations(header, annotator)
        annotations = wfdb.read_annotations(header.with_suffix(f".{annotator}"))
        escapes = sorted(
            pair for pair in zip(annotations.sample, annotations.symbol, strict=True) if pair[1] in set("Eejn")
        )
        ventricular = np.zeros(len(beats), bool)
        ventricular[beats.kind == Beat.ESCAPE] = [symbol == "E" for _, symbol in escapes]
        with convert_decode_errors("the .pwave annotations cannot be read"):
            return cls(beats, episodes, ventricular, read_p_wave_times(header))


def evaluate_reading(
    reading: Reading, reference: Reference, start_s: float | None = None, classes: Sequence[str] | None = None
) -> dict[str, DetectionCounts]:
    """Return, by name, the statistics for which `reference` has annotations.

    `classes` are a classic network's answers for the beats; by default their types and rhythms give the classes.
    """
    if start_s is None:
        start_s = LEARNING_S if reading.duration_s >= MIN_DURATION_FOR_LEARNING_S else EDGE_S
    if start_s >= reading.duration_s:
        raise EcgError(f"scoring start must be less than the duration, {reading.duration_s:.1f} s, got {start_s:g} s")
    results: dict[str, DetectionCounts] = {}
    if len(reference.beats):
        rows = match_beats(reference.beats.time_s, reading.beats.time_s)
        results |= _score_beats(reading.beats, reference, *rows, start_s)
        results |= _score_classes(classes or reading.beats.classes(), reference.beats, *rows, start_s)
    if any(episode.rhythm != Rhythm.UNKNOWN for episode in reference.episodes):
        results |= _score_rhythms(reading, reference.episodes, start_s)
    if len(reference.p_wave_times_s):
        results["P waves"] = _score_p_waves(reading.p_waves.time_s, reference.p_wave_times_s, start_s)
    return results


def _score_p_waves(test_s: FloatArray, reference_s: FloatArray, start_s: float) -> DetectionCounts:
    test_s, reference_s = test_s[test_s >= start_s], reference_s[reference_s >= start_s]
    rows = find_nearest_indices(reference_s, test_s, P_WAVE_TOLERANCE_S)
    matched_count = len(np.unique(rows[rows != ABSENT]))
    return DetectionCounts(matched_count, len(reference_s), matched_count, len(test_s))


def match_beats(reference_s: FloatArray, test_s: FloatArray) -> tuple[IntArray, IntArray]:
    """Return matched reference and test rows in time order, with `ABSENT` for a missed or false beat."""
    expected, actual = ([*times_s.tolist(), np.inf, np.inf] for times_s in (reference_s, test_s))
    pairs, reference_row, test_row = [], 0, 0
    while reference_row < len(reference_s) or test_row < len(test_s):
        reference_time_s, test_time_s = expected[reference_row], actual[test_row]
        gap_s = abs(reference_time_s - test_time_s)
        next_gaps_s = (abs(expected[reference_row + 1] - test_time_s), abs(actual[test_row + 1] - reference_time_s))
        matched = gap_s <= BEAT_MATCH_TOLERANCE_S and gap_s <= min(next_gaps_s)
        advance_reference, advance_test = (
            matched or reference_time_s < test_time_s,
            matched or reference_time_s >= test_time_s,
        )
        pairs.append((reference_row if advance_reference else ABSENT, test_row if advance_test else ABSENT))
        reference_row, test_row = reference_row + advance_reference, test_row + advance_test
    rows = np.array(pairs, np.int64).reshape(-1, 2)
    return rows[:, 0], rows[:, 1]


def _score_classes(
    classes: Sequence[str], reference: Beats, reference_rows: IntArray, test_rows: IntArray, start_s: float
) -> dict[str, DetectionCounts]:
    """Score the reference beats that have one of the paper's classes. A missed beat is wrong."""
    predicted = np.array([*classes, ""])[test_rows[reference_rows != ABSENT]]
    predicted = np.where(np.isin(predicted, _CLASSES_SCORED_AS_SINUS), "sinus", predicted)
    truth = np.array([_get_reference_class(*pair) for pair in zip(reference.kind, reference.rhythm, strict=True)])
    scored = (truth != "") & (reference.time_s >= start_s)
    results = {
        f"{CLASS_PREFIX}{name}": DetectionCounts.from_masks(truth[scored] == name, predicted[scored] == name)
        for name in PAPER_CLASSES
        if name not in _CLASSES_SCORED_AS_SINUS
    }
    return results | {ALL_CLASSES: sum(results.values(), DetectionCounts())}


@cache
def _get_reference_class(kind: int, rhythm: int) -> str:
    """Return a reference beat's class among the paper's, or an empty string if it has none."""
    if kind in (Beat.FUSION, Beat.ESCAPE, Beat.UNKNOWN) or (kind == Beat.PVC and rhythm != Rhythm.VT):
        return ""
    named_rhythm = Rhythm(rhythm) if rhythm in (Rhythm.VT, Rhythm.AFIB, Rhythm.AFLUTTER) else Rhythm.SINUS
    return get_class_label(Beat(kind), named_rhythm)


def _score_beats(
    beats: Beats, reference: Reference, reference_rows: IntArray, test_rows: IntArray, start_s: float
) -> dict[str, DetectionCounts]:
    reference_kinds = reference.beats.kind.astype(int)
    escape = reference_kinds == Beat.ESCAPE
    reference_kinds[escape] = np.where(reference.ventricular_escape[escape], Beat.PVC, Beat.APC)
    truth, predicted = (
        np.append(reference_kinds, ABSENT)[reference_rows],
        np.append(beats.kind.astype(int), ABSENT)[test_rows],
    )
    # A detected escape beat is correct if it matches one; otherwise it is ventricular, as in exports.
    predicted = np.where(
        predicted != Beat.ESCAPE, predicted, np.where(np.append(escape, False)[reference_rows], truth, Beat.PVC)
    )
    time_s = np.minimum(
        np.append(reference.beats.time_s, np.inf)[reference_rows], np.append(beats.time_s, np.inf)[test_rows]
    )
    scored = (time_s >= start_s) & ~((truth == ABSENT) & _mask_episodes(time_s, reference.episodes, (Rhythm.VF,)))
    time_s, truth, predicted = time_s[scored], truth[scored], predicted[scored]
    results = {"QRS": DetectionCounts.from_masks(truth != ABSENT, predicted != ABSENT)}
    if Beat.PACED in reference_kinds:
        return results
    for name, kind, neutral_kinds in (("V", Beat.PVC, [Beat.FUSION]), ("S", Beat.APC, [])):
        scorable = ~np.isin(truth, [Beat.UNKNOWN, *neutral_kinds])
        results[name] = DetectionCounts.from_masks(truth[scorable] == kind, predicted[scorable] == kind)
        sides = [
            (time_s[kinds != ABSENT], np.isin(kinds[kinds != ABSENT], [kind, *neutral_kinds]))
            for kinds in (truth, predicted)
        ]
        reference_runs, test_runs = (
            _compare_run_lengths(*sides[0], *sides[1]),
            _compare_run_lengths(*sides[1], *sides[0]),
        )
        for run, (min_length, max_length) in RUN_LENGTH_RANGES.items():
            counts = []
            for own, other in (reference_runs, test_runs):
                selected = (own >= min_length) & (own <= max_length)
                counts += [int(np.sum(other[selected] >= min_length)), int(selected.sum())]
            results[f"{name} {run}"] = DetectionCounts(*counts)
    return results


def _compare_run_lengths(own_s: FloatArray, own: Mask, other_s: FloatArray, other: Mask) -> tuple[IntArray, IntArray]:
    """Return the length of each of one side's runs, and of the other side's longest run during it."""
    spans = find_runs(own)
    spans = spans[np.diff(spans).ravel() > 1]
    starts = np.searchsorted(other_s, own_s[spans[:, 0]] - BEAT_MATCH_TOLERANCE_S)
    stops = np.searchsorted(other_s, own_s[spans[:, 1] - 1] + BEAT_MATCH_TOLERANCE_S, "right")
    longest = [np.diff(find_runs(other[first:last])).max(initial=0) for first, last in zip(starts, stops, strict=True)]
    return np.diff(spans).ravel(), np.array(longest, np.int64)


def _score_rhythms(
    reading: Reading, reference_episodes: Sequence[Episode], start_s: float
) -> dict[str, DetectionCounts]:
    midpoints_s = np.arange(int(reading.duration_s)) + 0.5
    labeled_from_s = next(item.start_s for item in reference_episodes if item.rhythm != Rhythm.UNKNOWN)
    scorable = (midpoints_s >= labeled_from_s) & ~_mask_episodes(midpoints_s, reference_episodes, (Rhythm.NOISE,))

    def build_second_masks(rhythms: tuple[Rhythm, ...], scored: Mask) -> tuple[Mask, Mask]:
        return _mask_episodes(midpoints_s, reference_episodes, rhythms) & scored, _mask_episodes(
            midpoints_s, reading.episodes, rhythms
        ) & scored

    results = {}
    started = scorable & (midpoints_s >= start_s)
    # Flutter is not scored, whether or not it is classified as AF.
    outside_flutter = started & ~_mask_episodes(midpoints_s, reference_episodes, (Rhythm.AFLUTTER,))
    for name, scored_rhythms in SCORED_RHYTHMS.items():
        expected, claimed = build_second_masks(scored_rhythms, outside_flutter if name == "AF" else started)
        results[f"{name} episodes"] = DetectionCounts(
            *_count_overlaps(expected, claimed), *_count_overlaps(claimed, expected)
        )
        results[f"{name} seconds"] = DetectionCounts.from_masks(expected, claimed)
    for name, rhythms in WHOLE_RECORD_RHYTHMS.items():
        results[f"{name} seconds, whole record"] = DetectionCounts.from_masks(*build_second_masks(rhythms, scorable))
    return results


def _count_overlaps(own: Mask, other: Mask) -> tuple[int, int]:
    spans = find_runs(own)
    return sum(bool(other[first:last].any()) for first, last in spans), len(spans)


def _mask_episodes(time_s: FloatArray, episodes: Sequence[Episode], rhythms: tuple[Rhythm, ...]) -> Mask:
    edges_s = [edge for episode in episodes if episode.rhythm in rhythms for edge in (episode.start_s, episode.end_s)]
    inside: Mask = np.searchsorted(edges_s, time_s, "right") % 2 == 1
    return inside
