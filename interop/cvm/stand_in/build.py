"""Makes what an image for the stand-ins is built from."""

import shutil
import struct
import subprocess
import uuid
from pathlib import Path

from harness import needs

_HASHES = uuid.UUID("7255371f-3a3b-4b04-927b-1da6efa8d454").bytes_le
_METADATA = uuid.UUID("dc886566-984a-4798-a75e-5585a7bf67cc").bytes_le


def firmware(ovmf: Path, out: Path) -> Path:
    """Ordinary OVMF, with its last SEV section marked as the AmdSev build marks its hashes.

    It boots and is measured like that build. It checks no hash, so it is only for tests.
    """
    image = bytearray(ovmf.read_bytes())
    (from_end,) = struct.unpack_from("<I", image, image.rindex(_METADATA) - 6)
    (count,) = struct.unpack_from("<I", image, len(image) - from_end + 12)
    last = len(image) - from_end + 16 + 12 * (count - 1)
    (address,) = struct.unpack_from("<I", image, last)
    struct.pack_into("<II", image, last + 4, 0x1000, 0x10)
    struct.pack_into("<II", image, image.rindex(_HASHES) - 10, address + 0xC00, 0x400)
    out.write_bytes(image)
    return out


def modules(root: Path, release: str, kind: str, folder: Path) -> Path:
    """The modules of the kernel under `root`, with driver.c in place of the driver for `kind`."""
    name = {"snp": "sev-guest", "tdx": "tdx-guest"}[kind]
    source = folder / "source"
    source.mkdir()
    shutil.copy(Path(__file__).with_name("driver.c"), source / f"{name}.c")
    (source / "Kbuild").write_text(f"obj-m := {name}.o\nccflags-y := -DTDX={int(kind == 'tdx')}\n")
    headers = root / "usr/src"
    (common,) = headers.glob(f"linux-headers-{release.split('-')[0]}*-common")
    make = [needs.tool("make"), "-s", "-C", str(headers / f"linux-headers-{release}")]
    make += ["-f", str(common / "Makefile"), f"M={source}", "CONFIG_DEBUG_INFO_BTF_MODULES="]
    subprocess.run([*make, "modules"], check=True)

    real = next(root.glob(f"**/lib/modules/{release}"))
    tree = folder / "modules"
    tree.mkdir()
    (tree / "kernel").symlink_to(real / "kernel")
    shutil.copy(real / "modules.builtin", tree)
    shutil.copy(source / f"{name}.ko", tree)
    (tree / "modules.order").write_text(f"{name}.ko\n{(real / 'modules.order').read_text()}")
    return tree
