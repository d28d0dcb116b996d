"""A phone with a Profile A SUCI, against each core, with Corekeep in each of its places."""

import itertools
from collections.abc import Iterator

import pytest

from testbed import ran
from testbed.mongo import Mongo
from testbed.network import Flavour, Network, Placement, start
from testbed.sim import SQN_OUT_OF_RANGE, Method, Sim

Case = tuple[Flavour, Placement, Method]

CASES = [
    *itertools.product(Flavour, Placement, ["5g-aka"]),
    # Open5GS's AMF has no EAP-AKA'.
    *itertools.product([Flavour.FREE5GC], Placement, ["eap-aka-prime"]),
]


@pytest.fixture(scope="module", params=CASES, ids="-".join)
def case(request: pytest.FixtureRequest) -> Case:
    chosen: Case = request.param
    return chosen


@pytest.fixture(scope="module")
def network(
    case: Case, tmp_path_factory: pytest.TempPathFactory, mongo: Mongo
) -> Iterator[Network]:
    flavour, placement, _ = case
    with start(tmp_path_factory.mktemp(f"{flavour}-{placement}"), mongo, flavour, placement) as up:
        yield up


@pytest.fixture
def method(case: Case) -> Method:
    return case[2]


@pytest.fixture(autouse=True)
def _empty_cell_afterwards(network: Network) -> Iterator[None]:
    yield
    network.ran.switch_phones_off()


def test_registers_at_the_first_challenge(network: Network, method: Method) -> None:
    sim = Sim(method=method)
    network.provision(sim)

    phone = network.switch_on(sim)
    phone.expect(ran.REGISTERED)

    assert phone.is_registered()
    assert phone.count(ran.ATTEMPTING) == 1
    assert phone.count(ran.CHALLENGED) == 1


def test_resynchronises_in_one_round(network: Network, method: Method) -> None:
    if method == "eap-aka-prime" and network.placement in (Placement.STOCK, Placement.UDM):
        pytest.skip(
            "free5GC's AUSF refuses UERANSIM's Synchronization-Failure, which has no AT_KDF"
        )
    sim = Sim(method=method, sqn=SQN_OUT_OF_RANGE)
    network.provision(sim)

    phone = network.switch_on(sim)
    phone.expect(ran.REGISTERED)

    assert phone.count(ran.ATTEMPTING) == 1
    refused, accepted = phone.sqns()
    assert accepted < SQN_OUT_OF_RANGE <= refused


def test_registers_again_after_deregistering(network: Network, method: Method) -> None:
    sim = Sim(method=method)
    network.provision(sim)
    phone = network.switch_on(sim)
    phone.expect(ran.REGISTERED)

    phone.deregister()
    phone.expect(ran.DEREGISTERED)
    phone.expect(ran.REGISTERED, times=2)

    assert phone.is_registered()
    assert phone.count(ran.CHALLENGED) >= 2


def test_gets_a_fresh_challenge_after_losing_power(network: Network, method: Method) -> None:
    sim = Sim(method=method)
    network.provision(sim)
    sqns = []

    for _ in range(2):
        phone = network.switch_on(sim)
        phone.expect(ran.REGISTERED)
        sqns += phone.sqns()
        network.ran.switch_phones_off()

    first, second = sqns
    assert first < second


def test_a_card_with_the_wrong_key_is_rejected(network: Network, method: Method) -> None:
    sim = Sim(method=method)
    network.provision(sim)

    phone = network.switch_on(sim.with_random_keys())
    phone.expect(ran.REJECTED)

    assert phone.count(ran.WRONG_MAC) >= 1
    assert phone.count(ran.SECURED) == 0
