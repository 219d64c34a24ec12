"""Parallel evaluation of independent array computations in a thread pool."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

MAX_THREAD_COUNT = 3  # Each thread allocates matrices, so memory use grows with this count.


def map_in_threads[Item, Output](function: Callable[[Item], Output], items: Iterable[Item]) -> list[Output]:
    """Return `function` of each of `items`, in order. NumPy and LAPACK release the GIL, so calls overlap."""
    with ThreadPoolExecutor(MAX_THREAD_COUNT if (os.process_cpu_count() or 1) > 1 else 1) as pool:
        return list(pool.map(function, items))
