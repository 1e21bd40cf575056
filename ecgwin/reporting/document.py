"""The elements of a printed document. They hold all of its text; `ui.pdf` only draws them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from ecgwin.core.array_types import FloatArray
from ecgwin.core.labels import Rhythm
from ecgwin.core.recording import Lead, Note
from ecgwin.core.results import Beats
from ecgwin.reporting.twelve_lead import TwelveLeadPage

type TextStyle = Literal["normal", "strong", "urgent", "warning", "note"]


@dataclass(frozen=True)
class Letterhead:
    """The header of every page."""

    title: str
    name: str
    details: str
    status: str
    status_detail: str = ""
    is_confirmed: bool = False
    clinic: str = ""
    is_neutral: bool = False
    """Whether `status` is neither a confirmation nor a warning."""


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Paragraph:
    text: str
    style: TextStyle = "normal"
    is_bulleted: bool = False


@dataclass(frozen=True)
class MeasurementGroup:
    title: str
    rows: Sequence[tuple[str, str]]
    """Names and values."""


@dataclass(frozen=True)
class Columns:
    groups: Sequence[MeasurementGroup]


@dataclass(frozen=True)
class Table:
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    weights: Sequence[float]
    text_column_count: int = 1
    """The leading columns that are left-aligned and wrap. The others are right-aligned."""


@dataclass(frozen=True, eq=False)
class Series:
    """One value per bin between `edges_s`, or NaN, optionally with its range."""

    name: str
    edges_s: FloatArray
    values: FloatArray
    bounds: tuple[FloatArray, FloatArray] | None = None


@dataclass(frozen=True, eq=False)
class Band:
    """Time ranges drawn as a bar under a chart."""

    name: str
    rhythm: Rhythm
    ranges_s: FloatArray


@dataclass(frozen=True, eq=False)
class TrendChart:
    series: Sequence[Series]
    value_ticks: Sequence[float]
    time_ticks: Sequence[tuple[float, str]]
    duration_s: float
    height_mm: float
    bands: Sequence[Band] = ()


@dataclass(frozen=True, eq=False)
class Tracing:
    """A filtered segment of a lead."""

    lead: Lead
    samples: FloatArray
    start_s: float
    beat_amplitude: float | None
    """The median beat amplitude. Scaling to it keeps an uncalibrated flat line from resembling VF."""


@dataclass(frozen=True, eq=False)
class StripFigure:
    """Simultaneous tracings at true scale, under a caption."""

    caption: str
    tracings: Sequence[Tracing]
    filter_name: str
    beats: Beats | None
    blocked_p_waves_s: Sequence[float] = ()
    markers: Sequence[Note] = ()
    calipers_s: tuple[float, float] | None = None


@dataclass(frozen=True, eq=False)
class TwelveLeadFigure:
    page: TwelveLeadPage
    beats: Beats


type Element = Heading | Paragraph | Columns | Table | TrendChart | StripFigure | TwelveLeadFigure


@dataclass(frozen=True)
class Section:
    """Elements that start on a new page."""

    elements: Sequence[Element]
    is_landscape: bool = False


@dataclass(frozen=True)
class Document:
    letterhead: Letterhead
    sections: Sequence[Section]
    letter: bool
