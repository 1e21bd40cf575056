"""ECG analysis: beat detection and classification, rhythms, intervals and alarms."""
