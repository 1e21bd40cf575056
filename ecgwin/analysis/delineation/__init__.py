"""Fiducial points of the P, QRS and T waves."""
