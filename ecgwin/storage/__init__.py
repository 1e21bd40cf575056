"""Persistent storage of patients, recordings, edits and the audit trail."""
