"""Bounded waiting."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

# Generous, because a user-mode-linux guest has one slow processor.
PATIENCE_SECONDS = 90.0
_POLL_SECONDS = 0.1


def until(what: str, probe: Callable[[], T | None], seconds: float = PATIENCE_SECONDS) -> T:
    """Returns the first true result of `probe`."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        if result := probe():
            return result
        time.sleep(_POLL_SECONDS)
    raise TimeoutError(f"waited {seconds:.0f} s for {what}")
