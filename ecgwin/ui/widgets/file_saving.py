"""Asks for an output path and writes the file, overwriting only after confirmation."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QWidget

from ecgwin.core.formatting import format_sentence
from ecgwin.core.progress import Progress
from ecgwin.formats import OutputExistsError
from ecgwin.ui.context import AppContext
from ecgwin.ui.widgets.dialogs import ask_confirmation, show_error


def ask_save_path(context: AppContext, parent: QWidget, title: str, name: str, suffix: str) -> Path | None:
    directory = context.settings.get_save_directory(suffix)
    selected_path, _ = QFileDialog.getSaveFileName(
        parent,
        title,
        str(Path(directory.get(), name)),
        f"*{suffix}",
        # `save_file` confirms overwriting, because only the writer knows all of a format's files.
        options=QFileDialog.Option.DontConfirmOverwrite,
    )
    if not selected_path:
        return None
    directory.set(str(Path(selected_path).parent))
    return Path(selected_path if selected_path.lower().endswith(suffix) else selected_path + suffix)


def save_file[Result](
    context: AppContext,
    parent: QWidget,
    title: str,
    write: Callable[[bool, Progress], Result],
    on_success: Callable[[Result], object],
    overwrite: bool = False,
) -> None:
    """Run `write(overwrite, progress)` off the GUI thread."""

    def on_error(error: Exception) -> None:
        if not isinstance(error, OutputExistsError):
            show_error(parent, format_sentence(error))
        elif ask_confirmation(parent, f"Replace {', '.join(path.name for path in error.paths)}?", "Replace"):
            save_file(context, parent, title, write, on_success, overwrite=True)

    context.tasks.start(title, lambda progress: write(overwrite, progress), on_success, on_error)
