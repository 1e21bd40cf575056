"""HDF5 files: MATLAB 7.3, OpenSignals, and any other with an array of samples."""

from pathlib import Path
from typing import Any

import h5py
import numpy as np

from ecgwin.core.errors import EcgError
from ecgwin.formats.tables.variables import Variables, convert_array
from ecgwin.formats.validation import check_count, check_decompressed_size

MAX_OBJECTS = 20_000
MAX_DEPTH = 8


def load_variables(path: Path) -> Variables:
    with h5py.File(path, "r", locking=False) as file:
        return _Loader(file).load_object(file, "", 0)


class _Loader:
    """Loads groups, datasets and attributes under dotted names, within the limits."""

    def __init__(self, file: h5py.File) -> None:
        self._file = file
        self._object_count = self._byte_count = 0

    def load_object(self, item: Any, name: str, depth: int) -> Variables:
        self._object_count += 1
        check_count(self._object_count, MAX_OBJECTS, "or more HDF5 objects")
        prefix = f"{name}." if name else ""
        variables = self._load_dataset(item, name, depth) if isinstance(item, h5py.Dataset) else {}
        for key in item.attrs:
            if not key.startswith(("MATLAB_", "H5PATH", "DIMENSION_", "REFERENCE_")):
                variables |= convert_array(prefix + key, np.asarray(item.attrs[key]))
        for key in item if isinstance(item, h5py.Group) and depth < MAX_DEPTH else ():
            # A link may lead to another file. "#refs#" holds MATLAB's cells, and "support" OpenSignals' overviews.
            is_local = isinstance(item.get(key, getlink=True), h5py.HardLink)
            if is_local and not key.startswith("#") and not (key == "support" and "raw" in item):
                variables |= self.load_object(item[key], prefix + key, depth + 1)
        return variables

    def _load_dataset(self, dataset: Any, name: str, depth: int) -> Variables:
        if dataset.external or dataset.is_virtual:
            raise EcgError(f"its dataset {name[:80]!r} is stored in another file, which is not read")
        if dataset.shape is None or dataset.attrs.get("MATLAB_empty"):
            return {}
        self._byte_count += max(dataset.nbytes, np.prod(dataset.chunks or 0, dtype=float) * dataset.dtype.itemsize)
        check_decompressed_size(self._byte_count)
        values = np.asarray(dataset[()])
        if dataset.attrs.get("MATLAB_class") == b"char":
            # MATLAB's axes are stored in reverse order.
            rows = np.atleast_2d(values.T).astype("<u2")
            texts = [row.tobytes().decode("utf-16-le", "replace").strip("\0 ") for row in rows[:MAX_OBJECTS]]
            return {name: texts[0] if len(texts) == 1 else texts}
        if not h5py.check_ref_dtype(dataset.dtype):
            return convert_array(name, values)
        cells: Variables = {}
        for number, reference in enumerate(values.ravel() if depth < MAX_DEPTH else (), 1):
            cells |= self.load_object(self._file[reference], f"{name}.{number}", depth + 1)
        return {name: list(cells.values())} if all(isinstance(cell, str) for cell in cells.values()) else cells
