"""The Polar H10 chest strap, over Bluetooth LE."""

import asyncio
import atexit
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from ecgwin.core.array_types import FloatArray
from ecgwin.core.errors import EcgError
from ecgwin.core.recording import CHEST_STRAP_LEAD
from ecgwin.devices.bluetooth import BleakAdapter, BluetoothAdapter, BluetoothDevice, GattClient
from ecgwin.devices.polar_timeline import MAX_RATE_ERROR, PolarTimeline
from ecgwin.devices.postprocessing import ChunkResampler
from ecgwin.devices.protocols import polar
from ecgwin.devices.source import POLL_INTERVAL_S, Chunk, SignalSource, StreamInfo, get_monotonic_s

POLAR_KIND = "polar"
POLAR_NAME_PREFIX = "Polar H10"
RETRY_INTERVAL_S = 1.0
RESPONSE_TIMEOUT_S = 5.0
FRAME_TIMEOUT_S = 10.0
"""A connected sensor that sends no ECG for this time is reconnected."""
RATE_TOLERANCE = 0.002
"""The sensor's rate varies with its temperature. A larger change is corrected by resampling."""
_MAX_BUFFERED_SAMPLES = 80
"""Just over one frame. Frames arrive twice a second, and are released gradually so that the sweep is smooth."""


def scan_polar_sensors(adapter: BluetoothAdapter | None = None) -> list[BluetoothDevice]:
    """Return the H10 sensors in range. This blocks for seconds; call it only at the user's request."""
    return asyncio.run(_scan_sensors(adapter or BleakAdapter()))


async def _scan_sensors(adapter: BluetoothAdapter) -> list[BluetoothDevice]:
    return sorted(device for device in await adapter.scan_devices() if device.name.startswith(POLAR_NAME_PREFIX))


class PolarSource(SignalSource):
    """`sensor_id` is the ID printed on the sensor, its advertised name, or its Bluetooth address."""

    def __init__(self, sensor_id: str, adapter: BluetoothAdapter | None = None) -> None:
        self._connection = _SensorConnection(sensor_id, adapter or BleakAdapter())
        self._timeline = PolarTimeline()
        self._buffer: FloatArray = np.empty(0, np.float32)
        self._samples_due = 0.0

    def open(self, report: Callable[[str], None]) -> StreamInfo:
        connection = self._connection
        connection.start()
        deadline_s = None
        while not (measured_hz := self._timeline.measured_hz):
            report("Measuring the sampling rate" if deadline_s else "Connecting to the sensor")
            if connection.error:
                raise EcgError(connection.error)
            if deadline_s and get_monotonic_s() > deadline_s:
                raise EcgError(
                    f"{connection.name}: timestamps must give a sampling rate within {MAX_RATE_ERROR:.0%} of "
                    f"{polar.NOMINAL_RATE_HZ} Hz, got none in {FRAME_TIMEOUT_S:g} s"
                )
            time.sleep(POLL_INTERVAL_S)
            self._receive_frames()
            if len(self._buffer) and not deadline_s:
                deadline_s = get_monotonic_s() + FRAME_TIMEOUT_S
        self._rate_hz, self._read_at_s = round(measured_hz, 3), get_monotonic_s()
        self._resampler = ChunkResampler(self._rate_hz, self._rate_hz)
        return StreamInfo(connection.name, self._rate_hz, calibrated=True, lead=CHEST_STRAP_LEAD)

    def read(self) -> list[Chunk]:
        now_s = get_monotonic_s()
        self._receive_frames()
        self.connection_error = self._connection.error and f"{self._connection.error}; reconnecting"
        self.measured_hz = measured_hz = self._timeline.measured_hz or self._rate_hz
        chunks = []
        if abs(measured_hz / self._resampler.from_hz - 1) > RATE_TOLERANCE:
            chunks, self._resampler = self._resampler.flush(), ChunkResampler(measured_hz, self._rate_hz)
        due_count, self._samples_due = divmod(self._samples_due + (now_s - self._read_at_s) * measured_hz, 1)
        self._read_at_s = now_s
        return chunks + self._release_samples(max(int(due_count), len(self._buffer) - _MAX_BUFFERED_SAMPLES))

    def flush(self) -> list[Chunk]:
        self._receive_frames()
        return self._release_samples(len(self._buffer)) + self._resampler.flush()

    def close(self) -> None:
        self._connection.close()

    def _receive_frames(self) -> None:
        now_s, arrivals, parts = get_monotonic_s(), self._connection.arrivals, [self._buffer]
        while arrivals:
            if arrival := arrivals.popleft():
                parts.append(self._timeline.push(*arrival))
            else:
                self._timeline.restart_clock()
        self._buffer = np.concatenate([*parts, self._timeline.extend_gap(now_s)])

    def _release_samples(self, count: int) -> list[Chunk]:
        samples, self._buffer = self._buffer[:count], self._buffer[count:]
        return self._resampler.push(Chunk(samples)) if len(samples) else []


class _SensorConnection:
    """A thread that keeps one sensor streaming. In `arrivals`, None marks each start of the stream."""

    def __init__(self, sensor_id: str, adapter: BluetoothAdapter) -> None:
        self.name, self.error = sensor_id, ""
        self.arrivals: deque[tuple[float, polar.EcgFrame] | None] = deque()
        self._adapter = adapter
        self._address: str | None = None
        self._messages: list[bytes] = []
        self._received_at_s = 0.0
        self._close_event = threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._run()), name="bluetooth", daemon=True)

    def start(self) -> None:
        # A sensor that is never told to stop stays on until its battery is empty.
        atexit.register(self.close)
        self._thread.start()

    def close(self) -> None:
        self._close_event.set()
        if self._thread.is_alive():
            self._thread.join()
        atexit.unregister(self.close)

    async def _run(self) -> None:
        task = asyncio.create_task(self._maintain_stream())
        while not self._close_event.is_set() and not task.done():
            await asyncio.sleep(POLL_INTERVAL_S)
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task

    async def _maintain_stream(self) -> None:
        while not self._close_event.is_set():
            try:
                # The address is resolved once, so that another person's sensor never replaces this one.
                self._address = self._address or await self._find_address()
                async with self._adapter.connect_device(self._address) as client:
                    await self._stream_ecg(client)
            except Exception as error:  # Bluetooth backends raise their own types; each must lead to a retry.
                self.error = f"{self.name}: {str(error) or type(error).__name__}"
            await asyncio.sleep(RETRY_INTERVAL_S)

    async def _find_address(self) -> str:
        sensors = await _scan_sensors(self._adapter)
        for address, name in sensors:
            if self.name.strip().casefold() in {key.casefold() for key in (address, name, name.split()[-1])}:
                self.name = name
                return address
        in_range = ", ".join(sensor.name for sensor in sensors) or "none"
        raise EcgError(f"sensor not found (in range: {in_range}); it is on only while the strap is worn")

    async def _stream_ecg(self, client: GattClient) -> None:
        await client.start_notify(polar.CONTROL_UUID, lambda _, message: self._messages.append(bytes(message)))
        self.arrivals.append(None)
        await client.start_notify(polar.DATA_UUID, self._on_data)
        try:
            status = await self._send_command(client, polar.START_COMMAND)
            if status not in (polar.SUCCESS, polar.ALREADY_IN_STATE):
                raise EcgError(
                    f"starting the ECG failed with status {status} ({polar.STATUS_NAMES.get(status, 'unknown')})"
                )
            self._received_at_s = get_monotonic_s()
            while client.is_connected:
                if any(map(polar.is_ecg_stopped, self._messages)):
                    raise EcgError("the sensor stopped the ECG")
                if get_monotonic_s() - self._received_at_s > FRAME_TIMEOUT_S:
                    raise EcgError(f"no ECG received for {FRAME_TIMEOUT_S:g} s")
                await asyncio.sleep(POLL_INTERVAL_S)
            raise EcgError("the Bluetooth connection was lost")
        finally:
            if client.is_connected:
                with suppress(EcgError):
                    await self._send_command(client, polar.STOP_COMMAND)

    async def _send_command(self, client: GattClient, command: bytes) -> int:
        """Return the status of the sensor's response."""
        self._messages.clear()
        with suppress(TimeoutError):
            async with asyncio.timeout(RESPONSE_TIMEOUT_S):
                await client.write_gatt_char(polar.CONTROL_UUID, command, response=True)
                while True:
                    for message in self._messages:
                        if (status := polar.parse_status(message, command)) is not None:
                            return status
                    await asyncio.sleep(POLL_INTERVAL_S)
        raise EcgError(f"no response to command {command[0]} within {RESPONSE_TIMEOUT_S:g} s")

    def _on_data(self, _: Any, data: bytearray) -> None:
        if frame := polar.decode_ecg_frame(bytes(data)):
            self._received_at_s, self.error = get_monotonic_s(), ""
            self.arrivals.append((self._received_at_s, frame))
