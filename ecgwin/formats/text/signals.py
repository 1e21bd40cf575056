"""The ECGs in a text file: routes it to JSON, a maker's layout or the general table."""

import re
from typing import TextIO

from ecgwin.formats import json_document
from ecgwin.formats.contents import Parts
from ecgwin.formats.makers import acqknowledge, apple_watch, labchart, openbci, opensignals
from ecgwin.formats.tables.assembly import assemble_contents
from ecgwin.formats.tables.records import assemble_records
from ecgwin.formats.text import sample_lists
from ecgwin.formats.text.table import TextFile

_JSON_START = re.compile(r'\s*(\[\s*)*\{\s*["}]|\s*\[\s*\[\s*(\[|[-\d.eE+]+\s*,)')
_MAKER_READERS = (
    labchart.read_table,
    acqknowledge.read_table,
    opensignals.read_table,
    openbci.read_table,
    apple_watch.read_table,
)


def read_stream(stream: TextIO) -> Parts:
    file = TextFile.from_stream(stream)
    start = json_document.remove_comments("\n".join(line[:200] for line in file.lines[:20]))
    if _JSON_START.match(start) and not opensignals.find_header(file):
        return json_document.read_stream(stream)
    table = next(filter(None, (read_table(file) for read_table in _MAKER_READERS)), None)
    if table is None:
        if records := sample_lists.read_records(file):
            return assemble_records(*records)
        file = sample_lists.transpose_long_rows(file)
        table = file.build_table(file.detect_layout())
    return [("", assemble_contents(table))]
