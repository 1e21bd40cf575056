"""Scoring of analysis results against reference annotations."""
