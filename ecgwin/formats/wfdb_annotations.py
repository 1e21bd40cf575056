"""WFDB annotation files: beats, rhythm changes and event markers. wfdb is slow to import, so it loads on first use."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ecgwin.core.array_types import FloatArray
from ecgwin.core.labels import Beat, Rhythm
from ecgwin.core.recording import Note
from ecgwin.core.results import Beats, Episode, PWaves

MARKERS_SUFFIX = ".mark"
P_WAVES_SUFFIX = ".pwave"

# The first symbol or note of each label is the one that is written.
_BEAT_SYMBOLS = {
    Beat.NORMAL: "NB",
    Beat.LBBB: "L",
    Beat.RBBB: "R",
    Beat.APC: "SAaJ",
    Beat.PVC: "Vr",
    Beat.FUSION: "F",
    Beat.ESCAPE: "Eejn",
    Beat.PACED: "/f",
    Beat.UNKNOWN: "Q?",
}
_RHYTHM_NOTES = {
    # In atrial bigeminy, pre-excitation and first-degree block the underlying rhythm is sinus.
    Rhythm.SINUS: ("(N", "(NSR", "(AB", "(PREX", "(BI"),
    Rhythm.SINUS_BRADY: ("(SBR",),
    Rhythm.SINUS_TACHY: ("(STACH",),
    Rhythm.SINUS_ARRHYTHMIA: ("(SARRH",),
    Rhythm.AFIB: ("(AFIB", "(AF"),
    Rhythm.AFLUTTER: ("(AFL",),
    Rhythm.SVT: ("(SVTA",),
    Rhythm.VT: ("(VT",),
    Rhythm.VF: ("(VF", "(VFIB", "(VFL"),
    Rhythm.PACED: ("(P", "(PM"),
    Rhythm.ASYSTOLE: ("(ASYS",),
    Rhythm.NOISE: ("(NOISE",),
    Rhythm.UNKNOWN: ("(U",),
    Rhythm.WENCKEBACH: ("(WENCK",),
    Rhythm.AV_BLOCK_2: ("(BII",),
    Rhythm.AV_BLOCK_3: ("(B3", "(BIII"),
    Rhythm.JUNCTIONAL: ("(NOD", "(J"),
    Rhythm.IVR: ("(IVR", "(VER"),
    Rhythm.ECTOPIC_ATRIAL: ("(EAR",),
    Rhythm.BIGEMINY: ("(B",),
    Rhythm.TRIGEMINY: ("(T",),
    Rhythm.UNDETERMINED: ("(UNDET",),
}
_BEATS = {symbol: beat for beat, symbols in _BEAT_SYMBOLS.items() for symbol in symbols}
_RHYTHMS = {note: rhythm for rhythm, notes in _RHYTHM_NOTES.items() for note in (*notes, f"({rhythm.label}")}


def read(path: Path) -> tuple[Beats, tuple[Episode, ...]]:
    import wfdb

    annotations = wfdb.read_annotations(path)
    header = wfdb.read_header(path.with_suffix(".hea"))
    time_s = annotations.sample / (annotations.fs or header.fs)
    end_s = max((header.n_frames or 0) / header.fs, time_s.max(initial=0))
    episodes = _build_episodes(annotations, time_s, float(end_s))
    rows = np.flatnonzero([symbol in _BEATS for symbol in annotations.symbol])
    rows = rows[np.argsort(time_s[rows], kind="stable")]
    kinds = np.array([_BEATS[annotations.symbol[row]] for row in rows], np.uint8)
    episode_indices = np.searchsorted([episode.start_s for episode in episodes], time_s[rows], side="right")
    rhythms = np.array([Rhythm.UNKNOWN, *(episode.rhythm for episode in episodes)])[episode_indices]
    return Beats.from_labels(time_s[rows], kinds, rhythms), episodes


def write(path: Path, beats: Beats, episodes: Sequence[Episode], rate_hz: float, p_waves: PWaves | None = None) -> None:
    """Write beats and rhythms. Of `p_waves`, only the non-conducted ones belong in this file."""
    blocked_s = p_waves.time_s[~p_waves.conducted].tolist() if p_waves else []
    annotations = [(time_s, "x", "") for time_s in blocked_s]
    for episode in episodes:
        annotations.append((episode.start_s, "+", _RHYTHM_NOTES[episode.rhythm][0]))
        if episode.rhythm == Rhythm.VF:  # WFDB's C tools recognize VF only by these two annotations.
            annotations += [(episode.start_s, "[", ""), (episode.end_s, "]", "")]
    symbols = {int(beat): symbols[0] for beat, symbols in _BEAT_SYMBOLS.items()}
    annotations += [
        (onset_s, symbols[kind], "") for onset_s, kind in zip(beats.time_s.tolist(), beats.kind.tolist(), strict=True)
    ]
    _write_annotations(path, annotations, rate_hz)


def write_p_waves(path: Path, p_waves: PWaves, rate_hz: float) -> None:
    _write_annotations(path, [(time_s, "p", "") for time_s in p_waves.time_s.tolist()], rate_hz)


def read_p_wave_times(header: Path) -> FloatArray:
    """Return the sorted times in seconds of the P waves in a record's `.pwave` file, if it has one."""
    path = header.with_suffix(P_WAVES_SUFFIX)
    if not path.exists():
        return np.empty(0)
    import wfdb

    annotations = wfdb.read_annotations(path)
    is_p_wave = np.array([symbol == "p" for symbol in annotations.symbol], bool)
    time_s: FloatArray = np.sort(annotations.sample[is_p_wave]) / (annotations.fs or wfdb.read_header(header).fs)
    return time_s


def write_markers(path: Path, notes: Sequence[Note], rate_hz: float) -> None:
    """Write event markers.

    An annotation holds 255 bytes, read as Latin-1, so other characters are escaped.
    """
    texts = (" ".join(note.text.split()).encode("unicode_escape").decode() for note in notes)
    _write_annotations(path, [(note.time_s, '"', text[:255]) for note, text in zip(notes, texts, strict=True)], rate_hz)


def read_markers(header: Path, rate_hz: float) -> tuple[Note, ...]:
    path = header.with_suffix(MARKERS_SUFFIX)
    if not path.exists():
        return ()
    import wfdb

    annotations = wfdb.read_annotations(path)
    time_s = annotations.sample / (annotations.fs or rate_hz)
    texts = (text.encode("latin-1").decode("unicode_escape", "ignore") for text in annotations.aux_note)
    return tuple(Note(float(onset_s), text) for onset_s, text in zip(time_s, texts, strict=True))


def _write_annotations(path: Path, annotations: list[tuple[float, str, str]], rate_hz: float) -> None:
    import wfdb

    annotations.sort(key=lambda entry: round(entry[0] * rate_hz))
    annotation = wfdb.Annotation(
        "record",
        "atr",
        np.array([max(round(onset_s * rate_hz), 0) for onset_s, _, _ in annotations], np.int64),
        symbol=[symbol for _, symbol, _ in annotations],
        aux_note=[note for _, _, note in annotations],
        fs=rate_hz,
    )
    wfdb.write_annotations(path, annotation)


def _build_episodes(annotations: Any, time_s: Any, end_s: float) -> tuple[Episode, ...]:
    changes = {0.0: Rhythm.UNKNOWN}
    annotated_rhythm = Rhythm.UNKNOWN
    for onset_s, symbol, note in zip(time_s.tolist(), annotations.symbol, annotations.aux_note, strict=True):
        if symbol == "+" and note.startswith("("):
            changes[onset_s] = annotated_rhythm = _RHYTHMS.get(note.strip("\0 "), Rhythm.UNKNOWN)
        elif symbol == "[":
            changes[onset_s] = Rhythm.VF
        elif symbol == "]":
            changes[onset_s] = Rhythm.UNKNOWN if annotated_rhythm == Rhythm.VF else annotated_rhythm
    starts: list[tuple[float, Rhythm]] = []
    for onset_s, rhythm in sorted(changes.items()):
        if onset_s < end_s and (not starts or starts[-1][1] != rhythm):
            starts.append((onset_s, rhythm))
    ends = [onset_s for onset_s, _ in starts[1:]] + [end_s]
    return tuple(Episode(rhythm, onset_s, end) for (onset_s, rhythm), end in zip(starts, ends, strict=False))
