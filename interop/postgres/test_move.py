"""`corekeep store move`."""

import json
import random
import time

from rig.cluster import Cluster
from rig.deployment import Deployment, finish


def test_to_postgresql_and_back(deployment: Deployment, url: str) -> None:
    cards = deployment.fill("sqlite:store", 50)
    deployment.run("hnkey", "generate", "--id=1", "--profile=a")
    keys = deployment.run("hnkey", "list")
    text = deployment.config.read_text().replace('"sqlite:store"', '"sqlite:store"  # ours')
    deployment.config.write_text(text)

    for round_, target in enumerate([url, "sqlite:store"], start=1):
        with deployment.serve() as server:
            finish(server.load(cards, 100))
            assert "stop it" in deployment.run("store", "move", target, status=1)
        report = json.loads(deployment.run("store", "move", target, "--json"))
        assert (report["copied"]["cards"], report["copied"]["sqns"]) == (50, 50)
        assert deployment.config.read_text() == text.replace("sqlite:store", target)
        assert deployment.seqs() == [2 * round_] * 50
        assert "already" in deployment.run("store", "move", target)
    assert deployment.run("hnkey", "list") == keys
    assert deployment.run("audit", "log").count("store-move") == 2


def test_a_replica_elsewhere_is_fenced_and_can_follow(deployment: Deployment, url: str) -> None:
    deployment.fill(url, 1)
    replica, target = deployment.replica("replica"), f"{url}&schema=moved"
    with replica.serve() as server:
        assert server.challenge(0)[0] == 201
        deployment.run("store", "move", target)
        assert [server.challenge(number)[0] for number in (0, 1)] == [503, 503]
        assert not server.is_ready()
    for command in ["serve"], ["store", "move", "sqlite:fork"], ["store", "move", "--cancel"]:
        assert "has moved to" in replica.run(*command, status=1)

    replica.run("store", "move", target)
    with replica.serve() as server:
        assert server.challenge(0)[0] == 201
    assert deployment.seqs() == [2]


def test_a_bad_target_changes_nothing(cluster: Cluster, deployment: Deployment, url: str) -> None:
    deployment.fill("sqlite:store", 3)
    Deployment(deployment.directory.with_name("other")).init(url)
    before = deployment.config.read_text()
    for target, reason in [
        (url, "already holds a store"),
        (cluster.url("absent"), "does not exist"),
        ("sqlite:./store", "already holds a store"),
        ("sqlite:.", "directory of its own"),
    ]:
        assert reason in deployment.run("store", "move", target, status=1)
    assert deployment.config.read_text() == before
    assert "No move" in deployment.run("store", "move", "--cancel")
    assert deployment.seqs() == [0] * 3


def test_a_move_that_is_killed_can_be_run_again(deployment: Deployment, url: str) -> None:
    cards = deployment.fill("sqlite:store", 10_000)
    with deployment.serve() as server:
        finish(server.load(cards, 2000))
    seqs, moments = deployment.seqs(), random.Random(4)
    started = time.monotonic()
    deployment.run("store", "move", url)
    duration = time.monotonic() - started

    for target in ["sqlite:store", url] * 4:
        move = deployment.start("store", "move", target)
        time.sleep(moments.uniform(0, duration))
        move.kill()
        move.communicate()
        deployment.run("store", "move", target)
        assert target in deployment.config.read_text()
        assert deployment.seqs() == seqs
    deployment.run("verify")
