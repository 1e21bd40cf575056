"""Decoder for Arduino-style text: one sample per line, with optional labels or a clock column."""

import re
from typing import NamedTuple

from ecgwin.devices.protocols.clock_column import ClockColumn, is_clock_column
from ecgwin.devices.protocols.decoder import LEAD_OFF, LOST_SAMPLE, Decoder

MAX_LINE_BYTES = 512
_LINES_TO_DETECT = 12
_LINES_TO_DETECT_COLUMNS = 50
"""Enough lines to distinguish a clock from the slope of a T wave."""
_LINES_TO_REDETECT = 100
_FULL_SCALES = (1023, 4095)

_SEPARATORS = re.compile(r"[ \t,;]+")
_FIELD = re.compile(r"(?:([A-Za-z_>][\w()\[\]]*)[:=])?(!|[-+]?(?:\d{1,15}(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d)?)")
_SPACE_AFTER_LABEL = re.compile(r" ?([:=]) +(?=[-+.\d!]+(?:$|[ \t,;eE]))")
_UNIT = re.compile(r"(?<=\d) ?(?:m?V|ms|us)\b")
_ECG_NAME = re.compile("ecg|ekg", re.IGNORECASE)
_CLOCK_NAME = re.compile(r"(?:t|n|ms|us)(?:$|[_(\[])|time|milli|micro(?!v)|count|index|seq|frame", re.IGNORECASE)


class _Line(NamedTuple):
    labels: tuple[str, ...]
    values: tuple[float, ...]
    length: int


_LEAD_OFF_LINE = _Line((), (), 1)


class TextLineDecoder(Decoder):
    """Detects the columns from the first consistent lines, and skips lines in any other format."""

    is_clocked = False
    rates_hz = (100.0, 125.0, 128.0, 192.0, 200.0, 250.0, 256.0, 360.0, 400.0, 500.0, 512.0, 1000.0)

    def __init__(self) -> None:
        self._buffer = b""
        self._column_names: list[str] = []
        self._pending_lines: list[_Line] = []
        self._labels: tuple[str, ...] | None = None
        self._ecg_column = 0
        self._clock: ClockColumn | None = None
        self._sample_count = 0
        self._max_value = 0.0
        self._is_adc_counts = True
        self._after_outlier = False

    def _decode_samples(self, data: bytes) -> list[float]:
        *lines, remainder = (self._buffer + data).replace(b"\r", b"\n").split(b"\n")
        self._buffer = remainder[: MAX_LINE_BYTES + 1]
        samples = []
        for line in lines:
            if 0 < len(line) <= MAX_LINE_BYTES:
                samples += self._decode_line(line.decode("ascii", "replace").strip())
        if self._is_adc_counts and self._max_value > 100:
            self.rails = (0, *(full_scale for full_scale in _FULL_SCALES if full_scale == self._max_value))
        else:
            self.rails = ()
        return samples

    def _decode_line(self, text: str) -> list[float]:
        line = _parse_line(text)
        if line is None:
            names = _SEPARATORS.split(text)
            if self._labels is None and (len(names) > 1 and any(map(_ECG_NAME.search, names))):
                self._column_names = names
            return []
        if line.labels == self._labels or (line is _LEAD_OFF_LINE and (self._labels or not self._pending_lines)):
            self._pending_lines = []
            return self._extract_samples(line)
        return self._detect_format(line)

    def _detect_format(self, line: _Line) -> list[float]:
        self._pending_lines.append(line)
        required_count = _LINES_TO_DETECT if len(line.labels) <= 1 else _LINES_TO_DETECT_COLUMNS
        matching_lines = [candidate for candidate in self._pending_lines if candidate.labels == line.labels]
        # A status line may resemble data, so changing the format takes more lines than detecting it.
        if len(matching_lines) < (_LINES_TO_REDETECT if self._labels else required_count):
            del self._pending_lines[: -2 * _LINES_TO_REDETECT]
            return []
        lines, self._pending_lines = self._pending_lines, []
        if line is _LEAD_OFF_LINE:
            return [LEAD_OFF] * len(lines)
        if _is_first_line_truncated(matching_lines):
            lines.remove(matching_lines.pop(0))
        self._select_columns(matching_lines)
        data_lines = (candidate for candidate in lines if candidate.labels in (line.labels, ()))
        return [sample for candidate in data_lines for sample in self._extract_samples(candidate)]

    def _select_columns(self, lines: list[_Line]) -> None:
        self._labels = labels = lines[0].labels
        names = self._column_names if len(self._column_names) == len(labels) and not any(labels) else labels
        columns = list(zip(*(line.values for line in lines), strict=True))
        ecg_columns = [index for index, name in enumerate(names) if _ECG_NAME.search(name)]
        clock_columns = [
            index
            for index, column in enumerate(columns)
            if len(columns) > 1 and index not in ecg_columns and (index == 0 or _CLOCK_NAME.match(names[index]))
            if is_clock_column(column)
        ]
        other_columns = [index for index in range(len(columns)) if index not in clock_columns[:1]]
        self._ecg_column = (
            ecg_columns or [index for index in other_columns if not _CLOCK_NAME.match(names[index])] or other_columns
        )[0]
        self._clock = (
            ClockColumn(clock_columns[0], names[clock_columns[0]], columns[clock_columns[0]]) if clock_columns else None
        )
        self.is_clocked = bool(clock_columns)

    def _extract_samples(self, line: _Line) -> list[float]:
        if line is _LEAD_OFF_LINE:
            if self._clock:
                self._clock.reset_tick()
            return [LEAD_OFF]
        lost_count = self._clock.count_lost_lines(line.values) if self._clock else 0
        return [LOST_SAMPLE] * lost_count + [self._reject_outlier(line.values[self._ecg_column])]

    def _reject_outlier(self, value: float) -> float:
        """Reject two lines concatenated by lost bytes, such as 51498 from 51? and 498."""
        if value == LEAD_OFF:
            return value
        known_range = self._is_adc_counts and self._sample_count > 200 and not self._after_outlier
        self._after_outlier = known_range and value > max(10 * self._max_value, _FULL_SCALES[-1])
        if self._after_outlier:
            return LOST_SAMPLE
        self._sample_count += 1
        self._max_value = max(self._max_value, value)
        self._is_adc_counts = self._is_adc_counts and value >= 0 and value.is_integer()
        return value


def _is_first_line_truncated(lines: list[_Line]) -> bool:
    """Return whether the port was opened in mid-line: the first line is short, and its value an outlier."""
    first, second, third = (line.values[0] for line in lines[:3])
    is_short = lines[0].length < min(line.length for line in lines[1:])
    return is_short and not abs(second - first) <= 2 * abs(third - second)


def _parse_line(text: str) -> _Line | None:
    if text == "!":
        return _LEAD_OFF_LINE
    if text.isdigit() and len(text) < 16:
        return _Line(("",), (float(text),), len(text))
    words = _SEPARATORS.split(_UNIT.sub("", _SPACE_AFTER_LABEL.sub(r"\1", text)).strip(" \t,;"))
    fields = [_FIELD.fullmatch(word) for word in words if not word.endswith(":")]
    matches = [field for field in fields if field]
    if not matches or len(matches) < len(fields):
        return None
    values = tuple(LEAD_OFF if field[2] == "!" else float(field[2]) for field in matches)
    return _Line(tuple(field[1] or "" for field in matches), values, len(text))
