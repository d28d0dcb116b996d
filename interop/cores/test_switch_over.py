"""From the stock AUSF to Corekeep and back, as docs/cores describes it."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from testbed import ran
from testbed.corekeep import Corekeep
from testbed.mongo import Mongo
from testbed.network import Flavour, Network, Placement, start
from testbed.sim import SEQ_STEP, Sim


@pytest.fixture
def corekeep(tmp_path: Path) -> Iterator[Corekeep]:
    with closing(Corekeep(tmp_path)) as deployment:
        yield deployment


@pytest.fixture(params=list(Flavour))
def network(request: pytest.FixtureRequest, tmp_path: Path, mongo: Mongo) -> Iterator[Network]:
    with start(tmp_path, mongo, request.param, Placement.STOCK) as started:
        yield started


def test_there_and_back_under_a_running_amf(corekeep: Corekeep, network: Network) -> None:
    sim = Sim()
    network.core.provision([sim])
    assert attempts_to_register(network, sim) == 1

    move_to(corekeep, network, sim)
    assert attempts_to_register(network, sim) == 1

    corekeep.stop()
    network.core.provision([sim])
    network.core.start("ausf")
    assert attempts_to_register(network, sim) == 1


def test_a_card_ahead_of_the_export_resynchronises(corekeep: Corekeep, network: Network) -> None:
    exported = Sim()
    in_use = replace(exported, sqn=1000 * SEQ_STEP)
    network.core.provision([in_use])
    phone = network.switch_on(in_use)
    phone.expect(ran.REGISTERED)

    move_to(corekeep, network, exported)
    phone.deregister()
    phone.expect(ran.REGISTERED, times=2)

    before, refused, accepted = phone.sqns()
    assert refused < before < accepted


def move_to(corekeep: Corekeep, network: Network, sim: Sim) -> None:
    core = network.core
    corekeep.import_home_key(network.home_key)
    corekeep.provision([sim])
    corekeep.configure(core.corekeep_settings())
    core.stop("ausf")
    corekeep.serve(*core.corekeep_arguments())
    core.await_registered("AUSF")
    core.provision([sim.with_random_keys()])


def attempts_to_register(network: Network, sim: Sim) -> int:
    phone = network.switch_on(sim)
    phone.expect(ran.REGISTERED)
    network.ran.switch_phones_off()
    return phone.count(ran.ATTEMPTING)
