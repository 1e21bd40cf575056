"""The thread limit of Explore's linear algebra."""

from collections.abc import Iterator
from contextlib import contextmanager

from threadpoolctl import threadpool_limits


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Use one BLAS thread. Its threads spin-wait at every small product, so one busy core stalls them all."""
    with threadpool_limits(1, "blas"):
        yield
