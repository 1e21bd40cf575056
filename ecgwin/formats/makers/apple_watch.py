"""Apple Watch exports. Their keys come in the watch's language, but always in the same order."""

import re
from dataclasses import replace

from ecgwin.core.recording import Subject
from ecgwin.formats.tables.metadata import parse_key_value, parse_metadata
from ecgwin.formats.tables.table import Table
from ecgwin.formats.text.clocks import parse_date
from ecgwin.formats.text.table import TextFile

_DEVICE = re.compile(r"Watch\d")
_MAX_HEADER_LINES = 20
_LINES_FROM_NAME_TO_DEVICE = 6


def read_table(file: TextFile) -> Table | None:
    lines = [line for line in file.lines[:_MAX_HEADER_LINES] if line.strip(" ,;\t")]
    values = [parse_key_value(line)[1] for line in lines]
    device_index = next((index for index, value in enumerate(values) if _DEVICE.match(value)), None)
    if device_index is None:
        return None
    layout = file.detect_layout()
    metadata = parse_metadata(layout.preamble)
    subject = metadata.subject or Subject()
    if (name_index := device_index - _LINES_FROM_NAME_TO_DEVICE) >= 0:
        subject = Subject(name=values[name_index], birth_date=parse_date(values[name_index + 1]))
    rate = re.search(r"\d+(?:[.,]\d+)?", " ".join(lines[device_index + 1 : device_index + 2]))
    rates_hz = metadata.rates_hz or ((float(rate[0].replace(",", ".")),) if rate else ())
    return file.build_table(layout, replace(metadata, rates_hz=rates_hz, lead="I", subject=subject))
