"""CSV writers for samples and beats."""

import csv
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

import numpy as np

from ecgwin.core.labels import Beat, Rhythm
from ecgwin.core.results import Beats, PWaves
from ecgwin.formats.writing.export_data import ExportData

BEAT_COLUMNS = ("time_s", "beat", "rhythm", "class", "confidence")
P_WAVE_COLUMNS = ("time_s", "conducted")
_LABEL_COLUMNS = ("beat", "rhythm", "note")
_BLOCK_ROWS = 1 << 15


def escape_cell(text: str) -> str:
    """Return `text` as one line that no spreadsheet interprets as a formula."""
    text = " ".join(text.split())
    # Where the list separator is a semicolon, a spreadsheet starts a new cell after each one.
    return ";".join(f"'{part}" if part.lstrip(' "')[:1] in tuple("=+-@") else part for part in text.split(";"))


def write(path: Path, export: ExportData) -> None:
    """Write one row per sample. A label is in the row of its time, and a missing sample is empty."""
    leads = export.recording.leads
    labels = _collect_labels(export)
    labeled_rows = np.array(sorted(labels), np.int64)
    headings = [escape_cell(f"{lead.name} ({'mV' if lead.calibrated else 'uncalibrated'})") for lead in leads]
    samples_format = "%.6f" + ",%.7g" * len(leads)
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerow(["time_s", *headings, *(_LABEL_COLUMNS if labels else ())])
        row_format = samples_format + (",,,\n" if labels else "\n")
        written_count = 0
        for block in export.iter_blocks(_BLOCK_ROWS):
            rows = np.column_stack([np.arange(written_count, written_count + len(block)) / export.rate_hz, block])
            # One formatting call for the block is several times quicker than one for each row.
            text = ((row_format * len(rows)) % tuple(rows.ravel().tolist())).replace("nan", "")
            lines = text.split("\n")
            for row in labeled_rows[
                slice(*np.searchsorted(labeled_rows, [written_count, written_count + len(block)]))
            ].tolist():
                lines[row - written_count] = lines[row - written_count][:-2] + ",".join(map(_quote_cell, labels[row]))
            file.write("\n".join(lines))
            written_count += len(block)


def write_p_wave_table(path: Path, p_waves: PWaves) -> None:
    rows = np.column_stack([p_waves.time_s, p_waves.conducted])
    with path.open("w", encoding="utf-8", newline="") as file:
        np.savetxt(file, rows, "%.3f,%d", header=",".join(P_WAVE_COLUMNS), comments="")


def write_beat_table(
    path: Path, beats: Beats, columns: Mapping[str, Sequence[str]] | None = None, classes: Sequence[str] | None = None
) -> None:
    """Write one row per beat, followed by any extra `columns`. `classes` overrides `beats.classes()`."""
    columns, classes = columns or {}, classes or beats.classes()
    beat_names, rhythm_names = ({member: member.label for member in label_type} for label_type in (Beat, Rhythm))
    escape_cached = cache(escape_cell)
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow([*BEAT_COLUMNS, *map(escape_cell, columns)])
        for start in range(0, len(beats), _BLOCK_ROWS):
            rows = slice(start, start + _BLOCK_ROWS)
            block = beats[rows]
            cells = (
                (f"{time_s:.3f}" for time_s in block.time_s.tolist()),
                map(beat_names.get, block.kind.tolist()),
                map(rhythm_names.get, block.rhythm.tolist()),
                map(escape_cached, classes[rows]),
                (f"{confidence:.3f}" for confidence in block.confidence.tolist()),
                *(map(escape_cached, column[rows]) for column in columns.values()),
            )
            writer.writerows(zip(*cells, strict=True))


def _collect_labels(export: ExportData) -> dict[int, list[str]]:
    labels: defaultdict[int, list[str]] = defaultdict(lambda: [""] * len(_LABEL_COLUMNS))

    def get_row(time_s: float) -> list[str]:
        return labels[min(round(time_s * export.rate_hz), export.sample_count - 1)]

    for time_s, kind in zip(export.beats.time_s.tolist(), export.beats.kind.tolist(), strict=True):
        get_row(time_s)[0] = Beat(kind).label
    for episode in export.episodes:
        get_row(episode.start_s)[1] = episode.rhythm.label
    for note in export.recording.notes:
        cells = get_row(note.time_s)
        cells[2] = " / ".join(filter(None, (cells[2], escape_cell(note.text))))
    return labels


def _quote_cell(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"' if "," in cell or '"' in cell else cell
