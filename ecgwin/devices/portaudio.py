"""Access to PortAudio, which enumerates devices and picks the default only when it is initialized."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from ecgwin.core.errors import EcgError

_lock = threading.Lock()
_active_contexts: set[object] = set()


@contextmanager
def load_portaudio(*, refresh_devices: bool = False) -> Iterator[Any]:
    """Yield the `sounddevice` module, whose import is slow, and convert its errors to `EcgError`.

    Keep the context open for the lifetime of a stream: `refresh_devices` reinitializes PortAudio, which
    invalidates every stream, so it has no effect while another context is open.
    """
    try:
        import sounddevice
    except OSError as error:
        raise EcgError("the PortAudio library is missing; on Linux, install libportaudio2") from error
    token = object()
    try:
        with _lock:
            if refresh_devices and not _active_contexts:
                # sounddevice has no public call for this. A failed initialization leaves none to terminate.
                with suppress(sounddevice.PortAudioError):
                    sounddevice._terminate()
                sounddevice._initialize()
            _active_contexts.add(token)
        yield sounddevice
    except (sounddevice.PortAudioError, ValueError) as error:
        cause = str(error).splitlines()[0]
        raise EcgError("there is no sound device" if cause.endswith("device -1") else cause) from error
    finally:
        _active_contexts.discard(token)
