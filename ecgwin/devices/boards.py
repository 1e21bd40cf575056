"""The supported serial boards: baud rates, and start and stop commands."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from ecgwin.core.errors import EcgError
from ecgwin.devices.port import SerialConnection
from ecgwin.devices.protocols.decoder import Decoder
from ecgwin.devices.protocols.frames import BitalinoDecoder, ChordsDecoder, CytonDecoder, OlimexDecoder
from ecgwin.devices.protocols.protocentral import ProtoCentralDecoder
from ecgwin.devices.protocols.spikerbox import SIGNATURE, SpikerBoxDecoder
from ecgwin.devices.protocols.text import TextLineDecoder

BAUD_RATES = (115200, 9600, 57600, 222222, 230400, 38400, 19200, 250000, 500000, 460800, 921600, 1000000, 2000000)
"""In order of likelihood."""

type DecoderFactories = tuple[Callable[[], Decoder], ...]


@dataclass(frozen=True)
class Board:
    """A board either streams continuously, for `decoder_factory`, or must be started by `handshake`.

    `handshake` returns the candidate decoders, or none if the board did not reply.
    """

    title: str
    baud_rates: tuple[int, ...]
    decoder_factory: Callable[[], Decoder] | None = None
    signature: re.Pattern[bytes] | None = None
    handshake: Callable[[SerialConnection], DecoderFactories] | None = None
    stop_command: bytes = b""
    is_unsafe_for_cyton: bool = False
    """Whether `handshake` sends Cyton commands. A Cyton takes `H` as "log to the SD card for two hours"."""


# By board name prefix: possible channel counts, bits per sample and sampling rate in Hz.
_CHORDS_MODELS = {
    b"UNO-R4": ((6,), 14, 500.0),
    b"UNO-R3": ((6,), 10, 250.0),
    b"UNO-CLONE": ((6,), 10, 250.0),
    b"GENUINO-UNO": ((6,), 10, 250.0),
    b"NANO-CL": ((8,), 10, 250.0),
    b"MEGA-2560": ((16,), 10, 250.0),
    b"GIGA-R1": ((6,), 16, 500.0),
    b"RPI-PICO-RP2040": ((3,), 12, 500.0),
    b"NPG-LITE": ((3, 4, 5, 6), 12, 500.0),
    b"STM32F4-BLACK-PILL": ((8,), 12, 500.0),
    b"STM32G4-CORE-BOARD": ((16,), 12, 500.0),
    b"ESP32-S3": ((16,), 12, 500.0),
}
_COMMAND_GAP_S = 0.1


def _query_board(
    connection: SerialConnection, command: bytes, reply_pattern: bytes, timeout_s: float
) -> re.Match[bytes] | None:
    connection.write(command)
    received = b""
    for data in connection.poll_data(timeout_s):
        received = received[-4096:] + data
        if match := re.search(reply_pattern, received, re.DOTALL):
            return match
    return None


def _send_commands(connection: SerialConnection, *commands: bytes) -> None:
    for command in commands:
        connection.write(command)
        for _ in connection.poll_data(_COMMAND_GAP_S):
            pass


def _start_chords(connection: SerialConnection) -> DecoderFactories:
    # Older firmware acts on a command only after a read timeout of a second.
    name = _query_board(connection, b"WHORU\n", b"|".join(_CHORDS_MODELS), 1.6)
    if not name:
        return ()
    connection.write(b"START\n")
    channels, bits, rate_hz = _CHORDS_MODELS[name[0]]
    return tuple(partial(ChordsDecoder, count, bits, rate_hz) for count in channels)


def _start_bitalino(connection: SerialConnection) -> DecoderFactories:
    _send_commands(connection, b"\x00")
    if not _query_board(connection, b"\x07", rb"BITalino.*?\n", 1.0):
        return ()
    _send_commands(connection, b"\xc3")  # 1000 Hz
    connection.write(b"\x09")  # Start, with A2 alone.
    return (BitalinoDecoder,)


def query_cyton(connection: SerialConnection) -> bytes | None:
    """Return a Cyton's banner, or None if the device is not a Cyton."""
    _send_commands(connection, b"s")
    # The newline keeps these bytes out of the next command of a board that parses lines.
    reply = _query_board(connection, b"v\n", rb"\$\$\$", 2.5)
    if reply and b"Failure: Communications timeout" in reply.string:
        raise EcgError(f"{connection.path}: the Cyton's dongle can't reach its board; switch the board on")
    return reply.string if reply else None


def _start_cyton(connection: SerialConnection) -> DecoderFactories:
    banner = query_cyton(connection)
    if not banner:
        return ()
    _query_board(connection, b"x1060100X", rb"\$\$\$", 0.5)  # Channel 1: differential, gain 24.
    connection.write(b"b")
    return (partial(CytonDecoder, daisy=b"Daisy" in banner),)


BOARDS = {
    "olimex": Board("Olimex SHIELD-EKG-EMG", (57600,), OlimexDecoder),
    "protocentral": Board("ProtoCentral", (57600, 115200), ProtoCentralDecoder),
    "spikerbox": Board("Heart and Brain SpikerBox", (222222, 230400, 500000), SpikerBoxDecoder, SIGNATURE),
    "text": Board("Text lines", BAUD_RATES, TextLineDecoder),
    "bitalino": Board("BITalino", (115200,), handshake=_start_bitalino, stop_command=b"\x00"),
    "cyton": Board("OpenBCI Cyton", (115200,), handshake=_start_cyton, stop_command=b"s"),
    "chords": Board(
        "Upside Down Labs Chords",
        (230400, 115200),
        handshake=_start_chords,
        stop_command=b"STOP\n",
        is_unsafe_for_cyton=True,
    ),
}
