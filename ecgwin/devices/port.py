"""A serial port whose failures become one-line `EcgError` messages."""

import errno
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import serial
from serial.tools.list_ports import comports

from ecgwin.core.errors import EcgError
from ecgwin.devices.source import POLL_INTERVAL_S, get_monotonic_s

_MAX_READ_BYTES = 1 << 16
_WINDOWS_DEVICE_PREFIX = "\\\\.\\"
if sys.platform == "win32":
    _PORT_ERRORS: tuple[type[Exception], ...] = (OSError, ValueError)
else:
    import fcntl
    import termios

    _PORT_ERRORS = (OSError, ValueError, termios.error)

_ERRNO_MESSAGES = {
    errno.ENOENT: "no such port; check that the device is plugged in",
    errno.EACCES: "permission denied; on Linux, add yourself to the group dialout",
    errno.EBUSY: "the port is busy; another program is using it",
    errno.EAGAIN: "the port is busy; another program is using it",
}


@dataclass(frozen=True)
class Port:
    """`identity` identifies a USB device independently of its path."""

    path: str
    description: str
    identity: str = ""


def list_ports() -> list[Port]:
    """Return this computer's serial ports, USB ones first."""
    return [
        Port(
            port_info.device,
            "" if port_info.description == "n/a" else port_info.description,
            ""
            if port_info.vid is None
            else f"{port_info.vid}:{port_info.pid}:{port_info.serial_number or port_info.location}",
        )
        for port_info in sorted(comports(), key=lambda port_info: (port_info.vid is None, port_info.device))
    ]


def _open_port(path: str, baud: int) -> serial.Serial:
    try:
        return serial.serial_for_url(path, baud, timeout=0, write_timeout=1, exclusive=True)
    except serial.SerialException:
        if sys.platform == "win32" and "://" not in path:
            # On Windows pyserial drops the error code, which a plain open raises. Access is denied to a busy port.
            try:
                os.close(os.open(_WINDOWS_DEVICE_PREFIX + path.removeprefix(_WINDOWS_DEVICE_PREFIX), os.O_RDWR))
            except PermissionError as error:
                raise OSError(errno.EBUSY, error.strerror) from error
        raise


class SerialConnection:
    """Holds the port exclusively. `on_wait` is called before each poll, and may raise to cancel."""

    def __init__(self, path: str, baud: int, on_wait: Callable[[], None]) -> None:
        self.path = path
        self._on_wait = on_wait
        with self._convert_errors("it can't be opened as a serial port"):
            self._port = _open_port(path, baud)
            self._set_exclusive(True)
            if hasattr(self._port, "set_buffer_size"):  # On Windows, where it starts at 4 kB.
                self._port.set_buffer_size(rx_size=16 * _MAX_READ_BYTES, tx_size=4096)

    @property
    def baud(self) -> int:
        return self._port.baudrate

    def set_baud(self, baud: int) -> None:
        if baud != self.baud:
            with self._convert_errors(f"it can't be set to {baud} baud"):
                self._port.baudrate = baud
                self._port.reset_input_buffer()

    def read(self) -> bytes:
        """Return the received bytes without blocking."""
        data = b""
        with self._convert_errors("the device was unplugged"):
            while len(data) < _MAX_READ_BYTES:
                try:
                    block = self._port.read(_MAX_READ_BYTES)
                except _PORT_ERRORS:
                    # Return the bytes already read; the next read raises again.
                    if not data:
                        raise
                    break
                if not block:
                    break
                data += block
        return data

    def poll_data(self, duration_s: float) -> Iterator[bytes]:
        """Yield the received bytes, possibly empty, every `POLL_INTERVAL_S` for `duration_s`."""
        deadline_s = get_monotonic_s() + duration_s
        while get_monotonic_s() < deadline_s:
            self._on_wait()
            time.sleep(POLL_INTERVAL_S)
            yield self.read()

    def write(self, data: bytes) -> None:
        with self._convert_errors("the device does not take commands"):
            self._port.write(data)

    def close(self, stop_command: bytes = b"") -> None:
        if stop_command:
            with suppress(EcgError):
                self.write(stop_command)
        self._set_exclusive(False)
        with suppress(*_PORT_ERRORS):
            self._port.close()

    def _set_exclusive(self, is_exclusive: bool) -> None:
        """On POSIX, pyserial's `exclusive` is only an advisory lock, which most programs ignore."""
        if sys.platform != "win32" and isinstance(self._port, serial.Serial):
            # An unplugged device rejects the request, and so do some drivers, which leaves the lock.
            with suppress(*_PORT_ERRORS):
                fcntl.ioctl(self._port.fileno(), termios.TIOCEXCL if is_exclusive else termios.TIOCNXCL)

    @contextmanager
    def _convert_errors(self, default_message: str) -> Iterator[None]:
        try:
            yield
        except _PORT_ERRORS as error:
            cause = _ERRNO_MESSAGES.get(getattr(error, "errno", None) or 0, default_message)
            raise EcgError(f"{self.path}: {cause}") from error
