"""Holter statistics: rates, ectopy, runs, pauses, AF burden, hourly, day and night summaries, and trend."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np

from ecgwin.analysis import criteria
from ecgwin.analysis.rate_trend import BeatRun, RateSeries, RateTrend, compute_rate_series
from ecgwin.core.array_types import FloatArray, IntArray, Mask
from ecgwin.core.labels import Beat, Rhythm
from ecgwin.core.results import Reading
from ecgwin.dsp.rolling import find_runs
from ecgwin.dsp.time_ranges import compute_coverage_s, subtract_ranges

HOUR_S = 3600
NIGHT_START_HOUR, NIGHT_END_HOUR = 22, 6
TREND_POINTS = 1440
RUN_RHYTHMS = (Rhythm.VT, Rhythm.SVT, Rhythm.IVR, Rhythm.ECTOPIC_ATRIAL)
"""The rhythms whose episodes are runs of ectopic beats, and so are measured in beats."""
_RHYTHMS_HIDING_ATRIA = (Rhythm.NOISE, Rhythm.UNKNOWN, Rhythm.VT, Rhythm.IVR, Rhythm.ASYSTOLE)


@dataclass(frozen=True, eq=False)
class Ectopy:
    count: int
    burden: float
    """Fraction of all beats, from 0 to 1."""
    singles: int
    couplet_ranges_s: FloatArray
    """Rows of the times of the two beats."""
    runs: tuple[BeatRun, ...]
    """Three beats or more, in time order."""

    @property
    def couplets(self) -> int:
        return len(self.couplet_ranges_s)

    @property
    def longest_run(self) -> BeatRun | None:
        """The run with the most beats, and of several the fastest."""
        return max(self.runs, key=lambda run: (run.beats, -run.duration_s), default=None)

    @property
    def fastest_run(self) -> BeatRun | None:
        return max(self.runs, key=lambda run: run.rate_bpm, default=None)


@dataclass(frozen=True)
class PeriodSummary:
    """The figures of part of a recording. Rates are None if it is unreadable."""

    readable_s: float
    af_s: float
    min_bpm: float | None
    mean_bpm: float | None
    max_bpm: float | None
    beats: int
    ventricular: int
    ventricular_runs: int
    supraventricular: int
    supraventricular_runs: int
    pauses: int


@dataclass(frozen=True)
class HourlySummary(PeriodSummary):
    """An hour of the clock, or of the recording if its start is unknown."""

    start_s: float
    end_s: float


@dataclass(frozen=True, eq=False)
class HolterSummary:
    duration_s: float
    readable_s: float
    beat_count: int
    counts: dict[Beat, int]
    """Beat counts after `criteria.get_counted_kinds`."""
    mean_bpm: float | None
    slowest: BeatRun | None
    fastest: BeatRun | None
    ventricular: Ectopy
    supraventricular: Ectopy
    pauses: tuple[BeatRun, ...]
    """Readable RR intervals of at least `pause_s`, in time order."""
    pause_s: float
    longest_interval: BeatRun | None
    episode_ranges_s: dict[Rhythm, FloatArray]
    """Each rhythm's episodes, as rows of start and end."""
    custom_ranges_s: Mapping[str, FloatArray]
    """The same for each user-defined rhythm. This time is not counted as `undetermined`."""
    unreadable: FloatArray
    af_ranges_s: FloatArray
    """Only another atrial rhythm ends an AF episode; noise, ventricular runs and asystole do not."""
    hours: tuple[HourlySummary, ...]
    day: PeriodSummary | None
    night: PeriodSummary | None
    """From `NIGHT_START_HOUR` to `NIGHT_END_HOUR`. None without such an hour, or if the start time is unknown."""
    rates: RateSeries

    @property
    def rhythm_s(self) -> dict[Rhythm, float]:
        return {rhythm: float(np.diff(rows).sum()) for rhythm, rows in self.episode_ranges_s.items()}

    @property
    def af_episode_count(self) -> int:
        return len(self.af_ranges_s)

    @property
    def readable_fraction(self) -> float:
        return self.readable_s / self.duration_s if self.duration_s else 0.0

    @property
    def af_burden(self) -> float:
        """Fraction of the readable time in atrial fibrillation, from 0 to 1."""
        return self.rhythm_s[Rhythm.AFIB] / self.readable_s if self.readable_s else 0.0

    @property
    def trend(self) -> RateTrend:
        """The whole recording's rate, by the minute for a day, and in bins of at least 5 s."""
        bins = int(np.clip(self.duration_s // 5, 1, TREND_POINTS))
        return self.rates.compute_trend(np.linspace(0, self.duration_s, bins + 1))

    def list_ectopy(self) -> list[tuple[Beat, str, Ectopy]]:
        """Return each ectopic beat type with its adjective and its figures."""
        return [(Beat.PVC, "ventricular", self.ventricular), (Beat.APC, "supraventricular", self.supraventricular)]

    def find_longest_episode(self, rhythm: object, ranges_s: FloatArray) -> int:
        """Return the longest row of `ranges_s`: for `RUN_RHYTHMS`, in the sense of `Ectopy.longest_run`."""
        time_s = self.rates.beat_times_s
        first, stop = np.searchsorted(time_s, ranges_s).T
        if rhythm not in RUN_RHYTHMS or (stop - first).max() < 2:
            return int(np.diff(ranges_s).argmax())
        rows = np.flatnonzero(stop - first == (stop - first).max())
        return int(rows[(time_s[stop[rows] - 1] - time_s[first[rows]]).argmin()])


def compute_holter_summary(
    reading: Reading,
    started_at: datetime | None = None,
    pause_s: float = criteria.PAUSE_S,
    custom_ranges_s: Mapping[str, FloatArray] | None = None,
    previous: HolterSummary | None = None,
) -> HolterSummary:
    """`previous` is the summary before an edit. Its rates are reused if the edit changed no interval."""
    time_s, kind = reading.beats.time_s, criteria.get_counted_kinds(reading.beats)
    rates = compute_rate_series(time_s, criteria.list_invalid_ranges(reading), previous.rates if previous else None)
    # Only PVCs and fusion beats can be linked, so the others are left out for speed.
    rows, ventricular_links = np.flatnonzero((kind == Beat.PVC) | (kind == Beat.FUSION)), np.zeros(len(kind), bool)
    adjacent_rr_s = np.where(np.diff(rows, prepend=-2) == 1, rates.rr_s[rows], np.nan)
    ventricular_links[rows] = criteria.link_ventricular_beats(kind[rows], adjacent_rr_s, offline=True)
    ventricular = _count_ectopy(time_s, kind == Beat.PVC, ventricular_links)
    supraventricular_links = criteria.link_supraventricular_beats(kind, reading.beats.atrial, rates.rr_s)
    supraventricular = _count_ectopy(time_s, kind == Beat.APC, supraventricular_links)
    pauses = tuple(map(rates.get_interval, np.flatnonzero(rates.rr_s >= pause_s).tolist()))
    rhythms = np.fromiter([episode.rhythm for episode in reading.episodes], np.uint8)
    spans_s = np.array(
        [[episode.start_s for episode in reading.episodes], [episode.end_s for episode in reading.episodes]]
    ).T
    ranges_s: dict[Rhythm, FloatArray] = {rhythm: spans_s[rhythms == rhythm] for rhythm in Rhythm}
    if custom_ranges_s:
        custom_s = np.concatenate(list(custom_ranges_s.values()))
        ranges_s[Rhythm.UNDETERMINED] = subtract_ranges(ranges_s[Rhythm.UNDETERMINED], np.sort(custom_s, axis=0))
    unreadable = np.reshape(reading.unreadable, (-1, 2))
    counted_s = (
        time_s,
        time_s[kind == Beat.PVC],
        [run.start_s for run in ventricular.runs],
        time_s[kind == Beat.APC],
        [run.start_s for run in supraventricular.runs],
        [pause.start_s for pause in pauses],
    )
    edges_s = _compute_hour_edges(reading.duration_s, started_at)
    hours = _summarize_hours(rates.compute_trend(edges_s), counted_s, unreadable, ranges_s[Rhythm.AFIB])
    day, night = _summarize_day_and_night(hours, rates, started_at) if started_at else (None, None)
    return HolterSummary(
        duration_s=reading.duration_s,
        readable_s=criteria.compute_readable_s(reading),
        beat_count=len(time_s),
        counts={beat: int(np.count_nonzero(kind == beat.value)) for beat in Beat},
        mean_bpm=rates.mean_bpm,
        slowest=rates.find_extreme_rate(-1),
        fastest=rates.find_extreme_rate(1),
        ventricular=ventricular,
        supraventricular=supraventricular,
        pauses=pauses,
        pause_s=pause_s,
        longest_interval=rates.longest_interval,
        episode_ranges_s=ranges_s,
        custom_ranges_s=custom_ranges_s or {},
        unreadable=unreadable,
        af_ranges_s=_merge_af_episodes(rhythms, spans_s),
        hours=hours,
        day=day,
        night=night,
        rates=rates,
    )


def _merge_af_episodes(rhythms: IntArray, spans_s: FloatArray) -> FloatArray:
    atrial = ~np.isin(rhythms, _RHYTHMS_HIDING_ATRIA)
    first, stop = find_runs(rhythms[atrial] == Rhythm.AFIB).T
    return np.column_stack([spans_s[atrial][first, 0], spans_s[atrial][stop - 1, 1]])


def _count_ectopy(time_s: FloatArray, ectopic: Mask, links: Mask) -> Ectopy:
    first, last = find_runs(links[1:]).T
    ectopic_rows = np.flatnonzero(ectopic)
    lengths, count = last - first + 1, len(ectopic_rows)
    long = lengths >= criteria.MIN_RUN_BEATS
    couplet_rows = first[~long & ectopic[first] & ectopic[last]]
    count_in_runs = np.diff(np.searchsorted(ectopic_rows, [first[long], last[long] + 1]), axis=0).sum()
    return Ectopy(
        count=count,
        burden=count / max(len(time_s), 1),
        singles=count - int(count_in_runs) - 2 * len(couplet_rows),
        couplet_ranges_s=time_s[couplet_rows[:, None] + [0, 1]],
        runs=tuple(
            map(BeatRun, time_s[first[long]].tolist(), time_s[last[long]].tolist(), lengths[long].tolist(), strict=True)
        ),
    )


def _compute_hour_edges(duration_s: float, started_at: datetime | None) -> FloatArray:
    into_hour_s = started_at.minute * 60 + started_at.second if started_at else 0
    return np.concatenate([[0], np.arange(HOUR_S - into_hour_s, duration_s, HOUR_S), [duration_s]])


def _summarize_hours(
    trend: RateTrend, counted_s: Sequence[FloatArray | list[float]], unreadable: FloatArray, af: FloatArray
) -> tuple[HourlySummary, ...]:
    """Return the hourly rows. `counted_s` has the event times of each count field, in field order."""
    edges_s = trend.edges_s
    columns = (
        (np.diff(edges_s) - compute_coverage_s(unreadable, edges_s)).clip(0),
        compute_coverage_s(af, edges_s),
        *(np.where(np.isnan(item), np.array(None), item) for item in (trend.min_bpm, trend.mean_bpm, trend.max_bpm)),
        *(np.diff(np.searchsorted(times_s, [*edges_s[:-1], np.inf])) for times_s in counted_s),
        edges_s[:-1],
        edges_s[1:],
    )
    return tuple(HourlySummary(*row) for row in zip(*(item.tolist() for item in columns), strict=True))


def _summarize_day_and_night(
    hours: Sequence[HourlySummary], rates: RateSeries, started_at: datetime
) -> tuple[PeriodSummary | None, PeriodSummary | None]:
    day: list[HourlySummary] = []
    night: list[HourlySummary] = []
    for hour in hours:
        clock_hour = (started_at + timedelta(seconds=(hour.start_s + hour.end_s) / 2)).hour
        (day if NIGHT_END_HOUR <= clock_hour < NIGHT_START_HOUR else night).append(hour)
    return _combine_hours(day, rates), _combine_hours(night, rates)


def _combine_hours(hours: Sequence[HourlySummary], rates: RateSeries) -> PeriodSummary | None:
    if not hours:
        return None
    rows = np.searchsorted(rates.interval_end_s, [(hour.start_s, hour.end_s) for hour in hours])
    interval_count, elapsed_s = int(np.diff(rows).sum()), float(np.diff(rates.elapsed_s[rows]).sum())
    return PeriodSummary(
        readable_s=sum(hour.readable_s for hour in hours),
        af_s=sum(hour.af_s for hour in hours),
        min_bpm=min((hour.min_bpm for hour in hours if hour.min_bpm), default=None),
        mean_bpm=60 * interval_count / elapsed_s if elapsed_s else None,
        max_bpm=max((hour.max_bpm for hour in hours if hour.max_bpm), default=None),
        beats=sum(hour.beats for hour in hours),
        ventricular=sum(hour.ventricular for hour in hours),
        ventricular_runs=sum(hour.ventricular_runs for hour in hours),
        supraventricular=sum(hour.supraventricular for hour in hours),
        supraventricular_runs=sum(hour.supraventricular_runs for hour in hours),
        pauses=sum(hour.pauses for hour in hours),
    )
