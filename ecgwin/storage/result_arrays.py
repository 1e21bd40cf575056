"""Reads and writes an analysis result's description and arrays in a signal file."""

import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ecgwin.storage.database import CorruptDataError
from ecgwin.storage.signal_file import SignalFile, compute_checksum

ARRAY_CHUNK_BYTES = 1 << 18


def write_result(file: SignalFile, role: str, lead: str, description: str, arrays: Mapping[str, NDArray[Any]]) -> None:
    with file.begin_transaction() as connection:
        connection.execute("DELETE FROM readings WHERE role = ? AND lead = ?", (role, lead))
        cursor = connection.execute(
            "INSERT INTO readings (role, lead, description) VALUES (?, ?, ?)", (role, lead, description)
        )
        if file.has_checksums:
            connection.execute(
                "UPDATE readings SET checksum = ? WHERE id = ?",
                (_compute_result_checksum(description, arrays), cursor.lastrowid),
            )
        for array_name, array in arrays.items():
            width = array.shape[1] if array.ndim == 2 else None
            array_id = connection.execute(
                "INSERT INTO arrays VALUES (NULL, ?, ?, ?, ?, ?)",
                (cursor.lastrowid, array_name, array.dtype.str, len(array), width),
            ).lastrowid
            raw = np.ascontiguousarray(array).ravel().view(np.uint8)
            connection.executemany(
                "INSERT INTO pieces VALUES (?, ?, ?)",
                (
                    (array_id, offset, raw[offset : offset + ARRAY_CHUNK_BYTES].data)
                    for offset in range(0, len(raw), ARRAY_CHUNK_BYTES)
                ),
            )


def read_result(file: SignalFile, role: str, lead: str | None = None) -> tuple[str, dict[str, NDArray[Any]]] | None:
    """Return the description and arrays of the result for `lead`, or by default of the last one saved."""
    with file.begin_transaction(writable=False):
        stored_rows = file.execute_sql(
            """SELECT id, description FROM readings WHERE role = ?1 AND lead = coalesce(?2, lead)
               ORDER BY id DESC LIMIT 1""",
            (role, lead),
        )
        if not stored_rows:
            return None
        result_id, description = stored_rows[0]
        rows = file.execute_sql("SELECT name, id, type, height, width FROM arrays WHERE reading = ?", (result_id,))
        try:
            arrays = {name: _read_array(file, *rest) for name, *rest in rows}
            checksum = _compute_result_checksum(description, arrays)
        except (TypeError, ValueError) as error:
            raise CorruptDataError(file.path) from error
        if file.has_checksums and checksum != file.query_value(
            "SELECT checksum FROM readings WHERE id = ?", (result_id,)
        ):
            raise CorruptDataError(file.path)
        return description, arrays


def _read_array(file: SignalFile, array_id: int, type_name: str, height: int, width: int | None) -> NDArray[Any]:
    array = np.empty(height if width is None else (height, width), type_name)
    raw, filled = array.ravel().view(np.uint8), 0
    with file.begin_transaction(writable=False) as connection:
        chunks_sql = "SELECT bytes FROM pieces WHERE array = ? ORDER BY first_byte"
        for (chunk,) in connection.execute(chunks_sql, (array_id,)):
            raw[filled : filled + len(chunk)] = np.frombuffer(chunk, np.uint8)
            filled += len(chunk)
    if filled != len(raw):
        raise CorruptDataError(file.path)
    return array


def _compute_result_checksum(description: str, arrays: Mapping[str, NDArray[Any]]) -> int:
    checksum = compute_checksum([description])
    for name, array in sorted(arrays.items()):
        checksum = compute_checksum([checksum, name, array.dtype.str, *array.shape])
        checksum = zlib.crc32(np.ascontiguousarray(array).ravel().view(np.uint8).data, checksum)
    return checksum
