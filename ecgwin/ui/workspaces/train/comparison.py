"""A version's results by class, worst first, beside those of the model it would replace."""

from PySide6.QtGui import QColor
from PySide6.QtWidgets import QFrame, QScrollArea, QStackedWidget, QTabBar, QWidget

from ecgwin.core.formatting import get_display_name
from ecgwin.services.model_comparison import ClassChange
from ecgwin.services.model_registry import ModelVersion, format_model_name, format_warnings
from ecgwin.ui import theme
from ecgwin.ui.widgets.basics import (
    GAP,
    Card,
    EmptyState,
    create_column,
    create_label,
    create_row,
    escape_tooltip,
    set_accessible_name,
    set_role,
)
from ecgwin.ui.workspaces.train.confusion_table import ConfusionTable, get_short_name
from ecgwin.ui.workspaces.train.tables import COMPACT_ROW_STYLE, add_row, create_list

MAX_HEADLINE_CLASSES = 3
CLASS_TABLE_WIDTH = 360


class ComparisonCard(Card):
    def __init__(self) -> None:
        super().__init__("On held-out patients")
        self._version: ModelVersion | None = None
        self.headline, self.summary, self.warnings_label = (create_label(wrap=True) for _ in range(3))
        self.headline.setFont(theme.get_font(bold=True))
        self.view_tabs = set_accessible_name(QTabBar(expanding=False), "View")
        for name in ("Classes", "New matrix", "Previous matrix"):
            self.view_tabs.addTab(name)
        self.view_tabs.currentChanged.connect(self._show_page)
        self.header.addWidget(self.view_tabs)
        self.table = create_list("Sensitivity by class", ("Class", "Beats", "Before", "Now", "Points"))
        self.table.setFixedWidth(CLASS_TABLE_WIDTH)
        self.table.setStyleSheet(COMPACT_ROW_STYLE)
        self.matrix, self._matrix_caption = ConfusionTable(), create_label(role="muted")
        classes_page, matrix_page, text = QWidget(), QWidget(), QWidget()
        text.setLayout(create_column(self.headline, self.summary, self.warnings_label, None))
        text_area = QScrollArea(widgetResizable=True)
        text_area.setFrameShape(QFrame.Shape.NoFrame)
        text_area.setWidget(text)
        for widget in (text, text_area.viewport()):
            widget.setAutoFillBackground(False)
        classes_page.setLayout(create_row(text_area, self.table, spacing=GAP))
        matrix_page.setLayout(create_column(self.matrix, self._matrix_caption, spacing=4))
        hint = "Check the labeled recordings of three patients or more, or a database, and press Train."
        self._pages = QStackedWidget()
        for page in (EmptyState("Train a model to compare it", hint), classes_page, matrix_page):
            self._pages.addWidget(page)
        self.body.addWidget(self._pages)
        self.show_version(None)

    def show_version(self, version: ModelVersion | None) -> None:
        self._version = version
        self.view_tabs.setVisible(version is not None)
        if version:
            changes, warnings = version.comparison.class_changes, format_warnings(version)
            worse = [change for change in changes if change.points < 0]
            self.headline.setText(_format_headline(worse))
            self.headline.setVisible(bool(changes))
            set_role(self.headline, "warning" if worse else "good")
            self.summary.setText(f"{version.comparison.summary}.")
            self.warnings_label.setText("\n".join(f"⚠ {warning}" for warning in warnings) or "✓ No warnings.")
            set_role(self.warnings_label, "warning" if warnings else "good")
            self._list_classes(changes)
        self._show_page()

    def _list_classes(self, changes: list[ClassChange]) -> None:
        colors = theme.get_current()
        self.table.clear()
        for change in changes:
            points = f"{'▼' if change.points < 0 else '▲'} {abs(change.points)}" if change.points else ""
            cells = (f"{change.beat_count:,}", f"{change.before:.0%}", f"{change.now:.0%}", points)
            item = add_row(self.table, get_short_name(change.name), *cells)
            item.setToolTip(0, escape_tooltip(get_display_name(change.name)))
            item.setForeground(len(cells), QColor(colors.warning if change.points < 0 else colors.good))

    def _show_page(self) -> None:
        version, tab = self._version, self.view_tabs.currentIndex()
        self._pages.setCurrentIndex(1 + bool(tab) if version else 0)
        if version and tab:
            comparison = version.comparison
            name, confusion = (version.name, comparison.new) if tab == 1 else (version.compared_with, comparison.old)
            self.matrix.show_matrix(comparison, confusion)
            self._matrix_caption.setText(f"{format_model_name(name)}: rows are labels, and columns predictions.")


def _format_headline(worse: list[ClassChange]) -> str:
    if not worse:
        return "No class got worse."
    listed = [
        f"{get_short_name(item.name)} {item.before:.0%} → {item.now:.0%}" for item in worse[:MAX_HEADLINE_CLASSES]
    ]
    omitted_count = len(worse) - len(listed)
    return f"Worse: {', '.join(listed)}{f', and {omitted_count} more' * bool(omitted_count)}."
