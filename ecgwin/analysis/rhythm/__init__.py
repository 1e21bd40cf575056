"""Rhythm classification and episodes."""
