"""Run the benchmarks, idle and while 16 beds are monitored, and print a Markdown table for each topic."""

import argparse
import os
import pickle
import subprocess
import sys
import tempfile
from importlib import import_module
from itertools import zip_longest
from pathlib import Path

from benchmarks import inputs
from benchmarks.timing import SKIP_PEERS_VARIABLE, BenchmarkResult

TOPICS = ("reader", "window", "live", "review", "training", "files", "records", "explore")
CONDITIONS = {"idle": "Idle", "beds": "With 16 beds"}


def format_table(results: dict[str, list[BenchmarkResult]]) -> str:
    """Format one column for each condition. The peer's value is that of the first."""

    def format_value(value: float | None, unit: str) -> str:
        return "" if value is None else f"{value:,.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"

    rows = [["Feature", "Through", "Size", *map(CONDITIONS.get, results), "Target", "Peer", "Peer's", "Peer ÷ ours"]]
    rows.append(["---"] * len(rows[0]))
    for row, *others in zip_longest(*results.values()):
        values = [format_value(item and item.value, row.unit) for item in (row, *others)]
        ratio = "" if row.peer_value is None else f"{row.peer_value / row.value:.3g}"
        peer = [row.peer, format_value(row.peer_value, row.unit), ratio]
        rows.append([row.feature, row.interface, row.size, *values, row.target, *peer])
    return "\n".join(f"| {' | '.join(cells)} |" for cells in rows)


def measure_topic(topic: str, condition: str) -> list[BenchmarkResult]:
    """Run `topic` in a process of its own, so that the other topics add nothing to its time and memory."""
    with tempfile.TemporaryDirectory() as name:
        output_path = Path(name, "results.pickle")
        command = [sys.executable, "-m", "benchmarks", topic, "--worker", output_path]
        if condition == "idle":
            subprocess.run(command, check=True)
        else:
            from benchmarks.live import monitor_beds

            with monitor_beds(Path(name, "beds")):
                subprocess.run(command, check=True, env=os.environ | {SKIP_PEERS_VARIABLE: "1"})
        return pickle.loads(output_path.read_bytes())


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("topics", nargs="*", choices=TOPICS, help="by default all")
    parser.add_argument("--only", choices=CONDITIONS, help="run under one condition")
    parser.add_argument(
        "--sizes", nargs="+", choices=inputs.SIZE_NAMES, help="by default all; strip includes the fixed-size inputs"
    )
    parser.add_argument("--records", type=Path, metavar="DIR", help="WFDB records to join into the long inputs")
    parser.add_argument("--cache", type=Path, metavar="DIR", help="keep the inputs here for the next run")
    parser.add_argument("--worker", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        if arguments.worker:
            results = import_module(f"benchmarks.{arguments.topics[0]}").run_benchmarks(Path(directory))
            arguments.worker.write_bytes(pickle.dumps(list(results)))
            return
        inputs.configure_inputs(arguments.cache or Path(directory), arguments.records, arguments.sizes)
        for topic in arguments.topics or TOPICS:
            # `live` monitors beds of its own.
            conditions = ["idle"] if topic == "live" else [arguments.only] if arguments.only else CONDITIONS
            table = format_table({condition: measure_topic(topic, condition) for condition in conditions})
            print(f"\n## {topic.capitalize()}\n\n{table}", flush=True)


if __name__ == "__main__":
    main()
