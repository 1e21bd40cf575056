"""The standard resting ECG page: three rows of four leads, above a rhythm strip. Sizes are millimeters."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ecgwin.core.array_types import FloatArray
from ecgwin.core.lead_names import LIMB_LEAD_WEIGHTS, normalize_lead_name
from ecgwin.core.recording import Lead
from ecgwin.core.results import Reading
from ecgwin.dsp.display_filters import DisplayFilters
from ecgwin.formats.lazy_samples import LazySamples

GRID = (("I", "aVR", "V1", "V4"), ("II", "aVL", "V2", "V5"), ("III", "aVF", "V3", "V6"))
STANDARD_LEADS = tuple(name for column in zip(*GRID, strict=True) for name in column)
PAGE_S, CELL_S = 10.0, 2.5
ROW_COUNT = len(GRID) + 1
SCOPE_NOTICE = "Infarction and hypertrophy are not assessed."
RESTING_MEASUREMENTS = {
    "rate_bpm": ("Rate", "/min"),
    "pr_ms": ("PR", "ms"),
    "qrs_ms": ("QRS", "ms"),
    "qt_ms": ("QT", "ms"),
    "qtc_ms": ("QTc", "ms"),
    "p_axis_deg": ("P axis", "°"),
    "qrs_axis_deg": ("QRS axis", "°"),
    "t_axis_deg": ("T axis", "°"),
}
"""The name and unit of each key of `Recording.device_measurements`."""

_MIN_STANDARD_LEADS = 8
_PRINTED_NAMES = {normalize_lead_name(name): name for name in STANDARD_LEADS}
_LIMB_WEIGHTS = {_PRINTED_NAMES[name]: weights for name, weights in LIMB_LEAD_WEIGHTS.items()}
_MAX_FULL_GAIN_MV = 3.0
"""Above this deflection, a trace would cross the next row's baseline at 10 mm/mV."""
_UNCALIBRATED_DEFLECTION_MM = 14


@dataclass(frozen=True, eq=False)
class LeadCell:
    label: str
    row: int
    start_s: float
    duration_s: float
    samples: FloatArray
    """Filtered, with the baseline at zero. Empty if the lead was not recorded."""
    rate_hz: float
    mm_per_unit: float


@dataclass(frozen=True, eq=False)
class TwelveLeadPage:
    start_s: float
    cells: tuple[LeadCell, ...]
    """The twelve leads, then the rhythm strip."""
    mm_per_mv: float | None
    """None unless every lead is calibrated."""
    caption: str
    """The scale, the filter, and the leads that are derived."""
    other_leads: tuple[Lead, ...]
    """The recorded leads that have no cell."""


def collect_standard_leads(leads: Sequence[Lead]) -> dict[str, Lead]:
    """Return the standard leads by name. Missing limb leads are derived from two calibrated ones."""
    standard = {name: lead for lead in reversed(leads) if (name := _PRINTED_NAMES.get(normalize_lead_name(lead.name)))}
    sources = [name for name in _LIMB_WEIGHTS if name in standard and standard[name].calibrated][:2]
    if len(sources) == 2 and standard[sources[0]].rate_hz == standard[sources[1]].rate_hz:
        inverse = np.linalg.inv([_LIMB_WEIGHTS[name] for name in sources])
        for name in _LIMB_WEIGHTS.keys() - standard.keys():
            standard[name] = _combine_leads(
                name, [standard[source] for source in sources], _LIMB_WEIGHTS[name] @ inverse
            )
    return standard


def collect_st_levels(reading: Reading) -> dict[str, float | None]:
    """Return the ST level of each of `STANDARD_LEADS`. Those of missing limb leads are derived from two others."""
    levels = {normalize_lead_name(name): level for name, level in reading.st_mv.items()}
    if len(sources := [name for name in LIMB_LEAD_WEIGHTS if name in levels][:2]) == 2:
        vector = np.linalg.solve([LIMB_LEAD_WEIGHTS[name] for name in sources], [levels[name] for name in sources])
        levels = {name: float(weights @ vector) for name, weights in LIMB_LEAD_WEIGHTS.items()} | levels
    return {name: levels.get(normalize_lead_name(name)) for name in STANDARD_LEADS}


def collect_measurements(reading: Reading, mean_bpm: float | None) -> dict[str, float | None]:
    """Return the analysis result's values under the keys of `RESTING_MEASUREMENTS`."""
    intervals = reading.intervals_ms
    return {
        "rate_bpm": mean_bpm,
        "pr_ms": intervals.pr,
        "qrs_ms": intervals.qrs,
        "qt_ms": intervals.qt,
        "qtc_ms": intervals.qtc,
        "qrs_axis_deg": reading.axis_deg,
    }


def has_twelve_lead_page(leads: Sequence[Lead]) -> bool:
    return len(collect_standard_leads(leads)) >= _MIN_STANDARD_LEADS


def build_twelve_lead_page(
    leads: Sequence[Lead], rhythm_lead: Lead, filters: DisplayFilters, start_s: float = 0.0
) -> TwelveLeadPage:
    """Lay out 10 s from `start_s`. The columns are consecutive in time, so they align with the rhythm strip."""
    standard = collect_standard_leads(leads)
    slots = [
        (name, row, start_s + column * CELL_S, CELL_S, standard.get(name))
        for row, names in enumerate(GRID)
        for column, name in enumerate(names)
    ]
    slots.append((rhythm_lead.name, len(GRID), start_s, PAGE_S, rhythm_lead))
    traces = [_read_trace(lead, first_s, length_s, filters) for _, _, first_s, length_s, lead in slots]
    peaks = {True: 0.0, False: 0.0}
    for (*_, lead), trace in zip(slots, traces, strict=True):
        if lead:
            peaks[lead.calibrated] = max(peaks[lead.calibrated], float(np.nanmax(np.abs(trace), initial=0)))
    gains = {
        True: 10.0 if peaks[True] <= _MAX_FULL_GAIN_MV else 5.0,
        False: _UNCALIBRATED_DEFLECTION_MM / (peaks[False] or 1),
    }
    is_calibrated = all(lead.calibrated for *_, lead in slots if lead)
    cells = []
    for (name, row, first_s, length_s, lead), trace in zip(slots, traces, strict=True):
        note = "not recorded" if lead is None else "no signal" if np.isnan(trace).all() else ""
        note = note or "uncalibrated" * (lead is not None and not lead.calibrated)
        label, rate_hz = f"{name}: {note}" if note else name, lead.rate_hz if lead else math.nan
        cells.append(LeadCell(label, row, first_s, length_s, trace, rate_hz, gains[not lead or lead.calibrated]))
    derived = [name for name in STANDARD_LEADS if name in standard and standard[name] not in leads]
    caption = (
        "25 mm/s",
        f"{gains[True]:g} mm/mV" if peaks[True] or is_calibrated else "amplitude uncalibrated",
        f"filter: {filters.name}",
        f"{', '.join(derived)} derived from the recorded limb leads" * bool(derived),
    )
    others = tuple(lead for lead in leads if lead is not rhythm_lead and lead not in standard.values())
    return TwelveLeadPage(
        start_s, tuple(cells), gains[True] if is_calibrated else None, "  ·  ".join(filter(None, caption)), others
    )


def _read_trace(lead: Lead | None, start_s: float, duration_s: float, filters: DisplayFilters) -> FloatArray:
    if lead is None:
        return np.empty(0, np.float32)
    samples = filters.filter_segment(lead, start_s, start_s + duration_s)[0]
    return samples - np.nanmedian(samples) if np.isfinite(samples).any() else samples


def _combine_leads(name: str, sources: Sequence[Lead], weights: FloatArray) -> Lead:
    def read_samples(start: int, stop: int) -> FloatArray:
        return np.asarray(weights @ np.array([lead.samples[start:stop] for lead in sources]), np.float32)

    return Lead(name, sources[0].rate_hz, LazySamples(min(len(lead.samples) for lead in sources), read_samples))
