"""Error reduction from twenty labels per record: `python -m benchmarks.labeling CORPUS`.

The model selects each beat, and the reference annotation labels it. Errors are detected beats, labeled ones
included, whose origin (conducted, APC, PVC, fusion, escape or paced) differs from the reference.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.inputs import make_looped_lead
from benchmarks.reference import iter_matched_beats
from benchmarks.timing import measure_best_time
from ecgwin.analysis.classification.patient_adaptation import adapt_to_patient, select_beat_to_label
from ecgwin.api import Beat, Beats, analyze

LABEL_COUNT = 20
TEN_DAY_BEATS = 1_440_000


def count_adaptation_errors(beats: Beats, truth: np.ndarray) -> tuple[int, int]:
    adapted, labeled = beats, np.empty(0, int)
    for _ in range(LABEL_COUNT):
        labeled = np.append(labeled, select_beat_to_label(adapted, labeled))
        adapted = adapt_to_patient(beats, labeled, truth[labeled])
    before, after = (
        int((np.maximum(item.kind, Beat.RBBB) != np.maximum(truth, Beat.RBBB)).sum()) for item in (beats, adapted)
    )
    return before, after


def measure_ten_days_s() -> float:
    """Return the time to adapt 1.44 million beats to five minutes of labels."""
    beats = analyze(make_looped_lead(600)).beats
    beats = replace(beats[np.arange(TEN_DAY_BEATS) % len(beats)], time_s=0.6 * np.arange(TEN_DAY_BEATS))
    rows = np.arange(500)
    return measure_best_time(3, lambda: adapt_to_patient(beats, rows, beats.kind[rows]))


def main(corpus: Path) -> None:
    print(f"Adapting ten days: {measure_ten_days_s():.2f} s")
    for db in ("mitdb", "svdb"):
        before, after = np.sum([count_adaptation_errors(*beat) for beat in iter_matched_beats(corpus, db)], axis=0)
        print(f"{db}: {before} errors, {after} after {LABEL_COUNT} labels a record ({after / before:.0%})")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
