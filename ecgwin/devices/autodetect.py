"""Detects the board type and baud rate on a serial port."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from ecgwin.core.array_types import FloatArray
from ecgwin.core.errors import EcgError
from ecgwin.devices.boards import BAUD_RATES, BOARDS, DecoderFactories, query_cyton
from ecgwin.devices.port import SerialConnection
from ecgwin.devices.protocols.decoder import Decoder
from ecgwin.devices.source import get_monotonic_s

DETECTION_TIMEOUT_S = 12.0
"""Timeout of the detection. A scan that has started is completed."""
_BOOT_TIME_S = 2.5
"""Opening a port resets many boards."""
_GARBAGE_TIMEOUT_S = 0.4
_MIN_VALID_SAMPLES = 10
_PRINTABLE = bytes([9, 10, 13, *range(32, 127)])

type Arrival = tuple[float, FloatArray]
"""Decoded samples, and the time at which they were read."""


@dataclass(frozen=True, eq=False)
class DetectedBoard:
    """A streaming board, with every sample received during detection."""

    kind: str
    decoder: Decoder
    arrivals: list[Arrival]


def list_candidate_bauds(kind: str | None, baud: int | None, last_detected: tuple[str, int] | None) -> list[int]:
    if baud:
        return [baud]
    first = [last_detected[1]] if last_detected and kind in (None, last_detected[0]) else []
    return list(dict.fromkeys([*first, *(BOARDS[kind].baud_rates if kind else BAUD_RATES)]))


def detect_board(
    connection: SerialConnection, kinds: list[str], bauds: list[int], report: Callable[[str], None]
) -> DetectedBoard:
    """Listen first, and send commands only to a device that streams no known format."""
    scanner = _BoardScanner(connection, kinds, bauds, report)
    deadline_s = get_monotonic_s() + DETECTION_TIMEOUT_S
    while get_monotonic_s() < deadline_s:
        for detected in scanner.scan_once():
            if detected and detected.decoder.ambiguity and len(kinds) > 1:
                raise EcgError(f"{connection.path}: {detected.decoder.ambiguity}")
            if detected:
                return detected
    expected_format = BOARDS[kinds[0]].title if len(kinds) == 1 else "any known board"
    if scanner.received_bytes:
        raise EcgError(f"{connection.path}: data arrives, but not in the format of {expected_format}")
    raise EcgError(f"{connection.path}: the device sends nothing; check its power and its firmware")


class _BoardScanner:
    def __init__(self, connection: SerialConnection, kinds: list[str], bauds: list[int], report: Callable[[str], None]):
        self.received_bytes = 0
        self._connection = connection
        self._kinds = kinds
        self._bauds = bauds
        self._report = report
        self._unanswered: set[tuple[str, int]] = set()

    def scan_once(self) -> Iterator[DetectedBoard | None]:
        self._unanswered.clear()
        passive_decoders = {kind: (decoder,) for kind in self._kinds if (decoder := BOARDS[kind].decoder_factory)}
        if BOARDS[self._kinds[0]].handshake:
            yield from self._try_handshakes(self._kinds[:1])
        for index, baud in enumerate(self._bauds if passive_decoders else ()):
            self._report(f"Listening at {baud} baud")
            if not self._try_baud(baud):
                continue
            previous_bytes = self.received_bytes
            yield self._match_decoders(dict(passive_decoders), _BOOT_TIME_S if index == 0 else 1.0)
            # A streaming device produces at least garbage bytes at the first baud rate.
            if index == 0 and self.received_bytes == previous_bytes:
                break
        yield from self._try_handshakes(self._kinds[1:])

    def _try_handshakes(self, kinds: list[str]) -> Iterator[DetectedBoard | None]:
        for kind in kinds:
            board = BOARDS[kind]
            if board.is_unsafe_for_cyton and self._is_possible_cyton():
                continue
            for baud in [baud for baud in self._bauds if baud in board.baud_rates] or self._bauds[:1]:
                if board.handshake and self._try_baud(baud):
                    self._report(f"Asking for {board.title} at {baud} baud")
                    if decoders := board.handshake(self._connection):
                        yield self._match_decoders({kind: decoders}, _BOOT_TIME_S)
                    else:
                        self._unanswered.add((kind, baud))

    def _is_possible_cyton(self) -> bool:
        (baud,) = BOARDS["cyton"].baud_rates
        if ("cyton", baud) in self._unanswered or not self._try_baud(baud):
            return False
        self._report("Checking that the device is not an OpenBCI Cyton")
        banner = query_cyton(self._connection) or b""
        self.received_bytes += len(banner)
        return bool(banner)

    def _try_baud(self, baud: int) -> bool:
        try:
            self._connection.set_baud(baud)
        except EcgError:
            # Adapters support different baud rates. If it was unplugged, this read raises.
            self._connection.read()
            return False
        return True

    def _match_decoders(self, formats: dict[str, DecoderFactories], timeout_s: float) -> DetectedBoard | None:
        """Return the first decoder that matches. Text, such as a boot message, extends the timeout."""
        candidates = [DetectedBoard(kind, factory(), []) for kind, decoders in formats.items() for factory in decoders]
        started_s, first_byte_s, recent = get_monotonic_s(), 0.0, b""
        for data in self._connection.poll_data(timeout_s + _BOOT_TIME_S):
            now_s = get_monotonic_s()
            if data:
                self.received_bytes += len(data)
                first_byte_s, recent = first_byte_s or now_s, (recent + data)[-1024:]
                for candidate in candidates:
                    if _confirm_candidate(candidate, (now_s, candidate.decoder.decode_bytes(data)), recent):
                        return candidate
            is_text = len(recent[-256:].translate(None, _PRINTABLE)) < 0.1 * len(recent[-256:])
            is_garbage = not is_text and len(recent) >= 256 and now_s - first_byte_s > _GARBAGE_TIMEOUT_S
            if is_garbage or (not is_text and now_s - max(started_s, first_byte_s) > timeout_s):
                break
        return None


def _confirm_candidate(candidate: DetectedBoard, arrival: Arrival, recent: bytes) -> bool:
    if len(arrival[1]):
        candidate.arrivals.append(arrival)
    signature = BOARDS[candidate.kind].signature
    if signature:
        return bool(signature.search(recent))
    return sum(int(np.sum(~np.isnan(samples))) for _, samples in candidate.arrivals) >= _MIN_VALID_SAMPLES
