"""Waiting on a condition instead of on the clock."""

import time
from collections.abc import Callable


def wait_until[T](condition: Callable[[], T], what: str, timeout: float = 60, pause: float = 0.02) -> T:
    """Returns the first true value of `condition`, or raises TimeoutError naming `what`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:g} s for {what}")
        time.sleep(pause)
    return value
