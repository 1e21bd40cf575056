"""What a format's reader returns, and the options that decide how it becomes a recording."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Self

from ecgwin.core.errors import EcgError
from ecgwin.core.recording import Note, Samples, Subject
from ecgwin.formats.validation import MAX_RATE_HZ, MIN_RATE_HZ

RATE_TOLERANCE = 0.02

_DEFAULT_PROBING_RATE_HZ = 360


@dataclass(frozen=True, eq=False)
class Channel:
    """A signal as its file describes it. An empty unit is an unknown scale, and None an unknown rate."""

    name: str
    unit: str
    rate_hz: float | None
    samples: Samples
    is_named: bool = True
    """False if `name` is a default that says nothing about the signal."""

    @property
    def probing_rate_hz(self) -> float:
        """The rate at which to judge the signal's shape: its own if that is valid."""
        return self.rate_hz if self.rate_hz and MIN_RATE_HZ <= self.rate_hz <= MAX_RATE_HZ else _DEFAULT_PROBING_RATE_HZ


@dataclass(frozen=True, eq=False)
class FileContents:
    """Everything that a format's reader extracted for one ECG."""

    channels: Sequence[Channel]
    started_at: datetime | None = None
    subject: Subject | None = None
    notes: Sequence[Note] = ()
    warnings: Sequence[str] = ()
    missing_rate_reason: str = ""
    conflicting_rates_hz: Sequence[float] = ()
    device_measurements: Mapping[str, float] = field(default_factory=dict)

    def add_warnings(self, warnings: Sequence[str]) -> Self:
        return replace(self, warnings=[*self.warnings, *warnings])


type Parts = list[tuple[str, FileContents | EcgError]]
"""The ECGs of a container, each with a name and either its contents or the reason why it cannot be read."""


@dataclass(frozen=True)
class ReadOptions:
    """The user's decisions about a file."""

    rate_hz: float | None = None
    override_rate: bool = True
    """Whether `rate_hz` overrides the file's rate. If False, it applies only to a file without one."""
    channel_names: tuple[str, ...] = ()
    """The channels to read as leads. If the file has none of them, its own evidence selects the leads."""
    unit: str | None = None
    """The unit of the samples, in place of the file's. Empty means an unknown scale."""
    every_channel: bool = False
    """Keep all unnamed electrodes of a body-surface map."""
