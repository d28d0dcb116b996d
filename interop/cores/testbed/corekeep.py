"""A Corekeep deployment, driven through its command line."""

import copy
import http.client
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

from testbed import installed, plan, wait
from testbed.process import Argument, Daemon, run
from testbed.sim import HomeKey, Sim, write_csv

_ADMIN_PORT = 9090


class Corekeep:
    """`name` picks the address in the plan, and names the deployment's folder and log."""

    def __init__(
        self, directory: Path, name: str = "corekeep", *, export_vectors: bool = False
    ) -> None:
        self.url = plan.url(name)
        self._program = installed.path("COREKEEP_BIN")
        self._name = name
        self._directory = directory
        self._deployment = directory / name
        self._daemon: Daemon | None = None
        permissions = ["--allow", "export-vectors"] if export_vectors else []
        self._run("init", "--plmn", plan.PLMN, *permissions)

    @property
    def daemon(self) -> Daemon:
        if self._daemon is None:
            raise RuntimeError(f"{self._name} is not serving")
        return self._daemon

    def beside(self, name: str) -> "Corekeep":
        """Another server of the same deployment, at the address of `name`."""
        other = copy.copy(self)
        other.url, other._name, other._daemon = plan.url(name), name, None
        return other

    def configure(self, tables: str) -> None:
        with (self._deployment / "corekeep.toml").open("a") as settings:
            settings.write(f"\n{tables}\n")

    def import_home_key(self, key: HomeKey) -> None:
        self._run("hnkey", "import", "--id", plan.HOME_KEY_ID, "--profile", "a", key.pem)

    def provision(self, sims: Iterable[Sim]) -> None:
        self._run("subscriber", "import", write_csv(self._directory / "import.csv", sims))

    def serve(self, *arguments: str) -> None:
        host = plan.host(self._name)
        self._daemon = Daemon(
            self._name,
            self._directory,
            *(self._program, "--dir", self._deployment, "serve"),
            *arguments,
            *("--listen", f"{host}:{plan.SBI_PORT}", "--admin", f"{host}:{_ADMIN_PORT}"),
        )
        self._daemon.await_port(host, _ADMIN_PORT)
        wait.until(f"{self._name} to be ready", lambda: self._admin("/readyz")[0] == 200)

    def enclave_seconds(self) -> float:
        """The time spent so far on round trips to the enclave."""
        name = "corekeep_enclave_call_seconds_sum"
        samples = (line.rpartition(" ") for line in self._admin("/metrics")[1].splitlines())
        values = [float(value) for key, _, value in samples if key.partition("{")[0] == name]
        if not values:
            raise LookupError(f"{self._name} reports no metric named {name}")
        return sum(values)

    def stop(self) -> int:
        status = self.daemon.stop()
        self._daemon = None
        return status

    def close(self) -> None:
        if self._daemon is not None:
            self.stop()

    def _run(self, *arguments: Argument) -> None:
        run(self._program, "--dir", self._deployment, *arguments)

    def _admin(self, path: str) -> tuple[int, str]:
        address = plan.host(self._name)
        with closing(http.client.HTTPConnection(address, _ADMIN_PORT, timeout=30)) as connection:
            connection.request("GET", path)
            reply = connection.getresponse()
            return reply.status, reply.read().decode()
