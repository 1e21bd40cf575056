"""The findings of a running recording, in time that does not grow with its length."""

from ecgwin.monitoring.live_analysis import RESULT_WINDOW_S, LiveAnalysis

COUNT_INTERVAL_S = 120.0
"""How often the beat count and the mean rate are saved while the findings stay the same."""
_MIN_DURATION_S = 5.0


class LiveSummary:
    """Applies the criteria of a stored recording to the last `RESULT_WINDOW_S`, and accumulates the findings."""

    def __init__(self, analysis: LiveAnalysis, start_s: float) -> None:
        self._analysis, self._start_s = analysis, start_s
        self._findings: list[str] = []
        self._urgent_finding = ""
        self._counted_until_s = start_s
        self._beat_count, self._rate_beat_count, self._rate_minutes = 0, 0, 0.0

    def update_summary(self, until_s: float, is_final: bool) -> tuple[list[str], str, int, float | None] | None:
        """Return the findings, the urgent one, the beat count and the mean rate, or None if no save is due."""
        from ecgwin.analysis.summary import findings, mean_hr_bpm
        from ecgwin.analysis.urgency import find_urgent_finding

        if until_s - self._start_s < _MIN_DURATION_S:
            return None
        start_s = max(until_s - RESULT_WINDOW_S, self._start_s)
        # Findings of a window that is still growing are provisional, so each replaces the last.
        earlier = self._findings if start_s > self._start_s else []
        result = self._analysis.build_result(start_s, until_s)
        labels = list(dict.fromkeys([*earlier, *findings(result)]))
        urgent_finding = find_urgent_finding(result, labels) or self._urgent_finding
        is_changed = (labels, urgent_finding) != (self._findings, self._urgent_finding)
        self._findings, self._urgent_finding = labels, urgent_finding
        is_first = self._counted_until_s == self._start_s
        if not (is_changed or is_first or is_final or until_s - self._counted_until_s >= COUNT_INTERVAL_S):
            return None
        new = self._analysis.build_result(self._counted_until_s, until_s)
        self._counted_until_s = until_s
        self._beat_count += len(new.beats)
        if rate_bpm := mean_hr_bpm(new):
            self._rate_beat_count += len(new.beats)
            self._rate_minutes += len(new.beats) / rate_bpm
        return (
            labels,
            urgent_finding,
            self._beat_count,
            self._rate_beat_count / self._rate_minutes if self._rate_minutes else None,
        )
