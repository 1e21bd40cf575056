"""Dates and times of day in text."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime

_DAY_S = 86_400
_TIME_OF_DAY = re.compile(
    r"(?<![\d:])(?:(\d{1,4}):)?(\d{1,4}):(\d\d?(?:[.,]\d+)?)(?::(\d{3}))?(?![\d:])"
    r"(?:\s?([AaPp])\.?[Mm]\b\.?)?(?:\s?(?:Z|(?:UTC|GMT)?([-+])(\d\d):?(\d\d)?(?![\d.])|UTC|GMT))?"
)
_ISO_DATETIME = re.compile(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(\.\d+)?")
_SLASHED_DATE = re.compile(r"(\d\d?)[-/](\d\d?)[-/](\d{4}|\d\d)")
_DATE_FORMATS = (
    "%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d", "%d.%m.%Y", "%d.%m.%y", "%d %b %Y", "%d %B %Y", "%b %d, %Y",
    "%B %d, %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d %Y", "%a %b %d %Y", "%Y年%m月%d日",
)  # fmt: skip
_MAX_CACHED_DATES = 1000


class ClockParser:
    """Converts the cells of one column to seconds, counting their dates and UTC offsets where they have them."""

    def __init__(self) -> None:
        self._days: dict[str, int | None] = {"": None}
        self._previous_dates: list[date] = []
        self._previous_day = 0

    def parse_time_s(self, cell: str) -> float | None:
        if len(cell) >= 19 and cell[4] == "-" and cell[13] == ":":
            try:
                moment = datetime.fromisoformat(cell)
                return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
            except ValueError:
                pass
        if not (match := _TIME_OF_DAY.search(cell)):
            return None
        time_s = _get_time_of_day_s(match) + _DAY_S * (self._get_day(_get_date_text(match)) or 0)
        offset_s = 3600 * int(match[7] or 0) + 60 * int(match[8] or 0)
        return time_s + offset_s if match[6] == "-" else time_s - offset_s

    def get_period_s(self, cell: str) -> float | None:
        """Return where a clock that is written like `cell` wraps, or None if it has a date."""
        match = _TIME_OF_DAY.search(cell)
        if not match or self._get_day(_get_date_text(match)) is not None:
            return None
        return _DAY_S if match[1] else 3600

    def _get_day(self, text: str) -> int | None:
        """Return a date's days since 1970. Of day-first and month-first, the nearer to the previous date counts."""
        if text not in self._days:
            if len(self._days) > _MAX_CACHED_DATES:
                return None
            dates = _parse_possible_dates(text)
            pairs = zip(dates, self._previous_dates, strict=False)
            steps = [(new - old).days for new, old in pairs if new != date.min != old]
            day = next(((item - date(1970, 1, 1)).days for item in dates if item != date.min), None)
            if day is not None:
                day = self._previous_day + min(steps, key=abs) if steps else day
                self._previous_dates, self._previous_day = dates, day
            self._days[text] = day
        return self._days[text]


def is_clock_text(cell: str) -> bool:
    return ":" in cell and bool(_TIME_OF_DAY.search(cell))


def is_date_text(cell: str) -> bool:
    return not cell.isdigit() and _parse_possible_dates(cell) != [date.min] * 2


def parse_datetime(text: str) -> datetime | None:
    """Return the local date and time in `text`, or None if it has none or its day and month could be swapped."""
    with suppress(ValueError, OverflowError):
        if match := _ISO_DATETIME.search(text):
            return datetime.fromisoformat(match[0])
        if (match := _TIME_OF_DAY.search(text)) and match[1] and (day := parse_date(_get_date_text(match))):
            seconds = (day - date(1970, 1, 1)).days * _DAY_S + _get_time_of_day_s(match)
            return datetime.fromtimestamp(seconds, UTC).replace(tzinfo=None)
    return None


def parse_date(text: str) -> date | None:
    """Return the date, or None if its day and month could be swapped or its century is missing."""
    dates = set(_parse_possible_dates(text)) - {date.min}
    return dates.pop() if len(dates) == 1 and re.search(r"\d{4}", text) else None


def _parse_possible_dates(text: str) -> list[date]:
    """Return the date read day first and month first, with `date.min` for an invalid order."""
    if match := _SLASHED_DATE.fullmatch(text):
        year = "%Y" if len(match[3]) == 4 else "%y"
        return [_parse_first(text.replace("-", "/"), (f"{order}/{year}",)) for order in ("%d/%m", "%m/%d")]
    return [_parse_first(text, _DATE_FORMATS)] * 2


def _parse_first(text: str, formats: tuple[str, ...]) -> date:
    for date_format in formats if 6 <= len(text) <= 30 else ():
        with suppress(ValueError):
            return date.strptime(text, date_format)
    return date.min


def _get_date_text(match: re.Match[str]) -> str:
    return (
        " ".join(f"{match.string[: match.start()]} {match.string[match.end() :]}".split())
        .strip("[],_ '\"")
        .removesuffix("T")
    )


def _get_time_of_day_s(match: re.Match[str]) -> float:
    hours = int(match[1] or 0)
    if match[5]:
        hours = hours % 12 + 12 * (match[5] in "pP")
    return 3600 * hours + 60 * int(match[2]) + float(match[3].replace(",", ".")) + int(match[4] or 0) / 1000
