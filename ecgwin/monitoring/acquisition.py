"""The thread that opens a source and delivers its samples to the current receiver."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from datetime import timedelta
from typing import Protocol

from ecgwin.core.errors import EcgError
from ecgwin.core.progress import Cancelled
from ecgwin.devices.source import POLL_INTERVAL_S, Chunk, PacedSource, SignalSource, StreamInfo
from ecgwin.monitoring.live_analysis import LiveAnalysis
from ecgwin.monitoring.patient_monitor import STALL_TIMEOUT_S
from ecgwin.monitoring.signal_buffer import SignalBuffer
from ecgwin.monitoring.sleep import inhibit_sleep
from ecgwin.monitoring.status import ConnectionState

_MAX_CHUNK_S = 10.0
_BURST_S = 1.0
"""A longer chunk is a backlog or a long gap, and may block until analysis and storage catch up."""
_FAST_DEVICE_HZ = 400
"""A faster device is always read every `POLL_INTERVAL_S`, or it could overflow the serial driver's buffer."""

_log = logging.getLogger(__name__)


class SampleReceiver(Protocol):
    signal_buffer: SignalBuffer
    analysis: LiveAnalysis

    def has_backlog(self, is_paced: bool) -> bool: ...

    def end_stream(self) -> None: ...


class Acquisition:
    """Each bed has its own thread, because opening a device blocks and a failing one must not delay the others.

    `receiver` may be replaced while `lock` is held; each sample goes to exactly one of the two. The thread
    first waits for `previous` to stop, since it may hold the same port.
    """

    def __init__(
        self,
        source: SignalSource,
        on_open: Callable[[Acquisition, StreamInfo], None],
        get_poll_interval_s: Callable[[], float],
        previous: Acquisition | None,
        max_duration_s: float | None,
    ) -> None:
        self.source = source
        self.lock = threading.Lock()
        self.receiver: SampleReceiver | None = None
        self.connection_state, self.message = ConnectionState.CONNECTING, "Connecting"
        self.sleep_inhibitor_failed = False
        self._on_open, self._get_poll_interval_s = on_open, get_poll_interval_s
        self._previous_acquisition, self._max_duration_s = previous, max_duration_s
        self._stop_event = threading.Event()
        self._is_delivering = True
        self._thread = threading.Thread(target=self._run, name="acquisition", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stop_event.set()

    @property
    def stopped(self) -> bool:
        return self._stop_event.is_set()

    @property
    def is_streaming(self) -> bool:
        """Whether a replacement for `receiver` would receive samples. Read it while holding `lock`."""
        return self._is_delivering and not self.stopped and self.receiver is not None

    def wait_until_stopped(self) -> None:
        self._thread.join()

    def _run(self) -> None:
        if self._previous_acquisition:
            self._previous_acquisition.wait_until_stopped()
            self._previous_acquisition = None
        # A simulation or replay resumes after sleep with nothing lost.
        with nullcontext(True) if isinstance(self.source, PacedSource) else inhibit_sleep() as is_inhibited:
            self.sleep_inhibitor_failed = not is_inhibited
            state, message = self._acquire_samples()
        with self.lock:
            self._is_delivering = False
        if self.receiver:
            self.receiver.end_stream()
            self.receiver.analysis.finished.wait(STALL_TIMEOUT_S)
        self.message, self.connection_state, self.sleep_inhibitor_failed = message, state, False

    def _acquire_samples(self) -> tuple[ConnectionState, str]:
        """Read the source until it ends, and return the final connection state and its message."""
        try:
            try:
                stream_info = self.source.open(self._report_status)
                self._on_open(self, stream_info)
                self._read_source(stream_info)
            finally:
                self.source.close()
        except Cancelled:
            return ConnectionState.IDLE, ""
        except (EcgError, OSError) as error:
            return ConnectionState.FAILED, str(error)
        except Exception as error:
            _log.exception("Acquisition failed")
            return ConnectionState.FAILED, f"The source failed ({type(error).__name__})"
        return ConnectionState.IDLE if self.stopped else ConnectionState.ENDED, ""

    def _report_status(self, text: str) -> None:
        if self.stopped:
            raise Cancelled
        self.message = text

    def _read_source(self, stream_info: StreamInfo) -> None:
        source, is_first_read = self.source, not isinstance(self.source, PacedSource)
        while not self.stopped and not source.ended and self._get_remaining_samples() != 0:
            chunks = source.read()
            if is_first_read and self.receiver:
                # These samples were buffered during device detection.
                age_s = sum(len(chunk.samples) for chunk in chunks) / stream_info.rate_hz
                self.receiver.signal_buffer.started_at -= timedelta(seconds=age_s)
            is_first_read = False
            self._deliver_chunks(chunks, stream_info.rate_hz)
            self.message = source.connection_error
            self.connection_state = ConnectionState.RECONNECTING if self.message else ConnectionState.LIVE
            if not source.has_backlog:
                time.sleep(POLL_INTERVAL_S if stream_info.rate_hz > _FAST_DEVICE_HZ else self._get_poll_interval_s())
        self._deliver_chunks(source.flush(), stream_info.rate_hz)

    def _get_remaining_samples(self) -> int | None:
        if self._max_duration_s is None or not self.receiver:
            return None
        signal_buffer = self.receiver.signal_buffer
        return max(round(self._max_duration_s * signal_buffer.stream_info.rate_hz) - signal_buffer.sample_count, 0)

    def _deliver_chunks(self, chunks: list[Chunk], rate_hz: float) -> None:
        assert self.receiver
        self.receiver.signal_buffer.add_notices(self.source.notices)
        is_paced = isinstance(self.source, PacedSource)
        for chunk in chunks:
            samples, step = chunk.samples[: self._get_remaining_samples()], round(_MAX_CHUNK_S * rate_hz)
            can_wait = is_paced or len(samples) > _BURST_S * rate_hz
            for start in range(0, len(samples), step):
                while can_wait and not self.stopped and self.receiver.has_backlog(is_paced):
                    time.sleep(2 * POLL_INTERVAL_S)
                with self.lock:
                    part = replace(chunk, samples=samples[start : start + step])
                    self.receiver.signal_buffer.append_chunk(part)
