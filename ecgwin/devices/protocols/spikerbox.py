"""The Backyard Brains Heart and Brain SpikerBox: two bytes a sample, interrupted by messages."""

import re

import numpy as np

from ecgwin.core.array_types import FloatArray
from ecgwin.devices.protocols.decoder import Decoder

SIGNATURE = re.compile(rb"(?:[\x80-\x87][\x00-\x7f]){200}")
"""Any two bytes can resemble a sample, so only a long run of samples identifies the format."""

_MESSAGE_START, _MESSAGE_END = b"\xff\xff\x01\x01\x80\xff", b"\xff\xff\x01\x01\x81\xff"
_MAX_MESSAGE_BYTES = 128


class SpikerBoxDecoder(Decoder):
    rates_hz = (10_000.0,)
    rails = (0, 1023)

    def __init__(self) -> None:
        self._buffer = b""
        self._previous_byte = b""

    def _decode_samples(self, data: bytes) -> FloatArray:
        stream = self._previous_byte + self._remove_messages(data)
        self._previous_byte = stream[-1:]
        octets = np.frombuffer(stream, np.uint8)
        high_byte_indices = np.flatnonzero((octets[:-1] >> 3 == 0x10) & (octets[1:] < 0x80))
        samples: FloatArray = (octets[high_byte_indices] & 7) * 128.0 + octets[high_byte_indices + 1]
        return samples

    def _remove_messages(self, data: bytes) -> bytes:
        buffer, position, sample_parts = self._buffer + data, 0, []
        while (start := buffer.find(b"\xff", position)) >= 0:
            sample_parts.append(buffer[position:start])
            lookahead = buffer[start : start + _MAX_MESSAGE_BYTES]
            is_message = _MESSAGE_START.startswith(lookahead[: len(_MESSAGE_START)])
            if is_message and _MESSAGE_END in lookahead:
                position = start + lookahead.index(_MESSAGE_END) + len(_MESSAGE_END)
            elif is_message and len(lookahead) < _MAX_MESSAGE_BYTES:
                self._buffer = lookahead
                return b"".join(sample_parts)
            else:
                position = start + 1
        self._buffer = b""
        return b"".join([*sample_parts, buffer[position:]])
