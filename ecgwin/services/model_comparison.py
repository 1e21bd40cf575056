"""The stored result of comparing a new model with the active one."""

from dataclasses import dataclass

from ecgwin.core.array_types import FloatArray


@dataclass(frozen=True)
class ClassChange:
    """A class's sensitivity under the previous and the new model."""

    name: str
    beat_count: int
    before: float
    now: float

    @property
    def points(self) -> int:
        """The change in whole percentage points, as displayed."""
        return round(100 * self.now) - round(100 * self.before)


@dataclass(frozen=True, eq=False)
class ModelComparison:
    """Confusion matrices have a row per label and a column per prediction, in the order of `names`."""

    names: tuple[str, ...]
    old: FloatArray
    new: FloatArray
    patients: int
    doubts: tuple[str, ...]
    """Warnings against activating the new model: sentences, with class names in backquotes."""
    has_regression: bool = False
    """Whether validation measured a loss, as opposed to too little evidence of a gain. Not stored."""

    @property
    def class_changes(self) -> list[ClassChange]:
        """The classes that have labeled beats, the largest loss first."""
        rows = zip(self.names, self.new.sum(axis=1), self.old.diagonal(), self.new.diagonal(), strict=True)
        changes = [ClassChange(name, round(total), old / total, new / total) for name, total, old, new in rows if total]
        return sorted(changes, key=lambda change: change.points)

    @property
    def summary(self) -> str:
        if not self.new.sum():
            return "Not validated"
        return (
            f"{compute_accuracy(self.new):.1%} correct, against {compute_accuracy(self.old):.1%} before, "
            f"on {self.new.sum():,.0f} labels of {self.patients} patients"
        )


def compute_accuracy(confusion: FloatArray) -> float:
    return float(confusion.trace() / confusion.sum())
