"""Use cases of the worklist: the next study, and the times of a hook-up and a diary."""

import re
from collections.abc import Collection
from contextlib import suppress
from datetime import datetime, time, timedelta

from ecgwin.core.errors import EcgError
from ecgwin.core.formatting import format_time_offset
from ecgwin.reporting.symptoms import AFTER_S
from ecgwin.storage.store import Store
from ecgwin.storage.worklist import WorklistQuery

_DAY_S = 86_400
_CLOCK_TIME = re.compile(r"(?:(\d{4})-(\d\d?)-(\d\d?)[ T]+)?(\d\d?)[:.](\d\d)(?:[:.](\d\d))?")
_ELAPSED_TIME = re.compile(r"\+(?:(\d{1,4}):)?(\d\d?):([0-5]\d)")


def find_next_study(store: Store, query: WorklistQuery, visited_ids: Collection[int]) -> int | None:
    """Return the most urgent study that has not been visited, including one that arrived meanwhile."""
    entries, _ = store.worklist.list_entries(query, len(visited_ids) + 1)
    return next((entry.info.id for entry in entries if entry.info.id not in visited_ids), None)


def parse_hook_up_time(text: str) -> datetime:
    if (match := _CLOCK_TIME.fullmatch(text.strip())) and match[1]:
        year, month, day, hour, minute, second = (int(part or 0) for part in match.groups())
        with suppress(ValueError):
            if year >= 1900 and (hooked_up_at := datetime(year, month, day, hour, minute, second)) <= datetime.now():
                return hooked_up_at
    raise EcgError(f"the hook-up time must be a past time such as 2026-03-05 09:30, got {text!r}")


def format_diary_time(time_s: float, started_at: datetime | None) -> str:
    """Return text that `parse_diary_time` reads back."""
    if started_at is None:
        return format_time_offset(time_s)
    return f"{started_at + timedelta(seconds=round(time_s)):%Y-%m-%d %H:%M:%S}".removesuffix(":00")


def parse_diary_time(text: str, started_at: datetime | None, duration_s: float) -> float:
    """Return the seconds from the start for `14:32`, `2026-03-05 14:32` or the elapsed time `+1:02:00`."""
    if match := _ELAPSED_TIME.fullmatch(text := text.strip()):
        hours, minutes, seconds = (int(part or 0) for part in match.groups())
        return 3600 * hours + 60 * minutes + seconds
    if started_at is None:
        raise EcgError(f"without a hook-up time, a diary time must be elapsed time such as +1:02:00, got {text!r}")
    start = started_at.replace(tzinfo=None, microsecond=0)
    if match := _CLOCK_TIME.fullmatch(text):
        year, month, day, hour, minute, second = (int(part or 0) for part in match.groups())
        with suppress(ValueError):
            if year:
                return (datetime(year, month, day, hour, minute, second) - start).total_seconds()
            same_day_s = (datetime.combine(start, time(hour, minute, second)) - start).total_seconds()
            first_s = (same_day_s + AFTER_S - 1) % _DAY_S - (AFTER_S - 1)
            if first_s + _DAY_S <= duration_s:
                raise EcgError(
                    f"{text} occurs more than once in this recording; add its date, as {start:%Y-%m-%d} {text}"
                )
            return first_s if first_s <= duration_s else same_day_s
    raise EcgError(f"a diary time must be like 14:32, {start:%Y-%m-%d} 14:32 or +1:02:00, got {text!r}")
