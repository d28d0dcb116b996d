"""Each test gets deployments of its own, and leaves no process or file behind."""

import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from harness.deployment import Deployment  # noqa: E402


@contextmanager
def _deployed(*, unprivileged: bool) -> Iterator[Deployment]:
    # Not under pytest's own folder, which no other user may enter.
    with (
        tempfile.TemporaryDirectory(prefix="corekeep-system-") as folder,
        closing(Deployment(Path(folder), unprivileged=unprivileged)) as deployment,
    ):
        yield deployment


@pytest.fixture
def deployment() -> Iterator[Deployment]:
    with _deployed(unprivileged=False) as deployment:
        yield deployment


@pytest.fixture
def unprivileged() -> Iterator[Deployment]:
    """A deployment whose commands never run as root."""
    with _deployed(unprivileged=True) as deployment:
        yield deployment
