"""The recording's figures by day, by night and by the hour."""

from ecgwin.analysis.holter import NIGHT_END_HOUR, NIGHT_START_HOUR
from ecgwin.reporting.tables import PERIOD_COLUMN_WEIGHTS, format_period
from ecgwin.ui.widgets.basics import create_column
from ecgwin.ui.workspaces.review.controller import ReviewController
from ecgwin.ui.workspaces.review.pane import Pane
from ecgwin.ui.workspaces.review.period_table import PeriodTable
from ecgwin.ui.workspaces.review.selection import BeatSelection


class HoursPane(Pane):
    def __init__(self, controller: ReviewController, selection: BeatSelection) -> None:
        super().__init__(controller, selection)
        self.table = PeriodTable("Figures by day, night and hour", list(PERIOD_COLUMN_WEIGHTS), selection)
        self.setLayout(create_column(self.table))
        self.setFocusProxy(self.table)

    def refresh_view(self) -> None:
        holter = self.controller.snapshot.holter
        periods = {
            f"Day, {NIGHT_END_HOUR}:00 to {NIGHT_START_HOUR}:00": holter.day,
            f"Night, {NIGHT_START_HOUR}:00 to {NIGHT_END_HOUR}:00": holter.night,
        }
        self.table.show_rows(
            [
                *((None, [name, *format_period(period)]) for name, period in periods.items() if period),
                *(
                    (hour.start_s, [self.controller.format_time(hour.start_s, with_day=True), *format_period(hour)])
                    for hour in holter.hours
                ),
            ]
        )
