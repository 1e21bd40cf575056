"""Lossless compression of a block of float32 samples.

An ADC produces few distinct values, whatever gain and offset scaled them. A block is therefore stored as its
sorted distinct values and an index into them per sample. Both are delta-coded, split into byte planes and
compressed with Zstandard. Every bit pattern survives, including NaN and -0.0.
"""

from compression import zstd
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ecgwin.core.array_types import FloatArray

SAMPLE_DTYPE = np.dtype("<f4")
_VALUE_TYPE, _INDEX_TYPE = np.dtype("<i4"), np.dtype("<u2")
_DELTA_BIAS = 128
"""Keeps the high byte of small negative deltas zero."""
_COMPRESSION_LEVEL = 1


def encode_block(samples: FloatArray) -> bytes:
    """Compress 1 to 65,536 samples."""
    bits = np.ascontiguousarray(samples, SAMPLE_DTYPE).view(_VALUE_TYPE)
    values, indices = np.unique(_flip_negative_order(bits), return_inverse=True)
    planes = [*_encode_deltas(indices.astype(_INDEX_TYPE)), *_encode_deltas(values)]
    # One Zstandard block per plane gives each its own entropy table.
    compressor = zstd.ZstdCompressor(_COMPRESSION_LEVEL)
    chunks = [compressor.compress(plane.tobytes(), compressor.FLUSH_BLOCK) for plane in planes]
    return b"".join([*chunks, compressor.flush()])


def decode_block(payload: bytes, sample_count: int) -> FloatArray:
    """Invert `encode_block`. The caller must have verified the checksum of `payload`."""
    planes = np.frombuffer(zstd.decompress(payload), np.uint8)
    index_bytes = sample_count * _INDEX_TYPE.itemsize
    values = _flip_negative_order(_decode_deltas(planes[index_bytes:], _VALUE_TYPE))
    samples: FloatArray = values.view(SAMPLE_DTYPE).take(_decode_deltas(planes[:index_bytes], _INDEX_TYPE))
    return samples


def _flip_negative_order(bits: NDArray[Any]) -> NDArray[Any]:
    """Map float32 bit patterns to integers that sort as the floats do. It is its own inverse."""
    flipped: NDArray[Any] = bits ^ ((bits >> 31) & 0x7FFFFFFF)
    return flipped


def _encode_deltas(integers: NDArray[Any]) -> NDArray[np.uint8]:
    """Return the wrapping differences as one row per byte position."""
    deltas = np.diff(integers, prepend=integers.dtype.type(0)) + _DELTA_BIAS
    return deltas.view(np.uint8).reshape(-1, integers.itemsize).T


def _decode_deltas(planes: NDArray[np.uint8], dtype: np.dtype[Any]) -> NDArray[Any]:
    deltas = np.stack(list(planes.reshape(dtype.itemsize, -1)), axis=1).view(dtype).ravel()
    return np.cumsum(deltas - _DELTA_BIAS, dtype=dtype)
