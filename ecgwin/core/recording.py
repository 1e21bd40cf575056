"""A recording's leads and metadata, independent of their source."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Protocol

import numpy as np

from ecgwin.core.array_types import FloatArray
from ecgwin.core.errors import EcgError
from ecgwin.core.lead_names import standardize_lead_name

BLOCK_SAMPLES = 1 << 18
CHEST_STRAP_LEAD = "Chest strap"
"""The lead of a heart-rate strap. Its name, which storage and exports keep, marks its 0.7 Hz high-pass."""


def is_st_measurable(lead_name: str, calibrated: bool) -> bool:
    """Return whether ST levels may be reported. A strap's high-pass filter shifts the ST segment."""
    return calibrated and CHEST_STRAP_LEAD not in lead_name


class Samples(Protocol):
    """An array, or an object that loads slices lazily. Slices must have a step of 1."""

    def __len__(self) -> int: ...

    def __getitem__(self, span: slice, /) -> FloatArray: ...


@dataclass(frozen=True, eq=False)
class Lead:
    """One uniformly sampled ECG lead.

    Parameters
    ----------
    name : str
        Lead name, such as "II".
    rate_hz : float
        Sampling rate in Hz.
    samples : Samples
        One-dimensional array, or an object that loads slices lazily. A missing sample is NaN.
    calibrated : bool, default True
        Whether the samples are in mV. If False, their scale is unknown.
    """

    name: str
    rate_hz: float
    samples: Samples
    calibrated: bool = True

    @property
    def duration_s(self) -> float:
        return len(self.samples) / self.rate_hz

    @property
    def supports_st(self) -> bool:
        return is_st_measurable(self.name, self.calibrated)

    def between(self, start_s: float, end_s: float) -> FloatArray:
        """Return the samples of a time range.

        Parameters
        ----------
        start_s, end_s : float
            Start (inclusive) and end (exclusive), in seconds from the first sample.

        Returns
        -------
        numpy.ndarray
            float32 samples, shape (sample_count,). NaN outside the recording.
        """
        first, last = round(start_s * self.rate_hz), round(end_s * self.rate_hz)
        segment = np.full(max(last - first, 0), np.nan, np.float32)
        start, stop = max(first, 0), min(last, len(self.samples))
        if start < stop:
            segment[start - first : stop - first] = self.samples[start:stop]
        return segment

    def iter_blocks(self, size: int = BLOCK_SAMPLES) -> Iterator[FloatArray]:
        """Yield all samples in blocks of `size`, so that a long recording is never fully in memory."""
        for start in range(0, len(self.samples), size):
            yield self.samples[start : min(start + size, len(self.samples))]


@dataclass(frozen=True)
class Subject:
    """The patient demographics in a file. Empty fields are unknown."""

    record_number: str = ""
    name: str = ""
    birth_date: date | None = None
    sex: str = ""


@dataclass(frozen=True)
class Note:
    """Timed text in a recording: an event marker, or an annotation from the file."""

    time_s: float
    text: str
    duration_s: float = 0.0


@dataclass(frozen=True, eq=False)
class Recording:
    """Leads with a common start time, and their metadata.

    Attributes
    ----------
    leads : tuple of Lead
        The ECG leads. The first is the primary lead, the best one to analyze.
    started_at : datetime or None
        Time of the first sample, if known.
    subject : Subject or None
        Patient demographics, if known.
    notes : tuple of Note
        Event markers and annotations.
    warnings : tuple of str
        Problems that did not prevent reading, such as truncation.
    device_measurements : mapping of str to float
        The recording device's own results, of `rate_bpm`, `pr_ms`, `qrs_ms`, `qt_ms`, `qtc_ms` (by its own
        formula), `p_axis_deg`, `qrs_axis_deg` and `t_axis_deg`.
    """

    leads: tuple[Lead, ...]
    started_at: datetime | None = None
    subject: Subject | None = None
    notes: tuple[Note, ...] = ()
    warnings: tuple[str, ...] = ()
    device_measurements: Mapping[str, float] = field(default_factory=dict)

    def lead(self, name: str | None = None) -> Lead:
        """Return a lead by name.

        Parameters
        ----------
        name : str, optional
            Case-insensitive lead name. The default is the primary lead.

        Returns
        -------
        Lead
            The matching lead.

        Raises
        ------
        EcgError
            If no lead has that name.
        """
        if name is None:
            return self.leads[0]
        for lead in self.leads:
            if lead.name.casefold() in (name.casefold(), standardize_lead_name(name).casefold()):
                return lead
        raise EcgError(f"no lead named {name!r}; it has {', '.join(lead.name for lead in self.leads)}")
