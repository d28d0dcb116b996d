"""Bounded waiting."""

import time
from collections.abc import Callable

PATIENCE_SECONDS = 120


def until(what: str, holds: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not holds():
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(0.05)
