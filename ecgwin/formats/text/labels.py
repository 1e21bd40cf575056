"""A table of beats that a clinician has labeled."""

import math
import re
from pathlib import Path

import numpy as np

from ecgwin.core.array_types import FloatArray, IntArray
from ecgwin.core.errors import EcgError
from ecgwin.core.labels import Beat
from ecgwin.formats.channel_names import split_words
from ecgwin.formats.text.cells import detect_separator, is_comment, open_text, parse_number, split_cells
from ecgwin.formats.validation import check_size

_TIME_HEADINGS = {"times", "time", "timesec", "timeseconds", "seconds"}
_BEAT_HEADINGS = ("beat", "beattype", "label", "type")
_MAX_MB = 200


def read(path: Path) -> tuple[FloatArray, IntArray]:
    check_size(path, _MAX_MB)
    with open_text(path) as file:
        lines = [(index, line) for index, line in enumerate(file, 1) if not is_comment(line)]
    lines = [(index, line) for index, line in lines if re.search(r"\w", line)]
    if not lines:
        raise EcgError("it is empty")
    start, separator, width, time_column, beat_column = _parse_header([line for _, line in lines[:100]])
    labels: dict[float, Beat] = {}
    for line_number, line in lines[start:]:
        cells = split_cells(line, separator)
        if separator == "," and len(cells) == width + 1 and cells[time_column + 1].isdigit():
            cells[time_column : time_column + 2] = [".".join(cells[time_column : time_column + 2])]
        cells += [""] * (width - len(cells))
        if line_number == lines[start][0] and cells[time_column].strip("()[]") in ("s", "sec", "seconds"):
            continue
        try:
            time_s, beat = _parse_time_s(cells[time_column]), Beat.from_label(cells[beat_column])
            if labels.setdefault(time_s, beat) != beat:
                raise EcgError(f"the beat at {time_s} s is both {labels[time_s].label} and {beat.label}")
        except EcgError as error:
            raise EcgError(f"line {line_number}: {error}") from None
    times_s = sorted(labels)
    return np.array(times_s, np.float64), np.array([labels[time_s] for time_s in times_s], np.uint8)


def _parse_header(lines: list[str]) -> tuple[int, str | None, int, int, int]:
    """Return the first line of data, the separator, the number of columns, and those of time and beat."""
    for index, line in enumerate(lines):
        separator = detect_separator([line])
        cells = split_cells(line, separator)
        names = ["".join(split_words(cell)) for cell in cells]
        times = [column for column, name in enumerate(names) if name in _TIME_HEADINGS]
        beats = [names.index(name) for name in _BEAT_HEADINGS if name in names]
        if times and beats:
            if re.search(r"[(\[]\s*(?!s\b|sec)", cells[times[0]], re.IGNORECASE):
                raise EcgError(f"its times are in {cells[times[0]]!r}; they must be in seconds")
            return index + 1, separator, len(cells), times[0], beats[0]
        if len(cells) == 2 and parse_number(cells[0]) is not None and cells[1].upper() in Beat.__members__:
            if index == 0:
                return 0, separator, 2, 0, 1
            break
    raise EcgError("it has no header that names the columns time_s and beat")


def _parse_time_s(cell: str) -> float:
    time_s = parse_number(cell)
    if time_s is None or not 0 <= time_s < math.inf:
        raise EcgError(f"{cell[:40]!r} is not a time in seconds")
    return time_s
