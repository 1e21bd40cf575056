"""Model files: NumPy archives of strings and floats, loaded without pickle."""

import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from ecgwin.core.array_types import FloatArray
from ecgwin.core.errors import EcgError

MAX_BYTES = 20_000_000


def read_arrays(path: Path) -> tuple[dict[str, tuple[str, ...]], dict[str, FloatArray]]:
    """Return a model file's text and its weights, by name."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise EcgError(f"{path} holds more than a model's {MAX_BYTES // 1_000_000} MB")
        with np.load(path, allow_pickle=False) as stored:
            arrays = {name: np.atleast_1d(stored[name]) for name in stored}
    except OSError as error:
        raise EcgError(f"{path}: {error.strerror}") from None
    except zipfile.BadZipFile, zlib.error, ValueError, EOFError, MemoryError:
        raise EcgError(f"{path} is not an ECGWin model") from None
    weights = {name: item.astype(np.float32) for name, item in arrays.items() if item.dtype.kind == "f"}
    if not all(np.isfinite(item).all() for item in weights.values()):
        raise EcgError(f"{path} has weights that are not numbers")
    text = {name: tuple(item.ravel().tolist()) for name, item in arrays.items() if item.dtype.kind == "U"}
    return text, weights


def write_arrays(path: Path, text: dict[str, tuple[str, ...]], weights: dict[str, FloatArray]) -> None:
    arrays: dict[str, Any] = {**text, **weights}
    with path.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)
