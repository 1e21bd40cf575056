"""The Polar Measurement Data (PMD) protocol, as far as the H10's ECG needs it."""

from typing import NamedTuple

import numpy as np

from ecgwin.core.array_types import FloatArray

CONTROL_UUID = "fb005c81-02e7-f387-1cad-8acd2d8df0c8"
DATA_UUID = "fb005c82-02e7-f387-1cad-8acd2d8df0c8"
NOMINAL_RATE_HZ = 130
START_COMMAND = bytes.fromhex("02 00 00 01 82 00 01 01 0E 00")
"""Start the ECG at 130 Hz and 14 bits."""
STOP_COMMAND = bytes.fromhex("03 00")
SUCCESS, ALREADY_IN_STATE = 0, 6
STATUS_NAMES = {
    1: "invalid opcode",
    2: "invalid measurement type",
    3: "not supported",
    4: "invalid length",
    5: "invalid parameter",
    6: "already streaming",
    7: "invalid resolution",
    8: "invalid sampling rate",
    9: "invalid range",
    10: "the Bluetooth adapter's MTU is below 232 bytes",
    11: "invalid channel count",
    12: "invalid state",
    13: "in the charger",
    14: "storage full",
}

_ECG_TYPE, _TYPE_MASK, _PLAIN_FRAME = 0, 0x3F, 0
_RESPONSE, _STREAM_STOPPED = 0xF0, 0x01
_HEADER_BYTES, _SAMPLE_BYTES = 10, 3


class EcgFrame(NamedTuple):
    timestamp_ns: int
    """Time of the last sample on the sensor's clock, which resets at shutdown and so gives only intervals."""
    samples_mv: FloatArray


def decode_ecg_frame(data: bytes) -> EcgFrame | None:
    """Return None for another measurement type, another frame layout, or a partial sample."""
    payload = data[_HEADER_BYTES:]
    if not payload or len(payload) % _SAMPLE_BYTES or (data[0] & _TYPE_MASK, data[9]) != (_ECG_TYPE, _PLAIN_FRAME):
        return None
    starts = range(0, len(payload), _SAMPLE_BYTES)
    microvolts = [int.from_bytes(payload[start : start + _SAMPLE_BYTES], "little", signed=True) for start in starts]
    return EcgFrame(int.from_bytes(data[1:9], "little"), np.array(microvolts, np.float32) / 1000)


def parse_status(message: bytes, command: bytes) -> int | None:
    """Return the status of a control point `message`, or None unless it is the response to `command`."""
    return message[3] if len(message) > 3 and message[:3] == bytes([_RESPONSE, *command[:2]]) else None


def is_ecg_stopped(message: bytes) -> bool:
    """Return whether a control point `message` reports that the sensor itself stopped the ECG."""
    return message[:1] == bytes([_STREAM_STOPPED]) and _ECG_TYPE in message[1:]
