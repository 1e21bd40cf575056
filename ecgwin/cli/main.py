"""The `ecgwin` command. Only the selected subcommand's module is imported, so that help is instant."""

import argparse
import io
import math
import sys
from collections.abc import Sequence
from importlib import import_module

from ecgwin import __version__
from ecgwin.core.errors import EcgError

COMMANDS = {
    "analyze": ("ecgwin.cli.analyze", "analyze ECG files for beats, rhythms and alarms"),
    "record": ("ecgwin.cli.record", "record from a serial port, with no window"),
    "list": ("ecgwin.cli.list_recordings", "list stored recordings"),
    "import": ("ecgwin.cli.import_files", "store ECG files in a patient's record"),
    "export": ("ecgwin.cli.export", "write a stored recording as a file or a report"),
    "train": ("ecgwin.cli.train", "train a network"),
    "evaluate": ("ecgwin.cli.evaluate", "score a model on annotated records, as ANSI/AAMI EC57 does"),
    "fetch": ("ecgwin.cli.fetch", "download a PhysioNet database"),
    "pca": ("ecgwin.cli.pca", "compare groups by the principal components of their ST-T segments"),
    "manifold": ("ecgwin.cli.manifold", "embed recordings by Laplacian eigenmaps"),
}
EXIT_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    _escape_unencodable_output()
    argument_list = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(
        prog="ecgwin",
        description="Monitor, review and label ECGs. With no command, opens the window.",
        epilog="ECGWin is not a certified medical device.",
    )
    parser.add_argument("--version", action="version", version=f"ECGWin {__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND")
    parser.set_defaults(run=_open_window)
    for name, (module_name, summary) in COMMANDS.items():
        subparser = subparsers.add_parser(name, help=summary, description=summary)
        if argument_list[:1] == [name]:
            module = import_module(module_name)
            module.add_arguments(subparser)
            subparser.set_defaults(run=module.run)
    arguments = parser.parse_args(argument_list)
    try:
        _check_finite_options(arguments)
        return int(arguments.run(arguments))
    except (EcgError, OSError) as error:
        print_error(error)
        return 1
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED


def print_error(message: object) -> None:
    """Print a message to stderr as one line."""
    print("ecgwin:", " ".join(str(message).splitlines()), file=sys.stderr)


def _escape_unencodable_output() -> None:
    """Redirected output on Windows uses a code page such as cp1252, which lacks letters of many names."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def _check_finite_options(arguments: argparse.Namespace) -> None:
    """`type=float` accepts nan and inf, which are valid for no option."""
    for name, values in vars(arguments).items():
        for value in values if isinstance(values, list) else [values]:
            if isinstance(value, float) and not math.isfinite(value):
                raise EcgError(f"--{name.replace('_', '-')} must be a finite number, got {value}")


def _open_window(_: argparse.Namespace) -> int:
    from ecgwin.ui.app import run

    return run()
