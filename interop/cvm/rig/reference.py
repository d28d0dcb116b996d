"""The launch measurement according to `sev-snp-measure`."""

import subprocess
import sys
from pathlib import Path


def measure(*files: Path, line: str, cpu: str, cpus: str = "1") -> str:
    """`files` are the firmware, the kernel and the initramfs."""
    command = [sys.executable, "-m", "sevsnpmeasure.cli", "--mode=snp", f"--append={line}"]
    command += [f"--vcpus={cpus}", f"--vcpu-type={cpu}"]
    command += [
        f"--{o}={file}" for o, file in zip(("ovmf", "kernel", "initrd"), files, strict=True)
    ]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()
