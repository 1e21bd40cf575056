"""Shows a source's signal and heart rate before it is connected to a bed. Nothing is stored, and nothing alarms."""

from ecgwin.analysis.alarms.limits import DEFAULT_LIMITS
from ecgwin.devices.source import POLL_INTERVAL_S, SignalSource, StreamInfo
from ecgwin.monitoring.acquisition import Acquisition
from ecgwin.monitoring.analysis_host import AnalysisHost
from ecgwin.monitoring.live_analysis import STEP_S, LiveAnalysis
from ecgwin.monitoring.signal_buffer import SignalBuffer
from ecgwin.monitoring.status import NO_VITALS, BedStatus
from ecgwin.monitoring.trend_buffer import TrendBuffer
from ecgwin.monitoring.worker import Worker


class _PreviewStream:
    def __init__(self, stream_info: StreamInfo) -> None:
        self.signal_buffer = SignalBuffer(stream_info)
        self.analysis = LiveAnalysis(AnalysisHost(), self.signal_buffer, TrendBuffer(), lambda _: None)
        self._worker = Worker("preview", STEP_S, lambda: self.analysis.process_pending(DEFAULT_LIMITS, None, False))
        self._worker.start()

    def has_backlog(self, is_paced: bool) -> bool:
        return False

    def end_stream(self) -> None:
        self.analysis.finished.set()
        self._worker.stop()


class SourcePreview:
    def __init__(self) -> None:
        self._acquisition: Acquisition | None = None

    @property
    def signal_buffer(self) -> SignalBuffer | None:
        return self._acquisition.receiver.signal_buffer if self._acquisition and self._acquisition.receiver else None

    def connect_source(self, source: SignalSource) -> None:
        def start_stream(acquisition: Acquisition, stream_info: StreamInfo) -> None:
            acquisition.receiver = _PreviewStream(stream_info)

        self.disconnect_source()
        self._acquisition = Acquisition(source, start_stream, lambda: POLL_INTERVAL_S, self._acquisition, None)
        self._acquisition.start()

    def disconnect_source(self) -> None:
        if self._acquisition:
            self._acquisition.stop()

    def close(self) -> None:
        """Block until the device is released."""
        if self._acquisition:
            self._acquisition.stop()
            self._acquisition.wait_until_stopped()

    def get_status(self) -> BedStatus:
        if not (acquisition := self._acquisition):
            return BedStatus()
        receiver = acquisition.receiver
        return BedStatus(
            connection_state=acquisition.connection_state,
            message=acquisition.message,
            stream_info=receiver.signal_buffer.stream_info if receiver else None,
            measured_hz=acquisition.source.measured_hz,
            vitals=receiver.analysis.get_vitals() if receiver else NO_VITALS,
            notices=acquisition.source.notices,
        )
