"""Child processes, with their logs and processor time."""

import os
import re
import socket
import subprocess
from collections.abc import Mapping
from pathlib import Path

from testbed import wait

Argument = str | int | Path

_GRACE_SECONDS = 20
_COMMAND_SECONDS = 600
_TICKS_PER_SECOND = os.sysconf("SC_CLK_TCK")


def run(*command: Argument) -> str:
    """Runs a command to its end and returns its standard output."""
    words = [str(word) for word in command]
    done = subprocess.run(
        words, capture_output=True, text=True, timeout=_COMMAND_SECONDS, check=False
    )
    if done.returncode != 0:
        raise RuntimeError(
            f"{' '.join(words)} exited with {done.returncode}:\n{done.stdout}{done.stderr}"
        )
    return done.stdout


class Daemon:
    """A running program whose output is appended to `directory/name.log`."""

    def __init__(
        self, name: str, directory: Path, *command: Argument, env: Mapping[str, str] | None = None
    ) -> None:
        self.name = name
        self._log = directory / f"{name}.log"
        with self._log.open("ab") as log:
            self._log_start = log.tell()
            # Nothing is inherited, so that no proxy or telemetry setting leads off loopback.
            self._child = subprocess.Popen(
                [str(word) for word in command],
                cwd=directory,
                env={"PATH": os.defpath, **(env or {})},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def log(self) -> str:
        return self._log.read_bytes()[self._log_start :].decode(errors="replace")

    def check_alive(self) -> None:
        if self._child.poll() is not None:
            raise RuntimeError(
                f"{self.name} exited with {self._child.returncode}:\n{self.log()[-2000:]}"
            )

    def await_log(self, pattern: str, times: int = 1) -> None:
        def seen() -> bool:
            self.check_alive()
            return len(re.findall(pattern, self.log())) >= times

        wait.until(f"{self.name} to log {pattern!r} {times} time(s)", seen)

    def await_port(self, host: str, port: int) -> None:
        """Waits until the program listens, and ends it if it never does."""

        def accepts() -> bool:
            self.check_alive()
            with socket.socket() as probe:
                return probe.connect_ex((host, port)) == 0

        try:
            wait.until(f"{self.name} to listen on {host}:{port}", accepts)
        except BaseException:
            self.kill()
            raise

    def cpu_seconds(self) -> float:
        """User and system time so far, of this process and every living descendant."""
        children: dict[int, list[int]] = {}
        ticks: dict[int, int] = {}
        for stat in Path("/proc").glob("[0-9]*/stat"):
            try:
                # proc(5), counted from field 3, since the name before it may hold spaces.
                fields = stat.read_text().rpartition(")")[2].split()
            except OSError:
                continue
            pid = int(stat.parent.name)
            children.setdefault(int(fields[1]), []).append(pid)
            ticks[pid] = int(fields[11]) + int(fields[12])

        def family(pid: int) -> int:
            return ticks[pid] + sum(map(family, children.get(pid, [])))

        return family(self._child.pid) / _TICKS_PER_SECOND

    def stop(self) -> int:
        """Sends SIGTERM, then SIGKILL if that is ignored, and returns the exit status."""
        self._child.terminate()
        try:
            return self._child.wait(_GRACE_SECONDS)
        except subprocess.TimeoutExpired:
            return self.kill()

    def kill(self) -> int:
        self._child.kill()
        return self._child.wait()
