"""The signals of the beat that a point of the manifold comes from, with its instant marked."""

import numpy as np

from ecgwin.core.array_types import FloatArray
from ecgwin.core.progress import Progress
from ecgwin.explore.point_cloud import AveragingMode, PointCloud
from ecgwin.explore.waveforms import sample_waveforms, select_even_indices
from ecgwin.ui import theme
from ecgwin.ui.tasks import TaskQueue, TaskScheduler
from ecgwin.ui.widgets.plot import Plot, SeriesStyle

MAX_TRACES = 40
MARGIN_S = 0.04
ONE_LEAD_MARGIN_S = 0.3
POINT_COUNT = 300


class SignalPlot(Plot):
    def __init__(self, tasks: TaskScheduler) -> None:
        super().__init__()
        self._runner = TaskQueue(tasks, self)

    def show_instant(self, cloud: PointCloud, row: int) -> None:
        beat = int(np.searchsorted(cloud.beat_track, cloud.track[row]))
        if cloud.pooling.average != AveragingMode.NONE:
            beat = int(cloud.first_beats[cloud.track[row]])
        source = cloud.beats.sources[cloud.beats.source[beat]]
        leads = cloud.get_leads(source)
        instant_s = cloud.sample[row] / source.lead.rate_hz
        qrs_s = np.array([cloud.complexes.start_s[beat], cloud.complexes.end_s[beat]])
        margin_s = MARGIN_S if source.is_map else ONE_LEAD_MARGIN_S
        span_s = np.clip([min(qrs_s[0], instant_s), max(qrs_s[1], instant_s)], instant_s - 1, instant_s + 1)
        offsets_s = np.linspace(span_s[0] - margin_s, span_s[1] + margin_s, POINT_COUNT) - qrs_s[0]

        def load_traces(_: Progress) -> FloatArray:
            visible_leads = (leads[index] for index in select_even_indices(len(leads), MAX_TRACES))
            return np.vstack([sample_waveforms(lead, qrs_s[:1], offsets_s) for lead in visible_leads])

        def draw_traces(traces: FloatArray) -> None:
            colors = theme.get_current()
            unit = "mV" if source.lead.calibrated else "Uncalibrated"
            self.reset_plot(f"{instant_s:.3f} s in {source.name}", "From the QRS onset, ms", unit)
            first = ", first beat of the average" * (cloud.pooling.average != AveragingMode.NONE)
            names = ", ".join(cloud.electrodes) if len(leads) <= 3 else f"{len(traces)} of {len(leads)} electrodes"
            self.set_legend([SeriesStyle(names + first, colors.muted)])
            self.add_overlaid_curves(1000 * offsets_s, traces, colors.muted, 0.9 if len(traces) < 4 else 0.5)
            self.add_vertical_line(1000 * (instant_s - qrs_s[0]), colors.warning, 2)

        self._runner.run(load_traces, draw_traces)
