"""Matrix products on one thread.

The model's matrices are small. BLAS's threads spin while they wait for each other, which on a busy
machine makes a fit several times slower.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_pools = cache(ThreadpoolController)  # finding the libraries takes milliseconds
_limiting = threading.Lock()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    # Of two calls that overlap, the second would save the first's limit and restore it for good.
    if not _limiting.acquire(blocking=False):
        yield
        return
    try:
        with _pools().limit(limits=1, user_api="blas"):
            yield
    finally:
        _limiting.release()
