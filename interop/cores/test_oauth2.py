"""Corekeep checks free5GC's access tokens. That it accepts them shows in every registration."""

from pathlib import Path

from testbed import plan, sbi
from testbed.mongo import Mongo
from testbed.network import Flavour, Placement, start
from testbed.sim import Sim


def test_a_request_without_a_token_gets_no_challenge(tmp_path: Path, mongo: Mongo) -> None:
    with start(tmp_path, mongo, Flavour.FREE5GC, Placement.FUSED) as network:
        sim = Sim()
        network.provision(sim)

        reply = sbi.request(
            f"{network.corekeep.url}/nausf-auth/v1/ue-authentications",
            {"supiOrSuci": sim.supi, "servingNetworkName": plan.SERVING_NETWORK},
            method="POST",
        )

    assert reply.status == 401
