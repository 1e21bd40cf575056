"""File and group arguments shared by `ecgwin pca` and `ecgwin manifold`."""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ecgwin.cli.main import print_error
from ecgwin.core.errors import EcgError

if TYPE_CHECKING:
    from ecgwin.explore.sources import GroupedSources, Source


def add_group_argument(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--group", nargs="+", action="append", default=[], metavar=("NAME", "PATH"), help="a named group of files"
    )


def add_file_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="directory for the tables and figures")
    parser.add_argument("--rate", type=float, metavar="HZ", help="the sampling rate, which overrides the file's")
    parser.add_argument("--file-names", action="store_true", help="write file names instead of their pseudonyms")


@dataclass
class InputLoader:
    """Opens the readable files, and prints an error for each of the others."""

    rate_hz: float | None
    exports_file_names: bool
    every_channel: bool = False
    failed: bool = False

    def load_files(self, paths: Sequence[str | Path]) -> list[Source]:
        from ecgwin.explore.sources import open_file

        sources = []
        for path in map(Path, paths):
            try:
                sources.append(open_file(path, self.rate_hz, self.every_channel))
            except (EcgError, OSError) as error:
                self.report_errors([f"{path}: {error}"])
            else:
                sources[-1].exports_file_name = self.exports_file_names
                for warning in sources[-1].recording.warnings:
                    print_error(f"{path}: {warning}")
        return sources

    def load_groups(self, groups: Sequence[Sequence[str]]) -> GroupedSources:
        members = []
        for name, *paths in groups:
            if not paths:
                raise EcgError(f"--group {name} names no file; write --group NAME PATH...")
            members += [(name, source) for source in self.load_files(paths)]
        return members

    def report_errors(self, messages: Sequence[str]) -> None:
        for message in messages:
            self.failed = True
            print_error(message)


def print_pseudonyms(sources: Sequence[Source]) -> None:
    """Print the key to the pseudonyms, which no output file contains."""
    for name, export_name in {source.name: source.export_name for source in sources}.items():
        if name != export_name:
            print(f"{name} is written as {export_name}")
