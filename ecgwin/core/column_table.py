"""Row operations for dataclasses whose fields are arrays of equal length."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ecgwin.core.array_types import IntArray, Mask


@dataclass(frozen=True, eq=False)
class ColumnTable:
    """Base class of a dataclass in which each field is a column: an array with one row per record."""

    @classmethod
    def concatenate_parts(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*(part.get_columns() for part in parts), strict=True)))

    def get_columns(self) -> list[NDArray[Any]]:
        return [getattr(self, field.name) for field in fields(self)]

    def __len__(self) -> int:
        return len(getattr(self, fields(self)[0].name))

    def __getitem__(self, rows: slice | IntArray | Mask) -> Self:
        return type(self)(*(column[rows] for column in self.get_columns()))
