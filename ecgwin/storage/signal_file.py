"""A recording's SQLite file, and its samples. `result_arrays` accesses the analysis results in it.

One file per recording keeps the catalog small, lets an import run at disk speed without blocking a live
recording, and isolates corruption. These files are never migrated: every released format stays readable.
Format 1 holds raw float32 blocks and omits those that are all NaN. Format 2 compresses its blocks, stores one
for every sample, and has a CRC-32 on each lead, block and result.
"""

import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from ecgwin.core.array_types import FloatArray
from ecgwin.core.progress import Progress, ignore_progress, make_partial_progress
from ecgwin.core.recording import Lead
from ecgwin.storage.block_codec import SAMPLE_DTYPE, decode_block, encode_block
from ecgwin.storage.database import CorruptDataError, Database
from ecgwin.storage.paths import ensure_private_file
from ecgwin.storage.schema import APPLICATION_ID, run_script

FORMAT_VERSION = 2
BLOCK_SAMPLES = 1 << 14
PAGE_BYTES = 1 << 14

_SCHEMA = """
CREATE TABLE leads (
    id INTEGER PRIMARY KEY,  -- its position, from 0
    name TEXT NOT NULL,
    rate_hz REAL NOT NULL,
    calibrated INTEGER NOT NULL,
    length INTEGER NOT NULL,
    checksum INTEGER NOT NULL
);
-- Blocks never overlap, and a sample that is in none was lost to damage.
CREATE TABLE blocks (
    lead INTEGER NOT NULL,
    first INTEGER NOT NULL,
    sample_count INTEGER NOT NULL,
    checksum INTEGER NOT NULL,
    samples BLOB NOT NULL,  -- see block_codec
    UNIQUE (lead, first)
);
CREATE TABLE readings (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    role TEXT NOT NULL,
    lead TEXT NOT NULL COLLATE NOCASE,
    description TEXT NOT NULL,  -- JSON
    checksum INTEGER,  -- of the description and the arrays
    UNIQUE (role, lead)
);
CREATE TABLE arrays (
    id INTEGER PRIMARY KEY,
    reading INTEGER NOT NULL REFERENCES readings ON DELETE CASCADE,
    name TEXT NOT NULL,
    type TEXT NOT NULL,  -- as numpy writes it, such as <f8
    height INTEGER NOT NULL,
    width INTEGER  -- NULL for one value a row
);
CREATE TABLE pieces (
    array INTEGER NOT NULL REFERENCES arrays ON DELETE CASCADE,
    first_byte INTEGER NOT NULL,
    bytes BLOB NOT NULL,
    UNIQUE (array, first_byte)
);
"""


class _Block(NamedTuple):
    start: int
    stop: int
    payload: bytes | None
    """None if the samples from `start` to `stop` are damaged."""


class SignalFile(Database):
    # Long signals are read twice as fast as under SQLCipher's small pages and SHA-512.
    CIPHER_SETTINGS = (f"cipher_page_size = {PAGE_BYTES}", "cipher_hmac_algorithm = HMAC_SHA256")
    on_damage: Callable[[], object] | None = None
    """Called when `read_samples` returns NaN for a damaged block."""

    @classmethod
    def create_file(cls, path: Path, key: str | None, leads: Sequence[Lead]) -> Self:
        """Create a file with the metadata of `leads` and no samples."""
        with ExitStack() as on_failure:
            file = on_failure.enter_context(closing(cls(ensure_private_file(path), key)))
            if key is None:
                file.execute_sql(f"PRAGMA page_size = {PAGE_BYTES}")
            with file.begin_transaction() as connection:
                run_script(file, _SCHEMA)
                connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
                connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
                for index, lead in enumerate(leads):
                    file._write_lead(index, str(lead.name), float(lead.rate_hz), int(lead.calibrated), 0)
            on_failure.pop_all()
        return file

    @cached_property
    def has_checksums(self) -> bool:
        version: int = self.query_value("PRAGMA user_version")
        if not 1 <= version <= FORMAT_VERSION:
            raise CorruptDataError(self.path, f"has signal format {version}, expected 1 to {FORMAT_VERSION}")
        return version > 1

    def load_leads(self) -> tuple[Lead, ...]:
        """Return the leads at their current length. Samples are loaded lazily."""
        rows = self.execute_sql("SELECT * FROM leads ORDER BY id")
        if not rows or (self.has_checksums and any(row[-1] != compute_checksum(row[:-1]) for row in rows)):
            raise CorruptDataError(self.path)
        return tuple(
            Lead(name, rate_hz, _StoredSamples(self, lead_index, length), bool(calibrated))
            for lead_index, name, rate_hz, calibrated, length, *_ in rows
        )

    def write_samples(self, lead_index: int, start_index: int, samples: FloatArray) -> None:
        """Write the lead's final samples, replacing any blocks that start at `start_index` or later."""
        with self.begin_transaction() as connection:
            name, rate_hz, calibrated, length = connection.execute(
                "SELECT name, rate_hz, calibrated, length FROM leads WHERE id = ?", (lead_index,)
            ).fetchone()
            connection.execute("DELETE FROM blocks WHERE lead = ? AND first >= ?", (lead_index, start_index))
            # Skipped samples are stored as NaN, so that an absent block always means damage.
            self._insert_blocks(lead_index, length, np.broadcast_to(np.float32("nan"), max(start_index - length, 0)))
            self._insert_blocks(lead_index, start_index, samples)
            self._write_lead(lead_index, name, rate_hz, calibrated, start_index + len(samples))

    def read_samples(self, lead_index: int, start: int, stop: int) -> FloatArray:
        """Return the samples from `start` to `stop`, with NaN where they are missing or damaged."""
        samples = np.full(max(stop - start, 0), np.nan, np.float32)
        for block in self._iter_blocks(lead_index, start, stop):
            if block.payload is None:
                if self.on_damage:
                    self.on_damage()
                continue
            decoded = (
                decode_block(block.payload, block.stop - block.start)
                if self.has_checksums
                else np.frombuffer(block.payload, SAMPLE_DTYPE)
            )[max(start - block.start, 0) : stop - block.start]
            offset = max(block.start - start, 0)
            samples[offset : offset + len(decoded)] = decoded
        return samples

    def find_damaged_ranges(self, progress: Progress = ignore_progress) -> list[tuple[float, float]]:
        """Verify every block, and return the sorted, disjoint (start_s, end_s) damaged in any lead."""
        leads = self.load_leads()
        ranges_s = []
        for index, lead in enumerate(leads):
            lead_progress = make_partial_progress(progress, index, len(leads))
            for block in self._iter_blocks(index, 0, len(lead.samples)):
                lead_progress(block.start / len(lead.samples))
                if block.payload is None:
                    ranges_s.append((block.start / lead.rate_hz, block.stop / lead.rate_hz))
        merged_s: list[tuple[float, float]] = []
        for start_s, end_s in sorted(ranges_s):
            if merged_s and start_s <= merged_s[-1][1]:
                merged_s[-1] = (merged_s[-1][0], max(end_s, merged_s[-1][1]))
            else:
                merged_s.append((start_s, end_s))
        return merged_s

    def _write_lead(self, *columns: object) -> None:
        self.execute_sql("REPLACE INTO leads VALUES (?, ?, ?, ?, ?, ?)", (*columns, compute_checksum(columns)))

    def _insert_blocks(self, lead: int, first: int, samples: FloatArray) -> None:
        for offset in range(0, len(samples), BLOCK_SAMPLES):
            block = samples[offset : offset + BLOCK_SAMPLES]
            header, payload = (lead, first + offset, len(block)), encode_block(block)
            self.execute_sql(
                "INSERT INTO blocks VALUES (?, ?, ?, ?, ?)", (*header, compute_checksum(header, payload), payload)
            )

    def _iter_blocks(self, lead: int, start: int, stop: int) -> Iterator[_Block]:
        """Yield the blocks that overlap a range. Each has its own query, so an error costs only that one."""
        position = start
        while position < stop:
            block = self._read_block(lead, position)
            if block is None or block.payload is None:
                next_start = self._find_next_block(lead, position, stop)
                if block or self.has_checksums:
                    yield _Block(position, next_start, None)
                position = next_start
            else:
                yield block
                position = block.stop

    def _read_block(self, lead: int, position: int) -> _Block | None:
        """Return the block that holds the sample at `position`, or None if no block does."""
        columns = "sample_count, checksum" if self.has_checksums else "length(samples) / 4, NULL"
        damaged = _Block(position, position, None)
        try:
            rows = self._query_or_reconnect(
                f"""SELECT first, {columns}, CAST(samples AS BLOB) FROM blocks
                    WHERE lead = ? AND first <= ? ORDER BY first DESC LIMIT 1""",
                (lead, position),
            )
        except CorruptDataError:
            return damaged
        if not rows:
            return None
        first, sample_count, checksum, payload = rows[0]
        if not payload or (self.has_checksums and checksum != compute_checksum((lead, first, sample_count), payload)):
            return damaged
        return _Block(first, first + sample_count, payload) if first <= position < first + sample_count else None

    def _find_next_block(self, lead: int, position: int, stop: int) -> int:
        """Return where to resume reading after `position`: at most `stop`, and at most one block later."""
        limit = min(position + BLOCK_SAMPLES, stop)
        with suppress(CorruptDataError):
            ((first,),) = self._query_or_reconnect(
                "SELECT min(first) FROM blocks WHERE lead = ? AND first > ?", (lead, position)
            )
            if isinstance(first, int) and position < first < limit:
                return first
        return limit

    def _query_or_reconnect(self, sql: str, parameters: Sequence[object]) -> list[Any]:
        """Run a query. After one page fails decryption, SQLCipher fails every query on that connection."""
        with self.lock:
            try:
                return self.execute_sql(sql, parameters)
            except CorruptDataError:
                self.close()
                self.open(self.key)
                raise


def compute_checksum(columns: Sequence[object], payload: bytes = b"") -> int:
    """Return the CRC-32 of `columns` as space-separated UTF-8 text, followed by `payload`."""
    return zlib.crc32(payload, zlib.crc32(" ".join(map(str, columns)).encode()))


class _StoredSamples:
    def __init__(self, file: SignalFile, lead_index: int, length: int) -> None:
        self._file, self._lead_index, self._length = file, lead_index, length

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, span: slice, /) -> FloatArray:
        start, stop, _ = span.indices(self._length)
        return self._file.read_samples(self._lead_index, start, stop)
