"""What the stock cores have in common: one process for each network function, and an NRF."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable
from pathlib import Path

from testbed import plan, wait
from testbed.mongo import Document
from testbed.process import Daemon
from testbed.sim import Sim


class Core(ABC):
    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.functions: dict[str, Daemon] = {}

    @abstractmethod
    def provision(self, sims: Iterable[Sim]) -> None:
        """Writes subscribers into the core's database, replacing any with the same IMSI."""

    @abstractmethod
    def registered(self, nf_type: str) -> set[str]:
        """The instance ids that the NRF lists for a type of function, such as `AUSF`."""

    @abstractmethod
    def leave_authentication_to_another_udm(self) -> None:
        """Starts the UDM so that no AUSF discovers its Nudm_UEAuthentication service."""

    @abstractmethod
    def _launch(self, name: str) -> Daemon:
        """Configures and spawns one function."""

    def corekeep_arguments(self) -> list[str]:
        """What `corekeep serve` needs to join this core."""
        return ["--nrf", plan.url("nrf")]

    def corekeep_settings(self) -> str:
        """What corekeep.toml needs to join this core."""
        return ""

    def start(self, *names: str) -> None:
        """Starts functions in order, and waits until each can be discovered."""
        for name in names:
            self.functions[name] = self._launch(name)
            self.functions[name].await_port(plan.host(name), plan.SBI_PORT)
            if name != "nrf":
                self.await_registered(name.upper())

    def await_registered(self, nf_type: str, count: int = 1) -> set[str]:
        def listed() -> set[str] | None:
            found = self.registered(nf_type)
            return found if len(found) >= count else None

        return wait.until(f"the NRF to list {count} {nf_type}", listed)

    def stop(self, name: str) -> None:
        self.functions.pop(name).stop()

    def close(self) -> None:
        while self.functions:
            self.functions.popitem()[1].kill()


def write_yaml(path: Path, settings: Document) -> Path:
    # JSON is YAML, and needs no further dependency.
    path.write_text(json.dumps(settings, indent=2))
    return path
