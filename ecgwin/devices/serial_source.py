"""An ECG board on a serial port."""

import threading
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from ecgwin.core.errors import EcgError
from ecgwin.core.progress import Cancelled
from ecgwin.core.signal_warnings import SignalWarning
from ecgwin.devices import rate
from ecgwin.devices.autodetect import DetectedBoard, detect_board, list_candidate_bauds
from ecgwin.devices.boards import BOARDS
from ecgwin.devices.port import SerialConnection, list_ports
from ecgwin.devices.postprocessing import ChunkResampler, SaturationDetector
from ecgwin.devices.protocols.decoder import LEAD_OFF
from ecgwin.devices.source import Chunk, Notice, NoticeKind, SignalSource, StreamInfo, get_monotonic_s, validate_rate
from ecgwin.devices.timeline import GAP_TIMEOUT_S, Timeline

MIN_BAUD, MAX_BAUD = 300, 12_000_000
RETRY_INTERVAL_S = 0.5
SILENCE_TIMEOUT_S = 5.0
"""A board that needs a handshake and is silent for this time has probably been power-cycled."""
MAX_NATIVE_RATE_HZ = 2000.0
"""Faster boards are downsampled to about 1000 Hz, far above an ECG amplifier's bandwidth."""
MAX_DRIFT_S = 5.0
"""The offset between sample time and the computer's clock above which drift is reported."""
_LEAD_OFF_NOTICE = Notice(NoticeKind.LEAD_OFF, "A lead is off: attach the electrodes")
_STEADY_RATE_TIMEOUT_S, _MEASUREMENT_TIMEOUT_S = 9.0, 30.0
_NO_SAMPLES = np.empty(0, np.float32)


class SerialSource(SignalSource):
    """Arguments that are None are detected or measured. A given `rate_hz` overrides the measurement.

    `last_detected` is the `(kind, baud)` of the previous connection, which is tried first.
    """

    def __init__(
        self,
        port: str,
        kind: str | None = None,
        baud: int | None = None,
        rate_hz: float | None = None,
        *,
        last_detected: tuple[str, int] | None = None,
    ) -> None:
        if kind is not None and kind not in BOARDS:
            raise EcgError(f"device must be one of {', '.join(BOARDS)}, got {kind!r}")
        if baud is not None and not MIN_BAUD <= baud <= MAX_BAUD:
            raise EcgError(f"baud rate must be {MIN_BAUD} to {MAX_BAUD}, got {baud}")
        self.port, self.kind, self.baud = port, kind, baud
        self._stated_hz = None if rate_hz is None else validate_rate(rate_hz)
        self._last_detected = last_detected if last_detected and last_detected[0] in BOARDS else None
        self._connection: SerialConnection | None = None
        self._reconnected: tuple[SerialConnection, DetectedBoard] | None = None
        self._reconnect_thread: threading.Thread | None = None
        self._close_event = threading.Event()
        self._rate_mismatch_since_s: float | None = None
        self._rate_notice: Notice | None = None
        self._drift_s = self._drift_duration_s = 0.0

    def open(self, report: Callable[[str], None]) -> StreamInfo:
        self._identity = next((port_info.identity for port_info in list_ports() if port_info.path == self.port), "")
        step = "Opening the port"

        def report_step(text: str | None = None) -> None:
            nonlocal step
            report(step := text or step)

        self._connection, detected = self._connect_board(self.port, report_step)
        self.kind, self.baud, self._decoder = detected.kind, self._connection.baud, detected.decoder
        device_hz = self._stated_hz or self._measure_rate(self._connection, detected, report_step)
        self._rate_hz = device_hz / round(device_hz / 1000) if device_hz > MAX_NATIVE_RATE_HZ else device_hz
        first_s, first_samples = detected.arrivals[0]
        self._timeline = Timeline(
            device_hz,
            first_s - len(first_samples) / device_hz,
            counter_period=self._decoder.counter_period,
            is_clocked=self._decoder.is_clocked,
        )
        self._saturation, self._resampler = (SaturationDetector(device_hz), ChunkResampler(device_hz, self._rate_hz))
        self._pending_arrivals, self._received_at_s = detected.arrivals, get_monotonic_s()
        self._drift_updated_at_s = first_s
        return StreamInfo(f"{BOARDS[detected.kind].title} on {self.port}", self._rate_hz, self._decoder.calibrated)

    def read(self) -> list[Chunk]:
        if self._reconnected:
            (self._connection, detected), self._reconnected = self._reconnected, None
            self._decoder, self._pending_arrivals, self.connection_error = (detected.decoder, detected.arrivals, "")
            self._received_at_s = get_monotonic_s()
            self._timeline.restart_counter()
        samples = self._decoder.decode_bytes(data) if (data := self._receive_bytes()) else _NO_SAMPLES
        if len(samples):
            self._received_at_s = get_monotonic_s()
        arrivals, self._pending_arrivals = [*self._pending_arrivals, (get_monotonic_s(), samples)], []
        chunks = self._process_chunks([chunk for arrival in arrivals for chunk in self._timeline.push(*arrival)])
        chunks += self._track_rate()
        self.notices = tuple(filter(None, (self._rate_notice, self._measure_drift())))
        return chunks

    def flush(self) -> list[Chunk]:
        chunks = self._process_chunks(self._timeline.flush())
        chunks += [output_chunk for chunk in self._saturation.flush() for output_chunk in self._resampler.push(chunk)]
        return chunks + self._resampler.flush()

    def close(self) -> None:
        self._close_event.set()
        if self._reconnect_thread:
            self._reconnect_thread.join()
        for connection in self._connection, self._reconnected and self._reconnected[0]:
            if connection:
                connection.close(BOARDS[self.kind].stop_command if self.kind else b"")
        self._connection = self._reconnected = None

    def _connect_board(self, path: str, report_step: Callable[..., None]) -> tuple[SerialConnection, DetectedBoard]:
        preferred_kinds = [self._last_detected[0]] if self._last_detected else []
        kinds = [self.kind] if self.kind else list(dict.fromkeys([*preferred_kinds, *BOARDS]))
        bauds = list_candidate_bauds(self.kind, self.baud, self._last_detected)
        connection = SerialConnection(path, bauds[0], report_step)
        try:
            return connection, detect_board(connection, kinds, bauds, report_step)
        except BaseException:
            connection.close()
            raise

    def _measure_rate(
        self, connection: SerialConnection, detected: DetectedBoard, report_step: Callable[[str], None]
    ) -> float:
        """Return the board's rate, and add what it sends meanwhile to `detected.arrivals`."""
        meter, started_s, lead_off = rate.RateMeter(rate.MIN_WINDOW_S), get_monotonic_s(), False
        for data in connection.poll_data(_MEASUREMENT_TIMEOUT_S):
            report_step("Measuring the sampling rate")
            self.notices = (_LEAD_OFF_NOTICE,) if lead_off else ()
            if not len(samples := detected.decoder.decode_bytes(data)):
                continue
            detected.arrivals.append((now_s := get_monotonic_s(), samples))
            if lead_off := not detected.decoder.is_clocked and LEAD_OFF in samples:
                meter.reset_window()
                continue
            meter.add_samples(now_s, len(samples))
            if measured_hz := meter.estimate_rate_hz(require_steady=now_s - started_s < _STEADY_RATE_TIMEOUT_S):
                self.measured_hz = measured_hz
                return validate_rate(rate.snap_to_nominal_rate(measured_hz, detected.decoder.rates_hz))
        self.notices = ()
        cause = "a lead is off" if lead_off else "the samples stopped"
        raise EcgError(f"{self.port}: {cause}, so the sampling rate can't be measured; retry, or specify the rate")

    def _receive_bytes(self) -> bytes:
        if not self._connection:
            return b""
        try:
            data = self._connection.read()
            if (
                not data
                and self.kind
                and BOARDS[self.kind].handshake
                and get_monotonic_s() - self._received_at_s > SILENCE_TIMEOUT_S
            ):
                raise EcgError(f"{self.port}: the device has stopped sending")
        except EcgError as error:
            self._connection.close()
            self._connection, self.connection_error = None, f"{error}; reconnecting"
            self._reconnect_thread = threading.Thread(target=self._reconnect_board, name="reconnection", daemon=True)
            self._reconnect_thread.start()
            return b""
        return data

    def _reconnect_board(self) -> None:
        """Runs in its own thread, since a handshake takes seconds and `read` must keep extending the gap."""

        def stop_if_closing(_: str = "") -> None:
            if self._close_event.is_set():
                raise Cancelled

        while not self._reconnected and not self._close_event.wait(RETRY_INTERVAL_S):
            # Another board at the same path may be on another patient; the same board may have a new path.
            paths = (
                [port_info.path for port_info in list_ports() if port_info.identity == self._identity]
                if self._identity
                else [self.port]
            )
            if len(paths) == 1 or self.port in paths:
                with suppress(EcgError, Cancelled):
                    self._reconnected = self._connect_board(
                        self.port if self.port in paths else paths[0], stop_if_closing
                    )

    def _process_chunks(self, chunks: list[Chunk]) -> list[Chunk]:
        chunks = [
            output_chunk for chunk in chunks for output_chunk in self._saturation.push(chunk, self._decoder.rails)
        ]
        return [output_chunk for chunk in chunks for output_chunk in self._resampler.push(chunk)]

    def _track_rate(self) -> list[Chunk]:
        """Warn if the measured rate differs from the stated one; without a stated one, resample."""
        self.measured_hz = measured_hz = self._timeline.measured_hz or self.measured_hz
        if not measured_hz or abs(measured_hz / self._resampler.from_hz - 1) <= rate.RATE_TOLERANCE:
            self._rate_mismatch_since_s = None
            self._rate_notice = None if self._stated_hz else self._rate_notice
            return []
        if self._stated_hz:
            self._rate_notice = Notice(
                NoticeKind.WRONG_RATE, SignalWarning.WRONG_RATE.format(measured_hz, self._stated_hz)
            )
            return []
        self._rate_mismatch_since_s = self._rate_mismatch_since_s or get_monotonic_s()
        if get_monotonic_s() - self._rate_mismatch_since_s < rate.MIN_WINDOW_S:
            return []
        self._rate_notice = Notice(NoticeKind.RATE_CHANGED, SignalWarning.RATE_CHANGED.format(measured_hz))
        previous_resampler, self._resampler = self._resampler, ChunkResampler(measured_hz, self._rate_hz)
        self._timeline.rate_hz = measured_hz
        return previous_resampler.flush()

    def _measure_drift(self) -> Notice | None:
        """Integrate a rate error that is within `rate.RATE_TOLERANCE`, and is therefore not corrected."""
        now_s = get_monotonic_s()
        # A longer interval is a suspension of the computer, which is stored as a gap.
        elapsed_s, self._drift_updated_at_s = min(now_s - self._drift_updated_at_s, GAP_TIMEOUT_S), now_s
        rate_error = self.measured_hz / self._resampler.from_hz - 1 if self.measured_hz else None
        is_streaming = now_s - self._received_at_s < GAP_TIMEOUT_S
        if rate_error is not None and abs(rate_error) <= rate.RATE_TOLERANCE and is_streaming:
            self._drift_s += rate_error * elapsed_s
            self._drift_duration_s += elapsed_s
        if abs(self._drift_s) <= MAX_DRIFT_S:
            return None
        drift_s_per_hour = 3600 * abs(self._drift_s) / self._drift_duration_s
        template = SignalWarning.CLOCK_FAST if self._drift_s > 0 else SignalWarning.CLOCK_SLOW
        return Notice(NoticeKind.CLOCK_DRIFT, template.format(drift_s_per_hour))
