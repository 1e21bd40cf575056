"""Audio output in a child process.

Finding a new output device needs PortAudio to be reinitialized, which in this process would close a
sound-card ECG input. The child also isolates the recording from an audio driver that hangs or crashes.
"""

from collections.abc import Iterable
from functools import partial
from multiprocessing.connection import Connection

from ecgwin.core.array_types import FloatArray
from ecgwin.core.errors import EcgError
from ecgwin.devices.portaudio import load_portaudio
from ecgwin.monitoring.child_process import ChildProcess

REPLY_TIMEOUT_S = 10.0
"""Includes the start of the child process on a loaded computer."""


class AudioProcess(ChildProcess):
    def __init__(self, device: str | None, rate_hz: int) -> None:
        super().__init__("audio", partial(_serve_requests, device, rate_hz))

    def play(self, blocks: Iterable[FloatArray], *, refresh_devices: bool) -> None:
        """Play `blocks` as one stream, taking each from the iterable when the device has room for it."""
        self._send_checked_request(refresh_devices)
        for block in blocks:
            self._send_checked_request(block)
        self._send_checked_request(None)

    def _send_checked_request(self, request: object) -> None:
        try:
            error_message = self.send_request(request, REPLY_TIMEOUT_S)
        except ChildProcessError as error:
            error_message = str(error)
        if error_message:
            raise EcgError(error_message)


def _serve_requests(device: str | None, rate_hz: int, pipe: Connection) -> None:
    """Reply to each request with an error message or None."""
    while True:
        try:
            with (
                load_portaudio(refresh_devices=pipe.recv()) as library,
                library.OutputStream(rate_hz, device=device, channels=1, dtype="float32") as stream,
            ):
                pipe.send(None)
                while (block := pipe.recv()) is not None:
                    stream.write(block)
                    pipe.send(None)
        except EcgError as error:
            pipe.send(str(error))
        else:
            pipe.send(None)
