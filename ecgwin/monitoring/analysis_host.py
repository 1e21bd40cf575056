"""Where the beds' analyzers run: on the station's analysis thread, or in a child process.

An analyzer releases the GIL hundreds of times per push, and waits each time for any busy thread. Beside a window and
its background tasks that would delay both alarms and frames, so the window uses the child process.
"""

import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING, Concatenate

from ecgwin.analysis.alarms.limits import AlarmLimits
from ecgwin.analysis.classification.classifier_head import ClassifierHead
from ecgwin.core.errors import EcgError
from ecgwin.core.recording import Lead
from ecgwin.core.results import Beats, Intervals
from ecgwin.devices.source import Chunk, StreamInfo
from ecgwin.monitoring.child_process import ChildProcess
from ecgwin.monitoring.measurements import measure_median_beat

if TYPE_CHECKING:
    from ecgwin.analysis.streaming import Analyzer, Update

REPLY_TIMEOUT_S = 30.0
"""Includes the start of the child process on a loaded computer. A stall raises a fault well before it."""


class Analyzers:
    """One analyzer per stream ID. One that raises is discarded."""

    def __init__(self) -> None:
        self._analyzers: dict[int, Analyzer] = {}

    def open_stream(self, stream_id: int, stream_info: StreamInfo, head: ClassifierHead | None) -> None:
        # Imported lazily, so that window startup does not wait for the networks.
        from ecgwin.analysis.streaming import Analyzer

        self._analyzers[stream_id] = Analyzer(
            stream_info.rate_hz, calibrated=stream_info.calibrated, lead_name=stream_info.lead, head=head
        )

    def push_chunk(self, stream_id: int, chunk: Chunk, limits: AlarmLimits) -> Update:
        analyzer = self._analyzers.pop(stream_id)
        analyzer.limits = limits
        update = analyzer.push(chunk.samples, lead_off=chunk.lead_off)
        self._analyzers[stream_id] = analyzer
        return update

    def finish_stream(self, stream_id: int) -> Update:
        return self._analyzers.pop(stream_id).finish()

    def measure_beats(self, lead: Lead, beats: Beats) -> tuple[Intervals, float | None]:
        return measure_median_beat(lead, beats)


class AnalysisHost:
    """Calls methods of `Analyzers` on the calling thread."""

    def __init__(self) -> None:
        self._analyzers = Analyzers()

    def call_method[**P, R](self, method: Callable[Concatenate[Analyzers, P], R], *args: P.args, **kw: P.kwargs) -> R:
        return method(self._analyzers, *args, **kw)

    def close(self) -> None:
        pass


class ProcessAnalysisHost(AnalysisHost):
    """Calls them in a child process. If that dies, each stream's next call raises, and its bed opens it again."""

    def __init__(self) -> None:
        self._child = ChildProcess("analysis", _serve_calls)

    def call_method[**P, R](self, method: Callable[Concatenate[Analyzers, P], R], *args: P.args, **kw: P.kwargs) -> R:
        result: R | Exception = self._child.send_request((method, args, kw), REPLY_TIMEOUT_S)
        if isinstance(result, Exception):
            raise result
        return result

    def close(self) -> None:
        self._child.close()


def _serve_calls(pipe: Connection) -> None:
    analyzers = Analyzers()
    while True:
        method, args, kwargs = pipe.recv()
        try:
            result = method(analyzers, *args, **kwargs)
        except EcgError as error:
            result = error
        except Exception:
            # Pickling would drop the traceback, and fails for some exception types.
            result = ChildProcessError(traceback.format_exc())
        pipe.send(result)
