"""The first step, which only reads the core."""

import socket
from pathlib import Path

import pytest

from cores import Card, Core, keys_of
from deployment import Deployment

only_open5gs = pytest.mark.parametrize("core", ["open5gs"], indirect=True)


def test_cards_sqns_and_home_keys_arrive(core: Core, corekeep: Deployment, tmp_path: Path) -> None:
    # More than one page.
    cards = core.provision([Card.with_op(0), *(Card(n, sqn=n * 100) for n in range(1, 1100))])
    config, public_keys = core.configure(tmp_path)
    before = core.documents()

    dry = corekeep.json(*core.migrate, "--config", config, "--dry-run")
    assert (dry["applied"], dry["added"]) == (False, len(cards))
    assert (corekeep.keys(), corekeep.public_keys()) == ({}, {})

    report = corekeep.json(*core.migrate, "--config", config)
    assert (report["added"], report["authenticated"]) == (len(cards), len(cards))
    assert (corekeep.keys(), corekeep.public_keys()) == (keys_of(cards), public_keys)
    sqns = corekeep.sqns()
    assert all(sqns[card.supi] >> 5 == (card.sqn >> 5) + 1 for card in cards[1:])
    assert core.documents() == before
    assert corekeep.json(*core.migrate, "--config", config)["unchanged"] == len(cards)
    assert "migrate" in corekeep.run("audit", "log").stdout


def test_one_bad_document_stops_all(core: Core, corekeep: Deployment, tmp_path: Path) -> None:
    cards = core.provision([Card(1), Card(2)])
    config, _ = core.configure(tmp_path)
    for k in (None, ""):
        core.change(cards[1], k=k)
        error = corekeep.run(*core.migrate, "--config", config, status=1).stderr
        assert cards[1].supi in error
        assert "missing, null or blank" in error
    assert (corekeep.keys(), corekeep.public_keys()) == ({}, {})


@only_open5gs
def test_a_taken_key_id_stops_all(core: Core, corekeep: Deployment, tmp_path: Path) -> None:
    core.provision([Card(1)])
    corekeep.run("hnkey", "generate", "--id", "27", "--profile", "a")
    config, _ = core.configure(tmp_path)
    assert "id 27" in corekeep.run(*core.migrate, "--config", config, status=1).stderr
    assert (corekeep.keys(), list(corekeep.public_keys())) == ({}, [27])


@only_open5gs
def test_other_keys_need_replace(core: Core, corekeep: Deployment) -> None:
    assert "has no subscribers" in corekeep.run(*core.migrate, status=1).stderr
    cards = core.provision([Card(1), Card(2)])
    corekeep.run(*core.migrate)
    core.change(cards[1], k=Card(2).k)
    assert cards[1].supi in corekeep.run(*core.migrate, status=1).stderr
    assert corekeep.keys() == keys_of(cards)
    assert corekeep.json(*core.migrate, "--replace")["replaced"] == 1


@only_open5gs
def test_the_check_needs_and_calls_no_peer(core: Core, corekeep: Deployment) -> None:
    core.provision([Card(1)])
    with socket.create_server(("127.0.0.1", 0)) as peer:
        url = f'url = "http://127.0.0.1:{peer.getsockname()[1]}"'
        config = corekeep.directory / "corekeep.toml"
        config.write_text(
            config.read_text().partition("[policy]")[0]
            + '[policy]\nhome_networks = ["001-01"]\n'
            + f'[nrf]\n{url}\n[udm]\n{url}\nauth_events = "required"\n'
            + '[tls]\ncertificate = "absent.pem"\nkey = "absent.key"\n'
            + '[oauth2]\nnrf_key = "absent.pem"\n'
        )
        assert corekeep.json(*core.migrate)["authenticated"] == 1
        peer.setblocking(False)
        with pytest.raises(BlockingIOError):
            peer.accept()


@only_open5gs
def test_the_owners_passphrase_reaches_the_check(
    core: Core, corekeep: Deployment, tmp_path: Path
) -> None:
    core.provision([Card(1)])
    file = tmp_path / "passphrase"
    file.write_text("a long enough phrase\n")
    corekeep.run("passphrase", "--new-file", file)
    assert "--passphrase-file" in corekeep.run(*core.migrate, status=1).stderr
    assert corekeep.json(*core.migrate, "--passphrase-file", file)["authenticated"] == 1
