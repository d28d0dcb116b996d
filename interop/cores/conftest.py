"""Moves the run into a guest if need be, skips what is not installed, and shows logs on failure."""

import sys
from collections.abc import Generator, Iterator
from contextlib import closing
from pathlib import Path

import pytest

from testbed import guest, installed
from testbed.mongo import Mongo

_LOG_LINES = 30
_SCRATCH = pytest.StashKey[Path]()


def pytest_cmdline_main(config: pytest.Config) -> int | None:
    if installed.is_set("UERANSIM_DIR") and guest.would_help():
        # The guest's console is always a terminal, whatever it is connected to.
        colour = f"--color={'yes' if sys.stdout.isatty() else 'no'}"
        return guest.run([sys.executable, "-m", "pytest", colour, *config.invocation_params.args])
    return None


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup() -> Generator[None, None, None]:
    yield from _skip_if_not_installed()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call() -> Generator[None, None, None]:
    yield from _skip_if_not_installed()


def _skip_if_not_installed() -> Generator[None, None, None]:
    try:
        yield
    except installed.NotInstalledError as error:
        pytest.skip(str(error))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    """Attaches to a failure the end of every log that grew meanwhile."""
    report = yield
    if report.failed:
        for log in sorted(item.config.stash[_SCRATCH].glob("*/*.log")):
            if log.stat().st_mtime >= call.start and not log.parent.is_symlink():
                tail = log.read_text(errors="replace").splitlines()[-_LOG_LINES:]
                report.sections.append((log.name, "\n".join(tail)))
    return report


@pytest.fixture(scope="session", autouse=True)
def _remember_scratch(
    pytestconfig: pytest.Config, tmp_path_factory: pytest.TempPathFactory
) -> None:
    pytestconfig.stash[_SCRATCH] = tmp_path_factory.getbasetemp()


@pytest.fixture(scope="session")
def mongo(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Mongo]:
    with closing(Mongo(tmp_path_factory.mktemp("mongo"))) as server:
        yield server
