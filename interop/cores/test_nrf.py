"""Corekeep's life at each core's NRF."""

from collections.abc import Iterator
from pathlib import Path

import pytest

from testbed import ran
from testbed.mongo import Mongo
from testbed.network import Flavour, Network, Placement, start
from testbed.sim import Sim


@pytest.fixture(params=list(Flavour))
def network(request: pytest.FixtureRequest, tmp_path: Path, mongo: Mongo) -> Iterator[Network]:
    with start(tmp_path, mongo, request.param, Placement.FUSED) as started:
        yield started


def test_deregisters_on_exit_and_returns_under_the_same_id(network: Network) -> None:
    core = network.core
    before = core.registered("AUSF")

    assert network.corekeep.stop() == 0
    assert core.registered("AUSF") == set()

    network.corekeep.serve(*core.corekeep_arguments())
    assert core.await_registered("AUSF") == before


def test_registers_again_after_the_nrf_restarts(network: Network) -> None:
    core = network.core
    before = core.registered("AUSF")

    core.stop("nrf")
    core.start("nrf")
    assert core.await_registered("AUSF") == before

    # free5GC's own functions send no heartbeat, so they never notice that the NRF forgot them.
    network.ran.close()
    for name in ("udr", "udm", "pcf", "amf"):
        core.stop(name)
        core.start(name)
    network.ran.connect()
    sim = Sim()
    network.provision(sim)
    phone = network.switch_on(sim)
    phone.expect(ran.REGISTERED)
    assert phone.is_registered()
