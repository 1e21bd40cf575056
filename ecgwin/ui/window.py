"""The main window: the sidebar, the alarm bar above the active workspace, and the status bar."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QByteArray, QMimeData, QSize, Qt
from PySide6.QtGui import QAction, QActionGroup, QCloseEvent, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QFrame, QMainWindow, QStackedWidget, QToolButton, QWidget

from ecgwin.monitoring.analysis_host import AnalysisHost
from ecgwin.monitoring.audio_output import AudioOutput
from ecgwin.ui import theme
from ecgwin.ui.context import AppContext
from ecgwin.ui.preferences import edit_preferences
from ecgwin.ui.shortcuts import ShortcutsDialog
from ecgwin.ui.status_bar import StatusBar
from ecgwin.ui.widgets.basics import add_action, create_action_button, create_column, create_row
from ecgwin.ui.widgets.dialogs import ask_confirmation, show_error
from ecgwin.ui.workspaces.monitor.alarm_bar import AlarmBar
from ecgwin.ui.workspaces.monitor.controller import StationController

WORKSPACES = {
    "monitor": "Monitor a patient live, and record",
    "patients": "Find a patient's recordings; import and export",
    "review": "Review a recording, correct its beats, sign a report",
    "train": "Turn corrected beats into a better model",
    "explore": "Compare recordings by PCA and on a manifold",
}
DEFAULT_SIZE = QSize(1366, 768)
SIDEBAR_WIDTH = 76
_TITLE_BAR_PX = 30


class MainWindow(QMainWindow):
    def __init__(
        self, context: AppContext, speaker: AudioOutput | None = None, analysis_host: AnalysisHost | None = None
    ) -> None:
        super().__init__()
        self.context = context
        self.station_controller = StationController(context, speaker, analysis_host, self)
        self.alarm_bar = AlarmBar(context, self.station_controller, self)
        self._workspaces: dict[str, QWidget] = {}
        self._workspace_actions: dict[str, QAction] = {}
        self._stack = QStackedWidget()
        self._is_shut_down = False
        self.setWindowTitle("ECGWin")
        self.setAcceptDrops(True)
        self.setStatusBar(StatusBar(context))
        central_widget = QWidget()
        central_widget.setLayout(
            create_row(self._create_sidebar(), create_column(self.alarm_bar, self._stack, spacing=0), spacing=0)
        )
        self.setCentralWidget(central_widget)
        add_action(self, "Full screen", "F11", self._toggle_full_screen)
        add_action(self, "Quit", "Ctrl+Q", self.close)
        context.workspace_requested.connect(self.show_workspace)
        context.tasks.failed.connect(self._show_error)
        if not self.restoreGeometry(QByteArray.fromHex(context.settings.window_geometry.get().encode())):
            self.resize(DEFAULT_SIZE)

    def start(self) -> None:
        """Show the Monitor workspace with the simulator on the first run."""
        self.station_controller.start_first_source()
        self.show_workspace("monitor")
        available_size = self.screen().availableSize()
        if self.width() >= available_size.width() or self.height() + _TITLE_BAR_PX >= available_size.height():
            self.resize(self.size().boundedTo(available_size))
            self.setWindowState(self.windowState() | Qt.WindowState.WindowMaximized)
        self.show()

    def get_workspace(self, name: str) -> QWidget:
        """Return a workspace, creating it on first use so that the window opens quickly."""
        if name not in self._workspaces:
            self._workspaces[name] = self._create_workspace(name)
            self._stack.addWidget(self._workspaces[name])
        return self._workspaces[name]

    def _create_workspace(self, name: str) -> QWidget:
        match name:
            case "monitor":
                from ecgwin.ui.workspaces.monitor.workspace import MonitorWorkspace

                return MonitorWorkspace(self.context, self.station_controller)
            case "patients":
                from ecgwin.ui.workspaces.patients.workspace import PatientsWorkspace

                return PatientsWorkspace(self.context)
            case "review":
                from ecgwin.ui.workspaces.review.workspace import ReviewWorkspace

                return ReviewWorkspace(self.context)
            case "train":
                from ecgwin.ui.workspaces.train.workspace import TrainWorkspace

                return TrainWorkspace(self.context)
            case "explore":
                from ecgwin.ui.workspaces.explore.workspace import ExploreWorkspace

                return ExploreWorkspace(self.context)
        raise ValueError(f"name must be one of {list(WORKSPACES)}, got {name!r}")

    def show_workspace(self, name: str) -> None:
        workspace = self.get_workspace(name)
        focus_widget = workspace.focusWidget() or workspace
        self._stack.setCurrentWidget(workspace)
        self._workspace_actions[name].setChecked(True)
        self.alarm_bar.set_at_monitor(name == "monitor")
        (focus_widget if focus_widget.isVisible() else workspace).setFocus()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if _get_local_paths(event.mimeData()):
            event.setDropAction(Qt.DropAction.CopyAction)
            event.accept()

    def dropEvent(self, event: QDropEvent) -> None:
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()
        self.context.import_files(_get_local_paths(event.mimeData()))

    def closeEvent(self, event: QCloseEvent) -> None:
        event.setAccepted(self._is_shut_down or self._confirm_close())
        if event.isAccepted():
            self.stop_background_work()

    def stop_background_work(self) -> None:
        """Finish the recording, stop tasks and save settings, without confirmation."""
        if self._is_shut_down:
            return
        self._is_shut_down = True
        self.context.closing.emit()
        self.context.tasks.stop_all()
        self.context.settings.window_geometry.set(self.saveGeometry().toHex().toStdString())
        self.context.settings.file.sync()

    def _confirm_close(self) -> bool:
        running_titles = [task.title for task in self.context.tasks.running if not task.quiet and not task.cancelled]
        unfinished = f"This work will be canceled: {'; '.join(running_titles)}." if running_titles else ""
        warning = f"{self.station_controller.get_stop_warning()} {unfinished}".strip()
        return not warning or ask_confirmation(self, "Close ECGWin?", "Close", warning)

    def _create_sidebar(self) -> QFrame:
        group = QActionGroup(self)
        buttons = []
        for number, (name, tooltip) in enumerate(WORKSPACES.items(), 1):
            activate = partial(self.show_workspace, name)
            action = add_action(self, name.title(), f"Ctrl+{number}", activate, tooltip, name, checkable=True)
            self._workspace_actions[name] = group.addAction(action)
            buttons.append(_create_sidebar_button(action, 24))
        tools = [
            add_action(self, "Theme", "Ctrl+Shift+L", self._toggle_theme, "Light or dark", "theme"),
            add_action(self, "Settings", "Ctrl+,", self._edit_preferences, icon="settings"),
            add_action(self, "Shortcuts", "F1", self._list_shortcuts, "The shortcuts and the version", "keyboard"),
        ]
        sidebar = QFrame()
        sidebar.setProperty("role", "sidebar")
        sidebar.setFixedWidth(SIDEBAR_WIDTH)
        sidebar.setLayout(
            create_column(*buttons, None, *(_create_sidebar_button(tool, 18) for tool in tools), spacing=4, margin=6)
        )
        return sidebar

    def _toggle_theme(self) -> None:
        self.context.set_dark(not theme.get_current().dark)

    def _toggle_full_screen(self) -> None:
        self.setWindowState(self.windowState() ^ Qt.WindowState.WindowFullScreen)

    def _edit_preferences(self) -> None:
        edit_preferences(self.context, self)

    def _list_shortcuts(self) -> None:
        active_name = next(name for name, action in self._workspace_actions.items() if action.isChecked())
        sections = {
            active_name.title(): self.get_workspace(active_name).findChildren(QAction),
            "Everywhere": self.actions(),
        }
        ShortcutsDialog(sections, self).show_modeless()

    def _show_error(self, text: str) -> None:
        show_error(self, text)


def _create_sidebar_button(action: QAction, icon_px: int) -> QToolButton:
    button = create_action_button(action, "navigation")
    button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextUnderIcon)
    button.setIconSize(QSize(icon_px, icon_px))
    button.setFixedWidth(SIDEBAR_WIDTH - 13)
    return button


def _get_local_paths(mime_data: QMimeData) -> list[Path]:
    return [Path(url.toLocalFile()) for url in mime_data.urls() if url.isLocalFile()]
