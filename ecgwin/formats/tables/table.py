"""The table that every container yields."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from ecgwin.core.array_types import FloatArray
from ecgwin.formats.tables.metadata import Metadata


@dataclass(frozen=True)
class Column:
    """A column whose values are `(cell - zero) * gain` units."""

    name: str
    unit: str = ""
    zero: float = 0.0
    gain: float = 1.0
    is_signal: bool = True
    """False for a column that the maker's layout identifies as a counter, a time or a digital input."""
    is_clock: bool = False
    """Whether the cells were dates or times of day, which the container converted to seconds."""
    clock_period_s: float | None = None
    """Where such a clock wraps: a day without dates, an hour without hours."""
    number: int = 0
    """The position in the file, from 1, which names a column that has no name."""


@dataclass(frozen=True, eq=False)
class Table:
    """Rows of numbers, in which NaN is an empty cell."""

    columns: Sequence[Column]
    head: FloatArray
    """The first rows, with all columns."""
    iter_blocks: Callable[[Sequence[int], bool], Iterator[FloatArray]]
    """Yields all rows of the given columns. The flag says whether a run of empty rows counts as missing samples."""
    metadata: Metadata = field(default_factory=Metadata)
    warnings: list[str] = field(default_factory=list)
    """Complete once `iter_blocks` is exhausted, as are `row_notes`."""
    row_notes: list[tuple[int, str]] = field(default_factory=list)
    """Comments, each with the index of its row."""
    missing_rate_reason: str = ""
