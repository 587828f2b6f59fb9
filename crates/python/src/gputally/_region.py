"""Marks the part of a CUDA program that `gputally run --marked-region` profiles."""

from __future__ import annotations

import contextlib
import ctypes
import os
import sys
import threading
from collections.abc import Iterator

_DRIVER = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"

_lock = threading.Lock()
_depth = 0


@contextlib.contextmanager
def region() -> Iterator[None]:
    """Marks a block, or as a decorator a function, as the region to profile. Regions may nest.

    It waits for the GPU at both ends, so that the region holds the work that was issued in it.
    Outside `gputally run`, and without a CUDA driver, it does nothing.
    """
    driver = _driver()
    _enter_or_leave(driver, +1)
    try:
        yield
    finally:
        _enter_or_leave(driver, -1)


def _driver() -> ctypes.CDLL | None:
    if "GPUTALLY_SPOOL" not in os.environ:
        return None
    try:
        driver = ctypes.CDLL(_DRIVER)
    except OSError:
        return None
    # This is also what loads the probe, if the program has not used CUDA yet.
    return driver if driver.cuInit(0) == 0 else None


def _enter_or_leave(driver: ctypes.CDLL | None, step: int) -> None:
    global _depth
    if driver is None:
        return
    with _lock:
        was_inside, _depth = _depth > 0, _depth + step
        if was_inside != (_depth > 0):
            # Without a context both calls fail harmlessly, and the probe still sees the mark.
            driver.cuCtxSynchronize()
            mark = driver.cuProfilerStop if was_inside else driver.cuProfilerStart
            mark()
