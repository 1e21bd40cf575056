"""Save the labeled beats for other programs."""

from PySide6.QtWidgets import QWidget

from ecgwin.review.export import export_beats
from ecgwin.ui.widgets.file_saving import ask_save_path, save_file
from ecgwin.ui.workspaces.review.controller import ReviewController


def ask_and_export(parent: QWidget, controller: ReviewController, suffix: str) -> None:
    context, session = controller.context, controller.session
    name = f"recording-{session.recording_id}{'.beats' * (suffix == '.csv')}{suffix}"
    if path := ask_save_path(context, parent, "Export labeled beats", name, suffix):
        controller.run_after_saving(
            lambda: save_file(
                context,
                parent,
                "Exporting beats",
                lambda overwrite, _: export_beats(session, path, overwrite),
                lambda _: context.notify(f"Saved {path.name}"),
            )
        )
