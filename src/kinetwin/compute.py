"""Compiled kernels, and the threads that run them.

Kernels release the GIL and start no threads of their own, so the same one serves a large
array split over the cores and many small searches side by side.
"""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, TypeVar, cast

import numba
import numpy as np
from threadpoolctl import threadpool_limits

Item = TypeVar("Item")
Result = TypeVar("Result")
Function = TypeVar("Function", bound=Callable[..., Any])

THREADS: int = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
_ROWS_PER_TASK = 8192
_thread = threading.local()


def kernel(function: Function, **options: Any) -> Function:
    compiled = numba.njit(nogil=True, error_model="numpy", **options)(function)
    with suppress(RuntimeError):  # there is nowhere to write the cache, as in a read-only container
        compiled.enable_caching()
    return cast(Function, compiled)


def lean_kernel(function: Function) -> Function:
    """For one that makes no arrays. It counts no references, which can cost as much as the sums in an inner loop."""
    return kernel(function, _nrt=False, forceinline=True)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The matrices here are small, and BLAS's threads spin between them on the cores that the kernels need."""
    import scipy.linalg  # noqa: F401 (it brings a BLAS of its own, which must be loaded to be limited)

    with threadpool_limits(1, "blas"):
        yield


@contextmanager
def one_torch_thread() -> Iterator[None]:
    """PyTorch's threads spin between its small operations, on the cores that the kernels or other pictures need."""
    import torch  # slow to load

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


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
