"""The time of a whole registration through Open5GS, and the enclave's share of it."""

import statistics
from dataclasses import dataclass
from pathlib import Path

from measure import table
from testbed import guest, ran
from testbed.mongo import Mongo
from testbed.network import Flavour, Network, Placement, start
from testbed.sim import Sim

PHONES = 10
# The first phones pay for discovery and for opening connections.
WARM_UP = 2


@dataclass(frozen=True)
class Sample:
    """Means over the phones of one round."""

    registration_ms: float
    enclave_ms: float


def report(directory: Path, mongo: Mongo, rounds: int) -> str:
    stock, fused = [], []
    for number in range(rounds):
        stock.append(_round(directory / f"stock-{number}", mongo, Placement.STOCK))
        fused.append(_round(directory / f"fused-{number}", mongo, Placement.FUSED))

    kernel = "under user-mode-linux" if guest.is_inside() else "on the host's kernel"
    return table.render(
        f"Registration through Open5GS {kernel}, mean of {PHONES} phones one after another. "
        f"Median and range of {rounds} rounds.",
        ["AUSF", "Registration, ms", "Enclave round trips, ms", "Share, %"],
        [
            ["Open5GS", table.spread((s.registration_ms for s in stock), 1), "", ""],
            [
                "Corekeep",
                table.spread((s.registration_ms for s in fused), 1),
                table.spread((s.enclave_ms for s in fused), 2),
                table.spread((100 * s.enclave_ms / s.registration_ms for s in fused), 2),
            ],
        ],
    )


def _round(directory: Path, mongo: Mongo, placement: Placement) -> Sample:
    directory.mkdir()
    with start(directory, mongo, Flavour.OPEN5GS, placement) as network:
        sims = [Sim() for _ in range(WARM_UP + PHONES)]
        network.provision(*sims)
        for sim in sims[:WARM_UP]:
            _register(network, sim)
        before = _enclave_seconds(network)
        seconds = [_register(network, sim) for sim in sims[WARM_UP:]]
        in_enclave = _enclave_seconds(network) - before
    return Sample(1000 * statistics.mean(seconds), 1000 * in_enclave / PHONES)


def _register(network: Network, sim: Sim) -> float:
    phone = network.switch_on(sim)
    phone.expect(ran.REGISTERED)
    network.ran.switch_phones_off()
    return phone.registration_seconds()


def _enclave_seconds(network: Network) -> float:
    stock = network.placement is Placement.STOCK
    return 0.0 if stock else network.corekeep.enclave_seconds()
