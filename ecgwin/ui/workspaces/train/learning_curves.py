"""Training and test error curves, as in the paper's figure 2."""

import numpy as np

from ecgwin.training.cross_validation import CurvePoint
from ecgwin.ui.widgets.plot import Plot, SeriesStyle


class LearningCurves(Plot):
    def __init__(self) -> None:
        super().__init__()
        self.points: list[CurvePoint] = []
        self._iterations = 0
        self.draw_curves()

    def start_training(self, iterations: int) -> None:
        self.points, self._iterations = [], iterations
        self.draw_curves()

    def add_point(self, point: CurvePoint) -> None:
        self.points.append(point)
        self.draw_curves()

    def draw_curves(self) -> None:
        if not self.points:
            self.show_message(
                "Loading the beats…" if self._iterations else "The learning curves appear here during training."
            )
            return
        self.reset_plot("Labeled beats misclassified", "Iteration", "Error, %")
        iterations = np.array([point.iteration for point in self.points])
        errors = 100 * np.array([(point.training_error, point.test_error) for point in self.points]).T
        styles = []
        for index, (name, error) in enumerate(zip(("Training", "Test, new patients"), errors, strict=True)):
            styles.append(
                SeriesStyle.from_index(f"{name}: {'none' if np.isnan(error[-1]) else f'{error[-1]:.1f}%'}", index)
            )
            if np.isfinite(error).any():
                self.add_curve(iterations, error, styles[-1])
        self.set_legend(styles)
        self.x_range, self.y_range = (0, max(self._iterations, 1)), (0, max(np.nanmax(errors), 1) * 1.05)
