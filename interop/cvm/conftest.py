"""Each test gets a deployment of its own, and leaves no process or file behind."""

import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness", "rig", "stand_in")

from rig import inputs  # noqa: E402
from rig.host import Host  # noqa: E402
from stand_in import build  # noqa: E402


@pytest.fixture
def host() -> Iterator[Host]:
    # A comma would end an option of QEMU's.
    with (
        tempfile.TemporaryDirectory(prefix="corekeep cvm,") as folder,
        closing(Host(Path(folder))) as deployment,
    ):
        yield deployment


@pytest.fixture(scope="session")
def firmware(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return build.firmware(inputs.ovmf(), tmp_path_factory.mktemp("firmware") / "OVMF.fd")
