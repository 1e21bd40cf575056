"""Training of the networks that read median beats. It requires the `train` extra."""
