"""Alarm limits, rules and detection."""
