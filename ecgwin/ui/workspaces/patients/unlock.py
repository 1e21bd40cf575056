"""Opens the store at startup: prompts for the passphrase, and offers a restore if it is damaged."""

import os

from PySide6.QtWidgets import QWidget

from ecgwin.core.errors import EcgError
from ecgwin.core.formatting import format_sentence
from ecgwin.storage.database import CorruptDataError, PassphraseRequiredError
from ecgwin.storage.store import Store
from ecgwin.ui.widgets.basics import create_label
from ecgwin.ui.widgets.dialogs import FormDialog, ask_text


def open_store(parent: QWidget | None = None) -> Store | None:
    """Return the opened store, or None if the user cancels."""
    passphrase = os.environ.get("ECGWIN_PASSPHRASE") or None
    while True:
        try:
            return Store(passphrase=passphrase)
        except PassphraseRequiredError as error:
            passphrase = ask_passphrase(parent, "Unlock the records", error)
            if passphrase is None:
                return None
        except CorruptDataError as error:
            from ecgwin.ui.workspaces.patients.restore_actions import restore_damaged

            if not restore_damaged(parent, error, passphrase):
                return None
        except (EcgError, OSError) as error:
            text = create_label(format_sentence(error), wrap=True)
            if not FormDialog(parent, "The records cannot be opened", text, action_text="Try again").run_modal():
                return None


def ask_passphrase(parent: QWidget | None, title: str, error: PassphraseRequiredError) -> str | None:
    return ask_text(parent, title, f"{format_sentence(error)} Type the passphrase.", secret=True)
