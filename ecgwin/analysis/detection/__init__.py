"""QRS detection and signal quality."""
