"""One run of `corekeep serve`: its processes, its log and its two listeners."""

import json
import os
import signal
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, TypeVar

import httpx

T = TypeVar("T")
Json = dict[str, Any]
Process = Literal["supervisor", "host", "enclave"]

PROCESSES: tuple[Process, ...] = ("supervisor", "host", "enclave")
PATIENCE_SECONDS = 120.0


def until(what: str, probe: Callable[[], T | None]) -> T:
    """Polls `probe` for its first true result."""
    give_up = time.monotonic() + PATIENCE_SECONDS
    while not (result := probe()):
        assert time.monotonic() < give_up, f"gave up waiting for {what}"
        time.sleep(0.02)
    return result


class Server:
    """Starts at once, on free ports of loopback. Call `await_ready` before anything else."""

    def __init__(self, command: Sequence[str], directory: Path, log: Path) -> None:
        self._log = log
        with log.open("wb") as output:
            self.process = subprocess.Popen(
                [*command, "--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0"],
                stdin=subprocess.DEVNULL,
                stderr=output,
                start_new_session=True,
            )
        self._entry_file = directory / "run" / f"{self.process.pid}.json"
        self.sbi = httpx.Client(http1=False, http2=True, timeout=PATIENCE_SECONDS, trust_env=False)
        self.admin = httpx.Client(timeout=PATIENCE_SECONDS, trust_env=False)

    def await_ready(self) -> None:
        addresses = until("the server to listen", lambda: self._entry().get("addresses"))
        self.url = f"http://{addresses['listen']}"
        self.sbi.base_url = httpx.URL(self.url)
        self.admin.base_url = httpx.URL(f"http://{addresses['admin']}")
        until("the server to be ready", self._is_ready)

    def pid(self, process: Process) -> int:
        """Waits while that process is restarting."""
        return int(until(f"the {process}", lambda: self._entry().get(process)))

    def status(self) -> Json:
        return dict(self.admin.get("/status").json())

    def metrics(self) -> dict[str, float]:
        """Each sample, by its name with its labels."""
        lines = self.admin.get("/metrics").text.splitlines()
        samples = (line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
        return {name: float(value) for name, value in samples}

    def log(self) -> str:
        return self._log.read_text()

    def events(self, level: str) -> list[Json]:
        """The log's lines of one level, such as WARN."""
        lines = (json.loads(line) for line in self.log().splitlines() if line.startswith("{"))
        return [line for line in lines if line["level"] == level]

    def wait(self) -> int:
        return self.process.wait(PATIENCE_SECONDS)

    def stop(self) -> int:
        self.sbi.close()
        self.admin.close()
        self.process.terminate()
        return self.wait()

    def close(self) -> None:
        """Ends its whole process group without draining."""
        self.sbi.close()
        self.admin.close()
        if self.process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
        self.wait()

    def _entry(self) -> Json:
        assert self.process.poll() is None, f"the server ended:\n{self.log()}"
        try:
            return dict(json.loads(self._entry_file.read_text()))
        except FileNotFoundError:
            return {}

    def _is_ready(self) -> bool:
        try:
            return self.admin.get("/readyz").is_success
        except httpx.TransportError:
            return False
