"""JSON and JSON Lines: arrays of samples, one object for each sample, or packets of samples."""

import json
import re
from contextlib import suppress
from typing import Any, TextIO

import numpy as np

from ecgwin.core.errors import EcgError
from ecgwin.formats.channel_names import is_ecg_name, is_other_signal_name
from ecgwin.formats.contents import Parts
from ecgwin.formats.tables.assembly import assemble_contents
from ecgwin.formats.tables.records import assemble_records, build_maker_table
from ecgwin.formats.tables.variables import MIN_SAMPLES, Variables, parse_clock_array
from ecgwin.formats.text.cells import parse_number
from ecgwin.formats.validation import MAX_CHANNELS, check_count, read_limited_text

MAX_JSON_MB = 100
MAX_DEPTH = 32
MAX_CONTAINERS = 1_500_000
MAX_VALUES = 12_000_000

_DOCUMENT_SEPARATOR = re.compile(r"[\s,]*")
_MAX_NAME_LENGTH = 200


class _Records(list[Variables]):
    """Objects that each hold an array."""


def read_stream(stream: TextIO) -> Parts:
    text = remove_comments(read_limited_text(stream, MAX_JSON_MB))
    check_count(text.count("{") + text.count("["), MAX_CONTAINERS, "JSON objects and arrays")
    check_count(text.count(","), MAX_VALUES, "JSON values")
    documents, warnings = _parse_documents(text)
    del text
    variables = _flatten_node(documents[0] if len(documents) == 1 else documents, "", 0)
    groups = {name: value for name, value in variables.items() if isinstance(value, _Records)}
    name = max(groups, key=lambda name: (is_ecg_name(name), not is_other_signal_name(name)), default=None)
    has_ecg_array = any(
        isinstance(value, np.ndarray) and value.size >= MIN_SAMPLES and is_ecg_name(key)
        for key, value in variables.items()
    )
    if name is None or has_ecg_array:
        parts: Parts = [("", assemble_contents(build_maker_table(variables)))]
    else:
        shared = {key: value for key, value in variables.items() if isinstance(value, str | int | float)}
        parts = assemble_records(groups[name], shared)
    return [(name, part if isinstance(part, EcgError) else part.add_warnings(warnings)) for name, part in parts]


def remove_comments(text: str) -> str:
    """Blank the comment lines and Markdown fences that people leave in JSON. No JSON string spans lines."""
    return re.sub(r"(?m)^[ \t]*+(//|#|```).*", "", text)


def _parse_documents(text: str) -> tuple[list[Any], list[str]]:
    """Return the documents that follow each other in `text`, and a warning if the last is cut short."""
    documents: list[Any] = []
    decoder, position = json.JSONDecoder(), 0
    while (match := _DOCUMENT_SEPARATOR.match(text, position)) and match.end() < len(text):
        try:
            document, position = decoder.raw_decode(text, match.end())
        except RecursionError:
            raise EcgError(f"its JSON is nested over {MAX_DEPTH} deep, which is the limit") from None
        except json.JSONDecodeError as error:
            if len(documents) > 1 and "\n" not in text[match.end() :].strip():
                return documents, ["its last line is cut short, and is left out"]
            if error.pos >= len(text.rstrip()) or error.msg.startswith("Unterminated"):
                raise EcgError("its JSON is cut short") from None
            excerpt = text[error.pos : error.pos + 20]
            raise EcgError(f"its JSON is invalid at line {error.lineno}, column {error.colno}: {excerpt!r}") from None
        documents.append(document)
    return documents, []


def _flatten_node(node: Any, name: str, depth: int) -> Variables:
    if depth > MAX_DEPTH:
        raise EcgError(f"its JSON is nested over {MAX_DEPTH} deep, which is the limit")
    if isinstance(node, dict):
        variables: Variables = {}
        for key, value in node.items():
            path = (f"{name}.{key}" if name else key)[-_MAX_NAME_LENGTH:]
            variables |= _flatten_node(value, path, depth + 1) if isinstance(value, dict | list) else {path: value}
        return variables
    if not isinstance(node, list) or not node:
        return {name: node}
    if not any(isinstance(item, dict) for item in node[:2]):
        if isinstance(node[0], list):
            _flatten_node(node[0], name, depth + 1)
        return {name: _convert_list(node)}
    rows = [_flatten_node(item, name, depth + 1) for item in node if isinstance(item, dict)]
    if nested := [record for row in rows for value in row.values() if isinstance(value, _Records) for record in value]:
        rows = nested
    if any(isinstance(value, np.ndarray) for row in rows for value in row.values()):
        return {name: _Records(rows)}
    keys = dict.fromkeys(key for row in rows for key in row)
    check_count(len(keys), MAX_CHANNELS, "different keys in one array of objects")
    check_count(len(keys) * len(rows), MAX_VALUES, "JSON values, absent ones included")
    return {key: _convert_list([row.get(key) for row in rows]) for key in keys}


def _convert_list(items: list[Any]) -> Any:
    """Return a numeric array or a `ClockArray` if the items allow it, and else the items as strings."""
    if isinstance(items[0], list) and not all(isinstance(item, list) for item in items):
        return None
    with suppress(ValueError, TypeError, OverflowError):
        return np.array(items, np.float64)
    if clock := parse_clock_array(items):
        return clock
    numbers = [parse_number(item) if isinstance(item, str) else item for item in items]
    numbers = [number if isinstance(number, float | int) and abs(number) < 1e300 else None for number in numbers]
    if numbers.count(None) < len(numbers) / 2:
        return np.array(numbers, np.float64)
    return [item if isinstance(item, str) else "" for item in items]
