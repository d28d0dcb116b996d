"""A phone against OAI's AMF. Release 1.5 understands only the null scheme."""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from testbed import oai, ran
from testbed.corekeep import Corekeep
from testbed.ran import Ran
from testbed.sim import SQN_OUT_OF_RANGE, Sim


@pytest.fixture
def corekeep(tmp_path: Path) -> Iterator[Corekeep]:
    with closing(Corekeep(tmp_path)) as deployment:
        deployment.configure('[sbi]\ndialect = "oai-legacy"')
        deployment.serve()
        yield deployment


@pytest.fixture(params=["http1", "http2"])
def cell(request: pytest.FixtureRequest, tmp_path: Path) -> Iterator[Ran]:
    with ExitStack() as stack:
        cell = stack.enter_context(closing(Ran(tmp_path)))
        amf = oai.start_amf(tmp_path, http2=request.param == "http2")
        stack.callback(amf.kill)
        cell.connect()
        yield cell


def test_registers_at_the_first_challenge(corekeep: Corekeep, cell: Ran) -> None:
    sim = Sim()
    corekeep.provision([sim])

    phone = cell.switch_on(sim, home_public_key=None)
    phone.expect(ran.REGISTERED)

    assert phone.is_registered()
    assert phone.count(ran.CHALLENGED) == 1


def test_resynchronises_in_one_round(corekeep: Corekeep, cell: Ran) -> None:
    sim = Sim(sqn=SQN_OUT_OF_RANGE)
    corekeep.provision([sim])

    phone = cell.switch_on(sim, home_public_key=None)
    phone.expect(ran.REGISTERED)

    assert phone.count(ran.ATTEMPTING) == 1
    refused, accepted = phone.sqns()
    assert accepted < SQN_OUT_OF_RANGE <= refused


def test_deregisters_and_registers_after_a_restart(corekeep: Corekeep, cell: Ran) -> None:
    sim = Sim()
    corekeep.provision([sim])
    before = cell.switch_on(sim, home_public_key=None)
    before.expect(ran.REGISTERED)
    before.deregister()
    before.expect(ran.DEREGISTERED)

    # To a phone that stays on and returns with its GUTI, this AMF replays the old challenge.
    cell.switch_phones_off()
    after = cell.switch_on(sim, home_public_key=None)
    after.expect(ran.REGISTERED)

    assert before.sqns()[0] < after.sqns()[0]


def test_a_card_with_the_wrong_key_is_not_admitted(corekeep: Corekeep, cell: Ran) -> None:
    sim = Sim()
    corekeep.provision([sim])

    phone = cell.switch_on(sim.with_random_keys(), home_public_key=None)
    phone.expect(ran.WRONG_MAC)

    assert not phone.is_registered()
