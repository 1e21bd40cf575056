"""Recordings and labeled beats, written for other programs."""
