"""What a test may need from the machine. Without it the test is skipped, and says why."""

import os
import shutil
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parents[3]

root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


def tool(name: str) -> str:
    return shutil.which(name) or pytest.skip(f"needs {name}")


def corekeep() -> Path:
    return Path(os.environ.get("COREKEEP_BIN") or pytest.skip("needs COREKEEP_BIN")).resolve()


def specifications() -> Path:
    """The folder of 3GPP's OpenAPI files."""
    folder = REPOSITORY.parent / "shared" / "data" / "openapi"
    return folder if folder.is_dir() else pytest.skip(f"needs 3GPP's OpenAPI files in {folder}")
