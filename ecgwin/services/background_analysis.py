"""Analyzes the worklist's studies in a low-priority child process, which cannot delay the monitor's threads."""

import multiprocessing
import os
import signal
import sys
from contextlib import closing, suppress
from multiprocessing.connection import Connection
from pathlib import Path

from ecgwin.core.errors import EcgError
from ecgwin.core.progress import Progress, make_partial_progress
from ecgwin.core.recording import Recording
from ecgwin.core.results import Reading
from ecgwin.review.session import ReviewSession
from ecgwin.services.analysis import ANALYSIS_FRACTION, AnalysisRequest, store_analysis
from ecgwin.storage.signal_file import SignalFile
from ecgwin.storage.store import Store

MAX_IN_PROCESS_S = 150
"""Up to this much signal, summed over the leads, the analysis costs less than starting a process."""
_POLL_INTERVAL_S = 0.1
_NICENESS = 10
_BELOW_NORMAL_PRIORITY_CLASS = 0x4000


def assess_study(store: Store, recording_id: int, progress: Progress) -> None:
    """Analyze a study unless it has a result, and store its findings and urgency."""
    session = ReviewSession.get_shared(store, recording_id)
    if not session.is_analyzed:
        request = AnalysisRequest.from_session(session)
        result: Reading | None
        if sum(lead.duration_s for lead in session.recording.leads) <= MAX_IN_PROCESS_S:
            result = request.run(session.recording, progress)
        else:
            result = _run_in_child(session, request, make_partial_progress(progress, 0, 1, ANALYSIS_FRACTION))
        # Review may have analyzed it meanwhile, and replacing that result would outdate its report.
        if result and not session.is_analyzed:
            store_analysis(session, result, progress)
    store.results.save_summary(recording_id, session.reading)


def _run_in_child(session: ReviewSession, request: AnalysisRequest, progress: Progress) -> Reading | None:
    """Return the result, or None as soon as `session` has one from elsewhere."""
    context = multiprocessing.get_context("spawn")
    pipe, child_pipe = context.Pipe(duplex=False)
    with closing(session.store.files.open(session.recording_id)) as file, child_pipe:
        arguments = child_pipe, file.path, file.key, request
        process = context.Process(target=_analyze_file, args=arguments, name="analysis", daemon=True)
        process.start()
    message: float | Reading | str = 0.0
    try:
        while isinstance(message, float) and not session.is_analyzed:
            progress(message)
            if pipe.poll(_POLL_INTERVAL_S):
                message = pipe.recv()
    except EOFError:
        message = "the analysis process ended unexpectedly"
    finally:
        process.kill()
        process.join()
        pipe.close()
    if isinstance(message, str):
        raise EcgError(message)
    return message if isinstance(message, Reading) else None


def _analyze_file(pipe: Connection, path: Path, key: str | None, request: AnalysisRequest) -> None:
    """Send progress fractions, then the result or an error message."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    _lower_priority()
    with suppress(ConnectionError):
        try:
            with closing(SignalFile(path, key)) as file:
                pipe.send(request.run(Recording(file.load_leads()), lambda fraction: pipe.send(float(fraction))))
        except EcgError as error:
            pipe.send(str(error))


def _lower_priority() -> None:
    if sys.platform == "win32":
        import ctypes

        current_process = ctypes.c_void_p(-1)
        ctypes.windll.kernel32.SetPriorityClass(current_process, _BELOW_NORMAL_PRIORITY_CLASS)
    else:
        os.nice(_NICENESS)
