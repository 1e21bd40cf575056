"""A recording's stored edits, with undo and redo."""

import threading
from collections.abc import Callable
from weakref import WeakMethod

from ecgwin.storage.edits import Change, Edit, add_edit, load_edits, set_undone
from ecgwin.storage.store import Store


class EditHistory:
    """Saves each edit, under the store's operator, before its method returns. Thread-safe."""

    def __init__(self, store: Store, recording_id: int) -> None:
        self.store, self.recording_id = store, recording_id
        with store.db.begin_transaction(writable=False) as db:
            self.edits = tuple(load_edits(db, recording_id))
            self._undone = load_edits(db, recording_id, undone=True)
        self._listeners: list[WeakMethod[Callable[[], object]]] = []
        self._edit_lock = threading.RLock()

    def add_listener(self, listener: Callable[[], object]) -> None:
        """Register a bound method, held weakly, to be called after each change on the editing thread."""
        self._listeners = [*(item for item in self._listeners if item()), WeakMethod(listener)]

    @property
    def next_undo(self) -> Edit | None:
        return self.edits[-1] if self.edits else None

    @property
    def next_redo(self) -> Edit | None:
        return next(iter(self._undone), None)

    def undo(self) -> Edit | None:
        with self._edit_lock:
            if edit := self.next_undo:
                self._set_undone(edit, True)
                self.edits, self._undone = self.edits[:-1], [edit, *self._undone]
                self._notify_listeners()
            return edit

    def redo(self) -> Edit | None:
        with self._edit_lock:
            if edit := self.next_redo:
                self._set_undone(edit, False)
                self.edits, self._undone = (*self.edits, edit), self._undone[1:]
                self._notify_listeners()
            return edit

    def _set_undone(self, edit: Edit, undone: bool) -> None:
        with self.store.db.begin_transaction() as db:
            set_undone(db, edit, undone)
            self.store.audit.add_entry("undid" if undone else "redid", edit.summary, recording_id=self.recording_id)

    def _save_edit(self, summary: str, *changes: Change) -> Edit:
        with self._edit_lock:
            with self.store.db.begin_transaction() as db:
                edit = add_edit(db, self.recording_id, Edit(summary, changes, self.store.operator))
                self.store.audit.add_entry("corrected", edit.summary, recording_id=self.recording_id)
            self.edits, self._undone = (*self.edits, edit), []
            self._notify_listeners()
            return edit

    def _notify_listeners(self) -> None:
        for listener in [item() for item in self._listeners]:
            if listener:
                listener()
