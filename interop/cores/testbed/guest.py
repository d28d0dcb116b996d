"""Runs a command under user-mode-linux, for kernels without the SCTP that NGAP needs."""

import os
import shlex
import shutil
import signal
import socket
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from testbed import installed

_KERNEL = "linux.uml"
_MARKER = "COREKEEP_INTEROP_GUEST"
_INHERITED = ("PATH", "HOME", "LANG", "LD_LIBRARY_PATH", *installed.VARIABLES)
_LIFETIME_SECONDS = 3600


def has_sctp() -> bool:
    try:
        socket.socket(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_SCTP).close()
    except OSError:
        return False
    return True


def is_inside() -> bool:
    return _MARKER in os.environ


def would_help() -> bool:
    return not has_sctp() and not is_inside() and shutil.which(_KERNEL) is not None


def require_sctp() -> None:
    if not has_sctp():
        raise installed.NotInstalledError(
            f"this kernel has no SCTP; load its sctp module, or put {_KERNEL} on PATH"
        )


def run(command: Sequence[str]) -> int:
    """Boots a guest on the host's files, with only loopback, and returns the command's status."""
    with tempfile.TemporaryDirectory(prefix="corekeep-guest-") as name:
        exchange = Path(name)
        settings = [f"{key}={os.environ[key]}" for key in _INHERITED if key in os.environ]
        job = shlex.join(["env", f"{_MARKER}=1", *settings, *command])
        (exchange / "job").write_text(f"cd {shlex.quote(str(Path.cwd()))} && exec {job}\n")
        # A kernel command line cannot carry a path with spaces, as the checkout's may be.
        init = shutil.copy(Path(__file__).with_name("guest-init.sh"), exchange)
        _boot(init, exchange)
        status = exchange / "status"
        if not status.exists():
            raise RuntimeError("the guest halted before its command ended; see its output above")
        return int(status.read_text())


def _boot(init: str | Path, exchange: Path) -> None:
    arguments = [
        *("mem=3G", "quiet", "loglevel=1", f"uml_dir={exchange}", f"init={init}"),
        *("root=/dev/root", "rootfstype=hostfs", "rootflags=/", "rw"),
        *("con=null", "ssl=null", "con0=null,fd:1"),
    ]
    # A session of its own, because a halting guest signals its whole process group.
    with subprocess.Popen(
        [_KERNEL, *arguments], stdin=subprocess.DEVNULL, start_new_session=True
    ) as kernel:
        # SIGTERM must unwind like Ctrl-C, or the guest would outlive this process.
        previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            kernel.wait(_LIFETIME_SECONDS)
        finally:
            signal.signal(signal.SIGTERM, previous)
            if kernel.poll() is None:
                os.killpg(kernel.pid, signal.SIGKILL)
