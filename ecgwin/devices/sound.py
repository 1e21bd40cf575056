"""A sound card as the ECG's ADC, wired directly or receiving a frequency-modulated tone."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import numpy as np

from ecgwin.core.array_types import FloatArray
from ecgwin.core.errors import EcgError
from ecgwin.devices.demodulate import Demodulator, Modulation
from ecgwin.devices.portaudio import load_portaudio
from ecgwin.devices.postprocessing import ChunkResampler
from ecgwin.devices.source import Chunk, SignalSource, StreamInfo, get_monotonic_s
from ecgwin.devices.timeline import Timeline

RETRY_INTERVAL_S = 1.0
_ECG_HZ = 500
_BUFFER_S = 0.5
_SILENCE_TIMEOUT_S = 3.0


def list_inputs() -> list[str]:
    with load_portaudio(refresh_devices=True) as library:
        return list(
            dict.fromkeys(
                device_info["name"] for device_info in library.query_devices() if device_info["max_input_channels"]
            )
        )


def _find_input(library: Any, name: str | None) -> Any:
    """Return the first input with exactly this `name`, or None. Windows lists one for each host API."""
    return next((d for d in library.query_devices() if d["name"] == name and d["max_input_channels"]), None)


class SoundSource(SignalSource):
    """`device` is a name from `list_inputs`, or None for the default. Direct input is uncalibrated."""

    def __init__(self, device: str | None = None, modulation: Modulation | None = None) -> None:
        self._device = device
        self._modulation = modulation
        self._stream: Any = None
        self._stream_context = ExitStack()

    def open(self, report: Callable[[str], None]) -> StreamInfo:
        report("Opening the sound input")
        with load_portaudio(refresh_devices=True) as library:
            device_info = _find_input(library, self._device) or library.query_devices(self._device, "input")
        self._name, self._audio_hz = device_info["name"], float(device_info["default_samplerate"])
        self._demodulator = Demodulator(self._modulation, self._audio_hz) if self._modulation else None
        from_hz = self._demodulator.rate_hz if self._demodulator else self._audio_hz
        rate_hz = from_hz / round(from_hz / _ECG_HZ)
        self._start_stream()
        self._timeline, self._resampler = (Timeline(from_hz, get_monotonic_s()), ChunkResampler(from_hz, rate_hz))
        mode = f"FM at {self._modulation.carrier_hz:g} Hz" if self._modulation else "direct"
        return StreamInfo(f"Sound input {device_info['name']}, {mode}", rate_hz, calibrated=bool(self._modulation))

    def read(self) -> list[Chunk]:
        samples = self._receive_audio()
        if self._demodulator and len(samples):
            samples = self._demodulator.push(samples)
        return [
            output_chunk
            for chunk in self._timeline.push(get_monotonic_s(), samples)
            for output_chunk in self._resampler.push(chunk)
        ]

    def flush(self) -> list[Chunk]:
        return [output_chunk for chunk in self._timeline.flush() for output_chunk in self._resampler.push(chunk)]

    def close(self) -> None:
        self._stream = None
        self._stream_context.close()

    def _start_stream(self) -> None:
        """Open the input by name: after a refresh, its index or the default may be another device."""
        self._received_at_s = get_monotonic_s()
        with ExitStack() as context:
            library = context.enter_context(load_portaudio(refresh_devices=True))
            if not (device_info := _find_input(library, self._name)):
                raise EcgError(f"{self._name} is not connected")
            stream = library.InputStream(
                self._audio_hz,
                blocksize=1024,
                device=device_info["index"],
                channels=1,
                dtype="float32",
                latency=_BUFFER_S,
            )
            context.callback(stream.close)
            stream.start()
            self._stream, self._stream_context = stream, context.pop_all()

    def _receive_audio(self) -> FloatArray:
        try:
            if not self._stream and get_monotonic_s() - self._received_at_s > RETRY_INTERVAL_S:
                self._start_stream()
            with load_portaudio():
                if self._stream and (count := self._stream.read_available):
                    audio: FloatArray = self._stream.read(count)[0][:, 0]
                    self._received_at_s, self.connection_error = get_monotonic_s(), ""
                    return audio
            if get_monotonic_s() - self._received_at_s > _SILENCE_TIMEOUT_S:
                raise EcgError(f"no audio received for {_SILENCE_TIMEOUT_S:g} s")
        except EcgError as error:
            self.connection_error = f"Sound input: {error}; reconnecting"
            self.close()
        return np.empty(0, np.float32)
