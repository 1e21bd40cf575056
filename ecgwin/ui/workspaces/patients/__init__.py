"""The Patients workspace: search, patient management, import, export, backup and encryption."""
