"""Images from Debian's kernel, against `cpio` and `sev-snp-measure`."""

import shutil
import subprocess
from pathlib import Path

import pytest

from harness import needs
from rig import inputs, reference
from rig.host import Host


def measured(host: Host) -> str:
    """The measurement of the deployment's image, on which both programs must agree."""
    report = host.json("cvm", "measure")
    files = (host.directory / "cvm" / name for name in ("firmware", "kernel", "initramfs"))
    expected = reference.measure(*files, line=report["command_line"], cpu=report["cpu"])
    assert report["measurement"] == expected
    return expected


def test_the_measurement_follows_every_part(host: Host, firmware: Path) -> None:
    built = host.json(*inputs.build("snp", "--firmware", firmware))
    seen = [measured(host)]
    assert built["measurement"] == seen[0]
    for name in ("firmware", "kernel", "initramfs"):
        file = host.directory / "cvm" / name
        contents = bytearray(file.read_bytes())
        contents[len(contents) // 2] ^= 1
        file.write_bytes(contents)
        seen.append(measured(host))
    for old, new in [("acpi=off", "acpi=on"), ("v4", "Milan-v2"), ("Milan-v2", "Genoa-v1")]:
        host.edit_command_line(old, new)
        seen.append(measured(host))
    assert len(set(seen)) == 7


@pytest.mark.slow
def test_the_measurement_with_the_real_amdsev_build(host: Host) -> None:
    host.run(*inputs.build("snp", "--firmware", inputs.named("COREKEEP_AMDSEV_OVMF")))
    assert len(measured(host)) == 96


def test_firmware_that_checks_no_kernel_is_refused(host: Host) -> None:
    done = host.run(*inputs.build("snp", "--firmware", inputs.ovmf()), status=1)
    assert "would start any kernel" in done.stderr


def test_copies_of_the_inputs_give_the_same_image(host: Host, firmware: Path) -> None:
    first, second = host.folder / "first", host.folder / "second"
    host.run(*inputs.build("snp", "--firmware", firmware, "--out", first))
    modules = next(inputs.kernel_root().glob("**/lib/modules/*"))
    copied = shutil.copytree(modules, host.folder / "m", symlinks=True, copy_function=shutil.copy)
    arguments = inputs.build("snp", "--firmware", firmware, "--modules", copied, "--out", second)
    for place in (arguments.index(flag) + 1 for flag in ("--kernel", "--program", "--firmware")):
        arguments[place] = shutil.copy(arguments[place], str(host.folder / f"copy-{place}"))
    host.run(*arguments)
    names = ["firmware", "image.toml", "initramfs", "kernel"]
    assert sorted(file.name for file in first.iterdir()) == names
    assert all((first / name).read_bytes() == (second / name).read_bytes() for name in names)


def test_the_initramfs_holds_one_program(host: Host, firmware: Path) -> None:
    host.run(*inputs.build("tdx", "--firmware", firmware))
    archive = [needs.tool("cpio"), "--quiet", "--file", str(host.directory / "cvm/initramfs")]
    names = subprocess.check_output([*archive, "--list"], text=True).split()
    modules = [name for name in names if name.endswith(".ko")]
    assert names == ["config", "dev", "modules", "dev/null", "init", *modules]
    assert modules[-1].endswith("-tdx_guest.ko")
    init = subprocess.check_output([*archive, "--extract", "--to-stdout", "init"])
    assert init == inputs.named("COREKEEP_GUEST_BIN").read_bytes()
