"""Compiled kernels, and the threads that run them.

Kernels release the GIL and start no threads of their own, so the same one serves a large
array split over the cores and many small searches side by side.
"""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from typing import Any, TypeVar, cast

import numba
import numpy as np

Item = TypeVar("Item")
Result = TypeVar("Result")
Function = TypeVar("Function", bound=Callable[..., Any])

THREADS: int = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
_ROWS_PER_TASK = 8192
_thread = threading.local()


def kernel(function: Function) -> Function:
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def parallel_map(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Results in order. Inside another `parallel_map` the cores are taken, so it is a plain loop."""
    items = list(items)
    if len(items) < 2 or getattr(_thread, "is_worker", False):
        return [function(item) for item in items]
    futures = [_pool(os.getpid()).submit(function, item) for item in items]
    try:
        return [future.result() for future in futures]
    finally:  # after an error or Ctrl-C, nothing may still be writing
        wait([future for future in futures if not future.cancel()])


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One per process, since threads do not survive a fork."""
    return ThreadPoolExecutor(THREADS, initializer=lambda: setattr(_thread, "is_worker", True))


def parallel_rows(function: Callable[..., np.ndarray], *arrays: np.ndarray) -> np.ndarray:
    """`function(*arrays)` for a function that treats each row alone."""
    starts = range(0, max(len(arrays[0]), 1), _ROWS_PER_TASK)
    blocks = [[np.ascontiguousarray(array[start : start + _ROWS_PER_TASK]) for array in arrays] for start in starts]
    return np.concatenate(parallel_map(lambda block: function(*block), blocks))
