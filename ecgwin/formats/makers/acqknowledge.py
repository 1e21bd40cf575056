"""BIOPAC AcqKnowledge's text export.

Its header has the interval, the channel count, two lines (name and unit) for each channel, a row of column labels
and a row of sample counts. The time column is optional.
"""

import re
from dataclasses import replace

from ecgwin.core.errors import EcgError
from ecgwin.formats.tables.metadata import parse_metadata
from ecgwin.formats.tables.table import Column, Table
from ecgwin.formats.text.table import TextFile

_INTERVAL = re.compile(r'"?([\d.,]+(?:e-?\d+)?) ?([mµμu]?)sec/sample', re.IGNORECASE)
_CHANNEL_COUNT = re.compile(r"(\d{1,4}) channels?\b")
_LABEL = re.compile(r"\bCH\d+")
_MAX_TITLE_LINES = 10


def read_table(file: TextFile) -> Table | None:
    lines = file.lines
    index = next((index for index, line in enumerate(lines[:_MAX_TITLE_LINES]) if _INTERVAL.match(line)), None)
    if index is None or not (count_match := _CHANNEL_COUNT.match("".join(lines[index + 1 : index + 2]))):
        return None
    first_row = index + 2 + 2 * int(count_match[1])
    texts = [line.strip(' \t,;"') for line in lines[index + 2 : first_row]]
    channels = [Column(name, unit) for name, unit in zip(texts[::2], texts[1::2], strict=False)]
    time_unit = ""
    if _LABEL.search(labels := "".join(lines[first_row : first_row + 1])):
        time_unit = labels.partition("CH")[0].strip(' \t,;"')
        first_row += 1 + _is_count_row("".join(lines[first_row + 1 : first_row + 2]), bool(time_unit))
    interval = _INTERVAL.sub(r"Sample interval: \1 \2s", lines[index])
    recorded = [line for line in lines[:index] if line.startswith("Recording on")]
    layout = file.detect_layout(first_row)
    table = file.build_table(layout, parse_metadata([interval, *recorded]))
    has_time = bool(time_unit) or (not _LABEL.search(labels) and layout.columns[-1].index == len(channels))
    columns = [Column("time", time_unit.casefold(), is_signal=False)] * has_time + channels
    if layout.columns[-1].index >= len(columns):
        raise EcgError(f"its header lists {len(channels)} channels, but its rows have {len(layout.columns)} columns")
    return replace(table, columns=[columns[column.index] for column in layout.columns])


def _is_count_row(line: str, has_time: bool) -> bool:
    if "samples" in line or (has_time and line.startswith(("\t", ",", ";", " "))):
        return True
    return not has_time and bool(re.fullmatch(r"([1-9]\d*+[\t,; ]*)+", line))
