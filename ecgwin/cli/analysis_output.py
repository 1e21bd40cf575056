"""Recognize the files that `ecgwin analyze` wrote earlier, which are the only ones that it may replace."""

import json
from pathlib import Path

from ecgwin.core.errors import EcgError
from ecgwin.formats.writing.csv_table import BEAT_COLUMNS, P_WAVE_COLUMNS

_SUMMARY_PREFIX = '{"duration_s": '
_REQUIRED_SUMMARY_KEYS = frozenset(
    {"sampling_rate_hz", "lead", "model", "beat_count", "findings", "intervals_ms", "episodes", "alarms"}
)
"""Keys that every release writes."""


def check_replaceable(table_path: Path, p_wave_path: Path, summary_path: Path) -> None:
    """Raise `EcgError` if any path exists and is not output of `analyze`."""

    def is_p_wave_table(path: Path) -> bool:
        # A user's own P-wave labels could have the same two columns. Ours come with a summary that has `leads`.
        return _has_columns(path, P_WAVE_COLUMNS) and summary_path.exists() and _is_summary(summary_path, "leads")

    for path, is_output in ((table_path, _is_beat_table), (summary_path, _is_summary), (p_wave_path, is_p_wave_table)):
        if path.exists() and not (path.is_file() and is_output(path)):
            raise EcgError(f"{path} exists and is not output of `analyze`; move it, or choose another --out")


def _is_beat_table(path: Path) -> bool:
    return _has_columns(path, BEAT_COLUMNS)


def _has_columns(path: Path, columns: tuple[str, ...]) -> bool:
    return _has_prefix(path, ",".join(columns) + "\n")


def _is_summary(path: Path, *extra_keys: str) -> bool:
    try:
        return _has_prefix(path, _SUMMARY_PREFIX) and set(json.loads(path.read_bytes())) >= {
            *_REQUIRED_SUMMARY_KEYS,
            *extra_keys,
        }
    except ValueError, RecursionError:
        return False


def _has_prefix(path: Path, prefix: str) -> bool:
    with path.open("rb") as file:
        return file.read(len(prefix)) == prefix.encode()
