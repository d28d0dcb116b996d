"""The second step, and the way back."""

import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

import pytest
from bson import json_util

from cores import OP, WEB, Card, Core, keys_of
from deployment import Deployment
from mongod import PATIENCE


def _migrated(core: Core, corekeep: Deployment, count: int = 3) -> list[Card]:
    cards = core.provision([Card.with_op(0), *map(Card, range(1, count))])
    corekeep.run(*core.migrate)
    return cards


def _holds_none(core: Core, cards: list[Card]) -> bool:
    present = set(re.findall("[0-9a-f]{32}", core.text()))
    return present.isdisjoint([OP, *(card.k for card in cards), *(card.opc for card in cards)])


@contextmanager
def _held_at_update(
    core: Core, corekeep: Deployment, *, skip: int
) -> Iterator[subprocess.Popen[str]]:
    """Runs the step until MongoDB holds up an update, and lets the server go on afterwards."""
    admin = core.database.client.admin
    point = "hangDuringBatchUpdate"
    count = admin.command("configureFailPoint", point, mode={"skip": skip})["count"]
    command = [*corekeep.command, *core.overwrite]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, text=True) as step:
        try:
            admin.command(
                "waitForFailPoint", point, timesEntered=count + 1, maxTimeMS=PATIENCE * 1000
            )
            yield step
        finally:
            admin.command("configureFailPoint", point, mode="off")


def test_it_needs_consent(core: Core, corekeep: Deployment) -> None:
    _migrated(core, corekeep)
    before = core.documents()
    refusal = corekeep.run(*core.migrate, "--overwrite-keys", status=1, stdin="y\n").stderr
    assert "--yes" in refusal
    assert "4G HSS" in refusal
    dry = corekeep.json(*core.overwrite, "--dry-run")
    assert (dry["applied"], dry["overwritten"]) == (False, 3 * core.copies)
    assert core.documents() == before


def test_every_copy_becomes_random(core: Core, corekeep: Deployment) -> None:
    cards = _migrated(core, corekeep)
    core.change(cards[1], sqn=0x99900)
    before = core.text()
    assert "oplog" in corekeep.run(*core.overwrite).stderr
    assert _holds_none(core, cards)
    # Nothing but the keys changed, and none became blank.
    assert re.sub("[0-9a-f]{32}", "key", core.text()) == re.sub("[0-9a-f]{32}", "key", before)
    assert corekeep.keys() == keys_of(cards)
    assert corekeep.sqns()[cards[1].supi] >= 0x99900
    assert "migrate-overwrite" in corekeep.run("audit", "log").stdout


def test_random_keys_never_replace_real_ones(
    core: Core, corekeep: Deployment, another: Deployment
) -> None:
    cards = _migrated(core, corekeep)
    corekeep.run(*core.overwrite)
    dump = json_util.dumps(core.live.find())
    error = corekeep.run("subscriber", "import", "-", "--replace", stdin=dump, status=1).stderr
    assert "random ones" in error

    late = core.provision([Card(9)])
    report = corekeep.json(*core.migrate, "--replace")
    assert (report["added"], report["replaced"], report["already_overwritten"]) == (1, 0, 3)
    assert corekeep.keys() == keys_of(cards + late)
    assert another.json(*core.migrate)["lost"] == 3
    assert another.keys() == keys_of(late)
    assert corekeep.json(*core.overwrite)["overwritten"] == core.copies
    assert corekeep.json(*core.overwrite)["overwritten"] == 0


def test_keys_that_corekeep_lacks_stay(core: Core, corekeep: Deployment) -> None:
    cards = _migrated(core, corekeep)
    corekeep.run("subscriber", "suspend", cards[0].supi)
    rekeyed, unknown = Card(1), core.provision([Card(9)])[0]
    core.change(cards[1], k=rekeyed.k)
    report = corekeep.json(*core.overwrite, status=1)
    assert {failure["subscriber"] for failure in report["failures"]} == {rekeyed.supi, unknown.supi}
    assert rekeyed.k in core.text()
    assert unknown.k in core.text()
    assert _holds_none(core, [cards[0], cards[2]])


def test_a_killed_run_is_finished_by_the_next(core: Core, corekeep: Deployment) -> None:
    cards = _migrated(core, corekeep, 20)
    with _held_at_update(core, corekeep, skip=10) as step:
        step.kill()
        assert core.text().count(cards[1].k) < core.text().count(cards[-1].k)
    corekeep.run(*core.migrate, "--replace")
    corekeep.run(*core.overwrite)
    assert _holds_none(core, cards)
    assert corekeep.keys() == keys_of(cards)


def test_what_changes_between_reading_and_writing_is_kept(core: Core, corekeep: Deployment) -> None:
    cards = _migrated(core, corekeep)
    new_k = f"{int(cards[2].k, 16) ^ (1 << 127):032x}"
    with _held_at_update(core, corekeep, skip=0) as step:
        # The fail point holds `update`, and not `findAndModify`.
        core.change(cards[1], sqn=0x99900)
        core.change(cards[2], k=new_k)
    assert step.returncode == 1
    assert corekeep.sqns()[cards[1].supi] >= 0x99900
    assert _holds_none(core, cards[:2])
    assert new_k in core.text()


@pytest.mark.parametrize("core", ["open5gs"], indirect=True)
def test_a_failed_write_is_reported(core: Core, corekeep: Deployment) -> None:
    cards = _migrated(core, corekeep)
    fault = {"failCommands": ["update"], "closeConnection": True}
    core.database.client.admin.command(
        "configureFailPoint", "failCommand", mode={"times": 1}, data=fault
    )
    assert "running it again" in corekeep.run(*core.overwrite, status=1).stderr
    corekeep.run(*core.overwrite)
    assert _holds_none(core, cards)


def test_an_export_puts_the_keys_back(
    core: Core, corekeep: Deployment, another: Deployment
) -> None:
    cards = _migrated(core, corekeep)
    corekeep.run(*core.overwrite)
    owner = "imsi" if core.kind == "open5gs" else "ueId"
    targets = [(core.kind, core.live), ("free5gc-v3", core.database[WEB])][: core.copies]
    for form, collection in targets:
        for line in corekeep.run("subscriber", "export", "-", "--as", form).stdout.splitlines():
            # What "mongoimport --mode merge" does.
            document = json_util.loads(line)
            assert collection.update_one({owner: document[owner]}, {"$set": document}).matched_count
    another.run(*core.migrate)
    assert another.keys() == keys_of(cards)
    assert all(another.sqns()[supi] > sqn for supi, sqn in corekeep.sqns().items())
    assert another.json(*core.overwrite)["overwritten"] == 3 * core.copies
