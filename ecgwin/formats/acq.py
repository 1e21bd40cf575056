"""BIOPAC AcqKnowledge's .acq files, read with bioread."""

import io
import logging
from pathlib import Path

from bioread.reader import Reader

from ecgwin.core.errors import EcgError
from ecgwin.core.recording import Note
from ecgwin.formats.contents import Channel, FileContents
from ecgwin.formats.validation import (
    MAX_CHANNELS,
    capture_warnings,
    check_count,
    check_decompressed_size,
    check_size,
    decompress_bounded,
)

# bioread logs to the terminal, and may quote the file.
logging.getLogger("bioread").disabled = True


def read(path: Path) -> FileContents:
    check_size(path)
    content = path.read_bytes()
    with capture_warnings():
        headers = Reader.read_headers(io.BytesIO(content))
        if headers.datafile is None:
            raise EcgError("its AcqKnowledge header is damaged or cut short")
        check_count(len(headers.datafile.channels), MAX_CHANNELS, "channels")
        declared_bytes = sum(channel.point_count * channel.sample_size for channel in headers.datafile.channels)
        check_decompressed_size(declared_bytes)
        if not headers.is_compressed and declared_bytes > len(content):
            raise EcgError(f"it is cut short: its samples need {declared_bytes:,} bytes, but it has {len(content):,}")
        unpacked_bytes = 0
        for header in headers.channel_compression_headers:
            start = header.compressed_data_offset
            unpacked_bytes += len(decompress_bounded(memoryview(content)[start : start + header.compressed_data_len]))
            check_decompressed_size(unpacked_bytes)
        datafile = Reader.read(io.BytesIO(content)).datafile
    channels = [Channel(item.name, item.units, item.samples_per_second, item.data) for item in datafile.channels]
    markers = datafile.event_markers or []
    notes = [Note(marker.sample_index / datafile.samples_per_second, marker.text) for marker in markers if marker.text]
    # Marker times are in UTC, and start times are local.
    started_at = datafile.earliest_marker_created_at
    return FileContents(channels, started_at and started_at.astimezone().replace(tzinfo=None), notes=notes)
