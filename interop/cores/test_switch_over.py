"""From the stock AUSF to Corekeep and back, as docs/cores describes it."""

from contextlib import closing
from pathlib import Path

import pytest

from testbed import ran
from testbed.corekeep import Corekeep
from testbed.mongo import Mongo
from testbed.network import Flavour, Network, Placement, start
from testbed.sim import Sim


def register(network: Network, sim: Sim) -> None:
    phone = network.switch_on(sim)
    phone.expect(ran.REGISTERED)
    assert phone.count(ran.ATTEMPTING) == 1
    network.ran.switch_phones_off()


@pytest.mark.parametrize("flavour", list(Flavour))
def test_there_and_back_under_a_running_amf(tmp_path: Path, mongo: Mongo, flavour: Flavour) -> None:
    with (
        closing(Corekeep(tmp_path)) as corekeep,
        start(tmp_path, mongo, flavour, Placement.STOCK) as network,
    ):
        core = network.core
        sim = Sim()
        core.provision([sim])
        register(network, sim)

        core.stop("ausf")
        corekeep.import_home_key(network.home_key)
        corekeep.provision([sim])
        corekeep.configure(core.corekeep_settings())
        corekeep.serve(*core.corekeep_arguments())
        core.await_registered("AUSF")
        core.provision([sim.with_random_keys()])
        register(network, sim)

        corekeep.stop()
        core.provision([sim])
        core.start("ausf")
        register(network, sim)
