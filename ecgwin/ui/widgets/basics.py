"""Factories for the labels, buttons, actions and layouts that all workspaces use."""

import html
from collections.abc import Callable, Sequence
from typing import Literal

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import (
    QBoxLayout,
    QFrame,
    QHBoxLayout,
    QLabel,
    QLayout,
    QMenu,
    QPushButton,
    QToolButton,
    QTreeWidget,
    QVBoxLayout,
    QWidget,
)

from ecgwin.ui.widgets import icons

GAP = 12
_ICON_WITH_GAP = QSize(24, 16)
type TextRole = (
    Literal["title", "name", "heading", "muted", "caption", "good", "warning", "danger", "fault", "badge"] | None
)
type ButtonRole = Literal["primary", "danger", "caution", "flat", "small", "navigation"] | None
type ShortcutKeys = str | QKeySequence.StandardKey | Sequence[str] | None
type LayoutItem = QWidget | QLayout | None


def escape_tooltip(text: str) -> str:
    """Return a tooltip that shows `text` literally. Qt would interpret text with a tag as markup."""
    return f"<span style='white-space: pre-wrap'>{html.escape(text)}</span>" if text else ""


def set_role(widget: QWidget, role: TextRole | ButtonRole) -> None:
    """Set the style role of a visible label or button and reapply the style sheet."""
    if widget.property("role") != role:
        widget.setProperty("role", role)
        widget.style().unpolish(widget)
        widget.style().polish(widget)


def create_label(text: str = "", role: TextRole = None, wrap: bool = False) -> QLabel:
    """Return a plain-text label, which never interprets `text` as markup."""
    label = QLabel(text, textFormat=Qt.TextFormat.PlainText, wordWrap=wrap)
    label.setProperty("role", role)
    return label


def create_button(
    text: str, slot: Callable[[], object] | None = None, role: ButtonRole = None, tooltip: str = ""
) -> QPushButton:
    button = QPushButton(text)
    button.setProperty("role", role)
    button.setToolTip(escape_tooltip(tooltip))
    if slot:
        button.clicked.connect(lambda: slot())
    return button


def add_action(
    widget: QWidget,
    text: str,
    shortcut: ShortcutKeys,
    slot: Callable[[], object],
    tooltip: str = "",
    icon: str = "",
    checkable: bool = False,
) -> QAction:
    """Add an action whose shortcut is active while `widget` is visible, and is listed under F1."""
    action = QAction(text, widget, checkable=checkable)
    if isinstance(shortcut, QKeySequence.StandardKey):
        action.setShortcuts(shortcut)
    elif shortcut:
        action.setShortcuts([QKeySequence(key) for key in ([shortcut] if isinstance(shortcut, str) else shortcut)])
    keys = action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)
    action.setToolTip(escape_tooltip((tooltip or action.iconText()) + (f"  ({keys})" if keys else "")))
    if icon:
        action.setIcon(icons.create_icon(icon))
    action.triggered.connect(lambda: slot())
    widget.addAction(action)
    return action


def create_action_button(action: QAction, role: ButtonRole = None, icon_only: bool = False) -> QToolButton:
    """Return a button that follows an action's text, state and tooltip."""
    button = QToolButton()
    button.setDefaultAction(action)
    button.setProperty("role", role)
    button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    if action.icon().isNull() or role in ("primary", "danger"):
        button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextOnly)
    elif not icon_only:
        button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        button.setIconSize(_ICON_WITH_GAP)
    return button


def create_menu_button(populate_menu: Callable[[QMenu], object], tooltip: str, role: ButtonRole = None) -> QPushButton:
    """Return a button whose menu `populate_menu` rebuilds each time that it opens."""
    button = create_button("", role=role, tooltip=tooltip)
    menu = QMenu(button)

    def rebuild_menu() -> None:
        menu.clear()
        for submenu in menu.findChildren(QMenu):
            submenu.deleteLater()
        populate_menu(menu)

    menu.aboutToShow.connect(rebuild_menu)
    button.setMenu(menu)
    button.setProperty("opens", True)
    button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    return button


def add_option(menu: QMenu, text: str, checked: bool, slot: Callable[[], object]) -> None:
    option = menu.addAction(text)
    option.setCheckable(True)
    option.setChecked(checked)
    option.triggered.connect(lambda: slot())


def set_accessible_name[Widget: QWidget](widget: Widget, name: str) -> Widget:
    """Set the name that screen readers announce, and return `widget`."""
    widget.setAccessibleName(name)
    return widget


def create_table(name: str, columns: Sequence[str]) -> QTreeWidget:
    """Return a flat table with whole-row selection."""
    table = set_accessible_name(QTreeWidget(), name)
    table.setHeaderLabels(list(columns))
    table.setRootIsDecorated(False)
    table.setUniformRowHeights(True)
    table.setAllColumnsShowFocus(True)
    return table


def create_row(*items: LayoutItem, spacing: int = 8, margin: int = 0) -> QHBoxLayout:
    """Return a horizontal layout of `items`. `None` adds an expanding spacer."""
    return _populate_layout(QHBoxLayout(), items, spacing, margin)


def create_column(*items: LayoutItem, spacing: int = 8, margin: int = 0) -> QVBoxLayout:
    """Return a vertical layout of `items`. `None` adds an expanding spacer."""
    return _populate_layout(QVBoxLayout(), items, spacing, margin)


def _populate_layout[Box: QBoxLayout](layout: Box, items: Sequence[LayoutItem], spacing: int, margin: int) -> Box:
    layout.setSpacing(spacing)
    layout.setContentsMargins(margin, margin, margin, margin)
    for item in items:
        if item is None:
            layout.addStretch(1)
        elif isinstance(item, QLayout):
            layout.addLayout(item)
        else:
            layout.addWidget(item)
    return layout


class Card(QFrame):
    """A titled panel. Content goes in `body`, and buttons at the right of the title in `header`."""

    def __init__(self, title: str = "") -> None:
        super().__init__()
        self.setProperty("role", "card")
        self.title = create_label(title, "heading")
        self.header = create_row(self.title, None) if title else create_row()
        self.body = create_column()
        layout = create_column(self.header, margin=GAP)
        layout.addLayout(self.body, 1)
        self.setLayout(layout)


class EmptyState(QWidget):
    """A placeholder that explains why a view is empty and offers the next actions."""

    def __init__(self, title: str, hint: str, *buttons: QWidget) -> None:
        super().__init__()
        self.title, self.hint = (create_label(title, "title", wrap=True), create_label(hint, "muted", wrap=True))
        for text in (self.title, self.hint):
            text.setAlignment(Qt.AlignmentFlag.AlignCenter)
        middle = create_column(None, self.title, self.hint, create_row(None, *buttons, None), None, spacing=GAP)
        layout = create_row(None, None, margin=GAP)
        layout.insertLayout(1, middle, 3)
        self.setLayout(layout)
