"""The benchmark result type, and timers for functions and processes."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

ECGWIN = (sys.executable, "-m", "ecgwin")
SKIP_PEERS_VARIABLE = "ECGWIN_BENCHMARK_SKIP_PEERS"


@dataclass(frozen=True)
class BenchmarkResult:
    """One measurement, with the peer's from the same run if there is one."""

    feature: str
    interface: str
    size: str
    value: float
    unit: str = "s"
    target: str = ""
    peer: str = ""
    peer_value: float | None = None


def measure_best_time(repeats: int, operation: Callable[[], object]) -> float:
    """Return the shortest of several runs, in seconds."""
    seconds = []
    for _ in range(repeats):
        started = time.perf_counter()
        operation()
        seconds.append(time.perf_counter() - started)
    return min(seconds)


def should_measure_peers() -> bool:
    """Return False in the run with monitored beds, whose table shows the idle run's peers."""
    return not os.environ.get(SKIP_PEERS_VARIABLE)


def measure_peer_time(operation: Callable[[], object], repeats: int = 1) -> float | None:
    return measure_best_time(repeats, operation) if should_measure_peers() else None


def measure_command_time(*arguments: object, repeats: int = 1) -> float:
    """Return the shortest time in seconds of the whole process `ecgwin ARGUMENTS`."""
    return min(run_process([*ECGWIN, *arguments])[0] for _ in range(repeats))


# On Linux a child inherits its parent's peak memory, so a small launcher starts the command.
_LAUNCHER_CODE = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


def run_process(command: Sequence[object]) -> tuple[float, float]:
    """Return a whole process's seconds and peak megabytes. Needs Linux."""
    arguments = [sys.executable, "-c", _LAUNCHER_CODE, *map(str, command)]
    seconds, megabytes = subprocess.run(arguments, stdout=subprocess.PIPE, check=True).stdout.split()
    return float(seconds), float(megabytes)
