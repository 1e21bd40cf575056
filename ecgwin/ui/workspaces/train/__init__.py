"""The Train workspace: train a model on corrected beats, and validate it."""
