"""The installed things that the suite needs. Without one a test is skipped, and says why."""

import os
from pathlib import Path

import pytest

QEMU = "qemu-system-x86_64"


def named(variable: str, default: str = "") -> Path:
    path = os.environ.get(variable, default)
    if not path or not Path(path).exists():
        pytest.skip(f"needs {variable}")
    return Path(path).resolve()


def kernel_root() -> Path:
    """Debian's packages of a kernel and its headers, unpacked."""
    return named("COREKEEP_KERNEL_ROOT")


def kernel() -> Path:
    (found,) = kernel_root().glob("boot/vmlinuz-*")
    return found


def ovmf() -> Path:
    return named("COREKEEP_OVMF", "/usr/share/ovmf/OVMF.fd")


def build(hardware: str, *more: str | Path) -> list[str]:
    """The arguments that build an image."""
    files = ["--kernel", kernel(), "--program", named("COREKEEP_GUEST_BIN"), *more]
    return ["cvm", "build", "--hardware", hardware, *map(str, files)]
