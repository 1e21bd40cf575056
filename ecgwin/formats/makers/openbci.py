"""OpenBCI's GUI: a sample index, the channels in µV, and then auxiliary inputs and arrival times."""

import re
from dataclasses import replace

from ecgwin.formats.tables.table import Table
from ecgwin.formats.text.table import TextFile

_AUXILIARY_COUNT = 3
"""Without a header row, the accelerometer's columns stand between the channels and the times."""


def read_table(file: TextFile) -> Table | None:
    if not re.match(r"% ?OpenBCI Raw", file.lines[0]):
        return None
    header_line_count = next((index for index, line in enumerate(file.lines) if not line.startswith("%")), 0)
    table = file.build_table(file.detect_layout())
    has_names = "EXG" in file.lines[header_line_count]
    first_clock = next((index for index, column in enumerate(table.columns) if column.is_clock), len(table.columns))
    columns = []
    for index, column in enumerate(table.columns):
        if column.name.startswith("EXG") if has_names else 0 < index < max(first_clock - _AUXILIARY_COUNT, 2):
            columns.append(replace(column, name=column.name if has_names else f"channel {index}", unit="uV"))
        else:
            columns.append(replace(column, name=column.name * has_names, is_signal=False))
    return replace(table, columns=columns)
