"""Training of the reader's networks. All but `command` need the `train` extra."""
