"""Atomic file creation that never overwrites silently."""

import os
import re
import secrets
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from ecgwin.core.errors import EcgError

PARTIAL_SUFFIX = ".partial"
_MAX_PREFIX_CHARACTERS = 32
"""wfdb's annotation writer accepts a file stem of at most 50 characters, and 18 follow the prefix."""


class OutputExistsError(EcgError):
    def __init__(self, paths: Sequence[Path]) -> None:
        verb = "exists" if len(paths) == 1 else "exist"
        super().__init__(f"{', '.join(path.name for path in paths)} already {verb} in {paths[0].parent}")
        self.paths = tuple(paths)


@contextmanager
def write_atomically(paths: Sequence[Path], overwrite: bool = False) -> Iterator[list[Path]]:
    """Yield a `.partial` path for each of `paths`, and rename the files on success.

    A partial file is a visible sibling of its destination: the rename is atomic, the file inherits the
    directory's ACL, and a killed process hides no data. The next write to that destination deletes it.
    """

    def check_absent() -> None:
        if not overwrite and (existing := [path for path in paths if path.exists()]):
            raise OutputExistsError(existing)

    partial_paths = [
        path.parent / f"{_get_partial_prefix(path)}{secrets.token_hex(4)}{PARTIAL_SUFFIX}" for path in paths
    ]
    try:
        check_absent()
        for path in paths:
            _delete_files(list(path.parent.glob(f"{_get_partial_prefix(path)}*{PARTIAL_SUFFIX}")))
        yield partial_paths
        check_absent()
        for partial_path, path in zip(partial_paths, paths, strict=True):
            partial_path.replace(path)
    except OSError as error:
        raise EcgError(f"cannot write {paths[0]}: {error.strerror or error}") from error
    finally:
        _delete_files(partial_paths)


def _get_partial_prefix(path: Path) -> str:
    """Return a prefix that is unique to `path`, in the characters that wfdb's annotation writer accepts."""
    name = re.sub(r"[^A-Za-z0-9]", "_", path.name[:_MAX_PREFIX_CHARACTERS])
    return f"{name}-{zlib.crc32(os.fsencode(path.name)):08x}-"


def _delete_files(paths: Sequence[Path]) -> None:
    for path in paths:
        with suppress(OSError):
            path.unlink()
