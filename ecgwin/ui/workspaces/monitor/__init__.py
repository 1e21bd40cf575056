"""The Monitor workspace: live monitoring, alarms and recording."""
