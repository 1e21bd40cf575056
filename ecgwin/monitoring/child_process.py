"""A child process that answers requests over a pipe."""

import multiprocessing
import signal
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any


class ChildProcess:
    """For use by one thread. The child starts on the first request, and again after a failure.

    It runs `serve(pipe)`, which must be picklable, until the parent closes the pipe or is killed.
    """

    def __init__(self, name: str, serve: Callable[[Connection], None]) -> None:
        self._name, self._serve = name, serve
        self._child: tuple[BaseProcess, Any] | None = None

    def send_request(self, request: object, timeout_s: float) -> Any:
        """Return the reply. If the child ends or exceeds `timeout_s`, kill it and raise `ChildProcessError`."""
        try:
            _, pipe = self._child = self._child or self._start_child()
            pipe.send(request)
            if pipe.poll(timeout_s):
                return pipe.recv()
            cause = f"did not respond within {timeout_s:g} s"
        except (EOFError, OSError) as error:
            cause = f"failed ({type(error).__name__})"
        self.close()
        raise ChildProcessError(f"the {self._name} process {cause}")

    def close(self) -> None:
        if child := self._child:
            (process, pipe), self._child = child, None
            process.kill()
            process.join()
            pipe.close()

    def _start_child(self) -> tuple[BaseProcess, Any]:
        context = multiprocessing.get_context("spawn")
        pipe, child_pipe = context.Pipe()
        with child_pipe:
            process = context.Process(target=_run_child, args=(self._serve, child_pipe), name=self._name, daemon=True)
            process.start()
        return process, pipe


def _run_child(serve: Callable[[Connection], None], pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    with suppress(EOFError, ConnectionError):
        serve(pipe)
