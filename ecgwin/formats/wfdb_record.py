"""PhysioNet's WFDB records."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from pathlib import Path

from ecgwin.core.recording import Subject
from ecgwin.formats.contents import FileContents
from ecgwin.formats.validation import check_size
from ecgwin.formats.wfdb_annotations import read_markers
from ecgwin.formats.wfdb_simple import read_simple_record


def read(path: Path) -> FileContents:
    check_size(path, limit_mb=5)
    record = read_simple_record(path)
    if record is None:
        from ecgwin.formats.wfdb_general import read_general_record

        record = read_general_record(path)
    markers = read_markers(path, record.frame_rate_hz)
    return FileContents(record.channels, record.started_at, _parse_subject(record.comments), markers, record.warnings)


def _parse_subject(comments: Sequence[str]) -> Subject:
    pairs = (comment.partition(":") for comment in comments)
    fields = {key.strip("# <>").casefold(): value.strip() for key, _, value in pairs}
    birth_date = None
    with suppress(ValueError):
        birth_date = date.fromisoformat(fields.get("birth date", ""))
    return Subject(fields.get("record number", ""), fields.get("name", ""), birth_date, fields.get("sex", ""))
