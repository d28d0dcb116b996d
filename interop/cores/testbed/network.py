"""A whole network: a stock core, a cell, and Corekeep in one of its places."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from testbed import plan
from testbed.core import Core
from testbed.corekeep import Corekeep
from testbed.free5gc import Free5gc
from testbed.mongo import Mongo
from testbed.open5gs import Open5gs
from testbed.ran import Phone, Ran
from testbed.sim import HomeKey, Sim


class Flavour(StrEnum):
    OPEN5GS = "open5gs"
    OPEN5GS_SCP = "open5gs_scp"
    FREE5GC = "free5gc"


class Placement(StrEnum):
    """Where Corekeep stands."""

    STOCK = "stock"  # nowhere: the control, which tells a fault of ours from one of the peers'
    FUSED = "fused"  # as the AUSF, with its own subscribers
    UDM = "role_udm"  # behind the stock AUSF
    AUSF = "role_ausf"  # in front of the stock UDM

    @property
    def holds_keys(self) -> bool:
        return self in (Placement.FUSED, Placement.UDM)


@dataclass(frozen=True)
class Network:
    directory: Path
    flavour: Flavour
    placement: Placement
    core: Core
    ran: Ran
    home_key: HomeKey
    _corekeep: Corekeep | None

    @property
    def corekeep(self) -> Corekeep:
        if self._corekeep is None:
            raise RuntimeError("a stock network has no Corekeep")
        return self._corekeep

    def provision(self, *sims: Sim) -> None:
        """Where Corekeep holds the keys, the core's database gets random ones."""
        if self.placement.holds_keys:
            self.corekeep.provision(sims)
            self.core.provision(sim.with_random_keys() for sim in sims)
        else:
            self.core.provision(sims)

    def switch_on(self, sim: Sim) -> Phone:
        return self.ran.switch_on(sim, self.home_key.public)


@contextmanager
def start(
    directory: Path, mongo: Mongo, flavour: Flavour, placement: Placement
) -> Iterator[Network]:
    home_key = HomeKey.generate(directory / "home.key")
    # Where Corekeep holds the keys, the stock UDM cannot even deconceal a SUCI.
    udm_key = None if placement.holds_keys else home_key
    with ExitStack() as stack:
        core = stack.enter_context(closing(_core(directory, mongo, flavour, udm_key)))
        corekeep = None
        if placement is not Placement.STOCK:
            corekeep = Corekeep(directory, export_vectors=placement is Placement.UDM)
            stack.callback(corekeep.close)
        ran = stack.enter_context(closing(Ran(directory)))
        network = Network(directory, flavour, placement, core, ran, home_key, corekeep)

        core.start("nrf", *(["scp"] if flavour is Flavour.OPEN5GS_SCP else []), "udr")
        _start_authentication(network)
        core.start("pcf", "amf")
        ran.connect()
        yield network


def _core(directory: Path, mongo: Mongo, flavour: Flavour, home_key: HomeKey | None) -> Core:
    if flavour is Flavour.FREE5GC:
        return Free5gc(directory, mongo, home_key)
    core = Open5gs(directory, mongo, home_key)
    core.via_scp = flavour is Flavour.OPEN5GS_SCP
    return core


def _start_authentication(network: Network) -> None:
    core = network.core
    match network.placement:
        case Placement.STOCK:
            core.start("udm", "ausf")
        case Placement.FUSED:
            core.start("udm")
            _start_corekeep(network)
            core.await_registered("AUSF")
        case Placement.AUSF:
            core.start("udm")
            _start_corekeep(network, "--role", "ausf")
            core.await_registered("AUSF")
        case Placement.UDM:
            core.leave_authentication_to_another_udm()
            _start_corekeep(network, "--role", "udm", "--udm", plan.url("udm"))
            core.await_registered("UDM", count=2)
            core.start("ausf")


def _start_corekeep(network: Network, *arguments: str) -> None:
    if network.placement.holds_keys:
        network.corekeep.import_home_key(network.home_key)
    network.corekeep.configure(network.core.corekeep_settings())
    network.corekeep.serve(*network.core.corekeep_arguments(), *arguments)
