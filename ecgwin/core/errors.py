"""User-facing errors."""


class EcgError(Exception):
    """Invalid input or a failed resource. The message is one line that names the cause."""
