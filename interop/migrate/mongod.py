"""A throwaway MongoDB server on loopback."""

import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

Document = dict[str, Any]

PATIENCE = 120


@contextmanager
def running(program: Path, directory: Path, *options: str) -> Iterator[str]:
    """Yields the server's HOST:PORT."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    log = directory / "mongod.log"
    server = subprocess.Popen(
        [
            *(program, "--dbpath", directory, "--logpath", log, "--nounixsocket"),
            *("--bind_ip", "127.0.0.1", "--port", str(port), "--wiredTigerCacheSizeGB", "0.25"),
            *options,
        ],
        stdout=subprocess.DEVNULL,
    )
    try:
        deadline = time.monotonic() + PATIENCE
        while not (log.exists() and "Waiting for connections" in log.read_text()):
            if server.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"mongod did not start; see {log}")
            time.sleep(0.05)
        yield f"127.0.0.1:{port}"
    finally:
        server.kill()
        server.wait()
