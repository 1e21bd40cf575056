"""Live monitoring: acquisition, analysis, alarms and recording."""
