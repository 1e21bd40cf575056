"""Opens the store for a command."""

import os
import sys
from getpass import getpass
from typing import TYPE_CHECKING

from ecgwin.cli.main import print_error

if TYPE_CHECKING:
    from ecgwin.storage.store import Store


def open_store() -> Store:
    """Open the user's store. A passphrase comes from ECGWIN_PASSPHRASE or a terminal prompt."""
    from ecgwin.storage.database import PassphraseRequiredError
    from ecgwin.storage.store import Store

    passphrase = os.environ.get("ECGWIN_PASSPHRASE") or None
    try:
        store = Store(passphrase=passphrase)
    except PassphraseRequiredError:
        if passphrase:
            raise
        if sys.stdin and sys.stdin.isatty():
            return Store(passphrase=getpass("Passphrase of the records: "))
        raise PassphraseRequiredError("the records are encrypted; set ECGWIN_PASSPHRASE") from None
    if passphrase and not store.encrypted:
        print_error("ECGWIN_PASSPHRASE is set, but the records are not encrypted; set a passphrase in the window")
    return store
