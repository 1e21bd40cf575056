"""Progress bars and tables for terminal output."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ecgwin.core.progress import Progress


@contextmanager
def show_progress_bar(title: str) -> Iterator[Progress]:
    from tqdm import tqdm

    bar_format = "{desc} {percentage:3.0f}%|{bar}| {remaining}"
    with tqdm(total=1.0, desc=title, bar_format=bar_format, disable=None, leave=False) as bar:

        def report_progress(fraction: float) -> None:
            bar.update(min(fraction, 1) - bar.n)

        yield report_progress


def print_table(heading: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Print an aligned Markdown table. Floats get one decimal, and None or NaN a dash."""
    cells = [[_format_cell(value) for value in row] for row in (heading, *rows)]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
    for first, *others in cells:
        print("|", " | ".join([first.ljust(widths[0]), *map(str.rjust, others, widths[1:], strict=True)]), "|")
    print()


def _format_cell(value: object) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "-"
    return f"{value:.1f}" if isinstance(value, float) else sanitize_text(str(value))


def sanitize_text(text: str) -> str:
    """Replace control characters, which a terminal would interpret, with spaces."""
    return "".join(character if character.isprintable() else " " for character in text)
