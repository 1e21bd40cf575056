"""Validates a MATLAB file's tags, because SciPy trusts them and a corrupt one crashes the process."""

import math
import struct
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from ecgwin.core.errors import EcgError
from ecgwin.formats.validation import check_count, check_decompressed_size, check_size, decompress_bounded

MAX_DEPTH = 32
MAX_ARRAYS = 200_000

_HEADER_BYTES = 128
_MATRIX, _COMPRESSED = 14, 15
_PLAIN_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}
_CELL, _STRUCT, _OBJECT, _CHAR, _SPARSE, _FUNCTION, _OPAQUE = 1, 2, 3, 4, 5, 16, 17
_COMPLEX = 0x800
_CORRUPT_MESSAGE = "it is a MATLAB file that is damaged or cut short"


def validate_file(path: Path) -> None:
    """Reject a file that could crash `loadmat` or exhaust memory."""
    from scipy.io import whosmat

    check_size(path)
    content = path.read_bytes()
    if content[:10] == b"MATLAB 7.3" or content[124:128] == b"\0\2IM":
        raise EcgError("it is a MATLAB 7.3 file; save it again with save(..., '-v7')")
    if 0 not in content[:4]:  # Version 4 has a zero there, and no tags.
        _TagValidator("<" if content[126:128] == b"IM" else ">").validate_variables(memoryview(content)[_HEADER_BYTES:])
    elif any(math.prod(map(int, shape)) > len(content) for _, shape, kind in whosmat(path) if kind != "sparse"):
        raise EcgError(_CORRUPT_MESSAGE)


class _TagValidator:
    def __init__(self, byte_order: str) -> None:
        self._byte_order = byte_order
        self._byte_count = self._array_count = 0

    def validate_variables(self, content: memoryview) -> None:
        for kind, data in self._iter_elements(content):
            if kind == _COMPRESSED:
                kind, data = next(self._iter_elements(memoryview(decompress_bounded(data))), (0, data))
            self._byte_count += len(data)
            check_decompressed_size(self._byte_count)
            self._validate_array(kind, data, 0)

    def _iter_elements(self, content: memoryview) -> Iterator[tuple[int, memoryview]]:
        offset = 0
        while offset + 8 <= len(content):
            kind, size = struct.unpack_from(f"{self._byte_order}2I", content, offset)
            start, length = offset + 8, size if kind == _COMPRESSED else -(-size // 8) * 8
            if kind >> 16:  # Up to four bytes share the tag's eight.
                kind, size, start, length = kind & 0xFFFF, kind >> 16, offset + 4, 4
            if size > length or start + size > len(content):
                raise EcgError(_CORRUPT_MESSAGE)
            yield kind, content[start : start + size]
            offset = start + length

    def _validate_array(self, kind: int, content: memoryview, depth: int) -> None:
        """Each class has a fixed number of plain parts, then a known number of arrays."""
        self._array_count += 1
        check_count(self._array_count, MAX_ARRAYS, "or more arrays")
        check_count(depth, MAX_DEPTH, "or more levels of nested arrays")
        if kind == _MATRIX and not len(content):
            return
        parts = list(islice(self._iter_elements(content), MAX_ARRAYS + 8))
        if kind != _MATRIX or len(parts) < 3 or len(parts[0][1]) != 8:
            raise EcgError(_CORRUPT_MESSAGE)
        flags, _ = self._unpack_integers(parts[0][1])
        mat_class = flags & 0xFF
        count = 1 if mat_class == _OPAQUE else math.prod(self._unpack_integers(parts[1][1])[:32])
        plain_count, nested_count = 4 + bool(flags & _COMPLEX) + 2 * (mat_class == _SPARSE), 0
        if mat_class in (_CELL, _FUNCTION, _OPAQUE):
            plain_count, nested_count = 3 + (mat_class == _OPAQUE), count if mat_class == _CELL else 1
        elif mat_class in (_STRUCT, _OBJECT):
            plain_count = 5 + (mat_class == _OBJECT)
            (_, name_length), (_, names) = parts[plain_count - 2 : plain_count]
            nested_count = count * (len(names) // max(*self._unpack_integers(name_length), 1))
        elif mat_class == _CHAR:
            plain_count = 4
        is_valid = len(parts) == plain_count + nested_count and _PLAIN_TYPES.issuperset(
            part_type for part_type, _ in parts[:plain_count]
        )
        if not is_valid or (count > len(content) and mat_class != _SPARSE):
            raise EcgError(_CORRUPT_MESSAGE)
        for part in parts[plain_count:]:
            self._validate_array(*part, depth + 1)

    def _unpack_integers(self, data: memoryview) -> tuple[int, ...]:
        return struct.unpack_from(f"{self._byte_order}{min(len(data) // 4, 64)}I", data)
