"""NumPy's NPY and NPZ files. Pickled objects are never loaded."""

import math
from pathlib import Path
from typing import IO
from zipfile import ZipFile

import numpy as np
from numpy.lib import format as npy_format

from ecgwin.core.errors import EcgError
from ecgwin.formats.contents import Parts
from ecgwin.formats.tables.assembly import assemble_contents
from ecgwin.formats.tables.variables import Variables, build_table, convert_array
from ecgwin.formats.validation import MAX_CHANNELS, check_count, check_decompressed_size, check_size


def read_npy(path: Path) -> Parts:
    check_size(path)
    with path.open("rb") as file:
        return [("", assemble_contents(build_table(_load_array(file, path.stat().st_size, ""))))]


def read_npz(archive: ZipFile) -> Parts:
    members = archive.infolist()
    check_count(len(members), MAX_CHANNELS, "arrays")
    check_decompressed_size(sum(member.file_size for member in members))
    variables: Variables = {}
    for member in members:
        with archive.open(member) as file:
            variables |= _load_array(file, member.file_size, member.filename.removesuffix(".npy"))
    return [("", assemble_contents(build_table(variables)))]


def _load_array(file: IO[bytes], size_bytes: int, name: str) -> Variables:
    is_version_1 = npy_format.read_magic(file) == (1, 0)
    shape, _, dtype = (npy_format.read_array_header_1_0 if is_version_1 else npy_format.read_array_header_2_0)(file)
    if dtype.hasobject:
        raise EcgError("it holds pickled Python objects, which could run code; save a plain numeric array")
    if (declared_bytes := math.prod(shape) * max(dtype.itemsize, 1)) > size_bytes:
        raise EcgError(f"it is cut short: its array needs {declared_bytes:,} bytes, but it has {size_bytes:,}")
    file.seek(0)
    return convert_array(name, np.lib.format.read_array(file, allow_pickle=False))
