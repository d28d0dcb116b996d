"""Several servers and several owners on one database, and its faults."""

import json
import threading
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import cycle, islice
from pathlib import Path

import pytest

from rig import wait
from rig.card import Card
from rig.cluster import Cluster
from rig.deployment import Deployment, Server, finish, write_cards

_MOST_CHALLENGES = 100_000


class Witness:
    """Asks every server for challenges to one card, and reads the SQN in each."""

    def __init__(self, cards: Path) -> None:
        self.statuses: Counter[int] = Counter()
        self.seqs: list[int] = []
        self._card = Card(cards, 0)

    @contextmanager
    def watching(self, servers: list[Server]) -> Iterator[None]:
        done = threading.Event()

        def watch() -> None:
            for server in islice(cycle(servers), _MOST_CHALLENGES):
                if done.wait(0.002):
                    return
                status, body = server.challenge(0)
                self.statuses[status] += 1
                if status == 201:
                    self.seqs.append(self._card.seq(body))

        with ThreadPoolExecutor(1) as pool:
            watcher = pool.submit(watch)
            try:
                self.await_more()
                yield
                self.await_more()
            finally:
                done.set()
                watcher.result()
        assert self.seqs == sorted(set(self.seqs))

    def await_more(self) -> None:
        goal = len(self.seqs) + 50
        wait.until("more challenges", lambda: len(self.seqs) >= goal)


@contextmanager
def replicas(deployment: Deployment, count: int) -> Iterator[list[Server]]:
    with ExitStack() as stack:
        copies = [deployment.replica(f"replica{number}") for number in range(count)]
        yield [stack.enter_context(copy.serve()) for copy in copies]


def test_replicas_never_issue_the_same_sqn(deployment: Deployment, url: str) -> None:
    cards = deployment.fill(url, 100)
    with replicas(deployment, 3) as servers:
        loads = [server.load(cards, 3000) for server in servers]
        reports = [json.loads(finish(load)) for load in loads]
    assert [(r["completed"], r["resynchronised"]) for r in reports] == [(3000, 0)] * 3
    # Each card had 90 challenges. Had two shared an SQN, its counter would be lower.
    assert deployment.seqs() == [90] * 100


@pytest.mark.parametrize("fault", ["stop", "kill"])
def test_servers_outlive_the_database(
    cluster: Cluster, deployment: Deployment, url: str, fault: str
) -> None:
    cards = deployment.fill(url, 100)
    witness = Witness(cards)

    def outage(servers: list[Server]) -> None:
        issued, refused = servers[0].challenges(), witness.statuses[503]
        load = servers[0].load(cards, 100_000, seconds=4)
        wait.until("the load", lambda: servers[0].challenges() > issued + 1000)
        getattr(cluster, fault)()
        wait.until("refusals", lambda: witness.statuses[503] > refused + 1)
        assert not any(server.is_ready() for server in servers)
        cluster.start()
        witness.await_more()
        report = json.loads(load.communicate(timeout=wait.PATIENCE_SECONDS)[0])
        assert all("503" in reason for reason in report["failures"])

    with replicas(deployment, 2) as servers:
        with witness.watching(servers):
            outage(servers)
            outage(servers)
        assert set(witness.statuses) == {201, 503}
        wait.until("readiness", lambda: all(server.is_ready() for server in servers))
        finish(servers[1].load(cards, 200))
        assert sum(deployment.seqs()) >= sum(server.challenges() for server in servers)


def test_an_sqn_is_durable_though_the_database_commits_lazily(
    cluster: Cluster, deployment: Deployment, url: str
) -> None:
    card = Card(deployment.fill(url, 1), 0)
    with deployment.serve() as server:
        for seq in 1, 2, 3:
            assert card.seq(server.challenge(0)[1]) == seq
            cluster.kill()
            cluster.start()


def test_two_owners_at_once(deployment: Deployment, url: str, tmp_path: Path) -> None:
    witness = Witness(deployment.fill(url, 1))
    owners = [deployment.replica("owner1"), deployment.replica("owner2")]
    files = [write_cards(tmp_path / f"{n}.csv", 10_000, n * 10_000) for n in (1, 2)]
    with deployment.serve() as server:
        with witness.watching([server]):
            commands = []
            for number, (owner, file) in enumerate(zip(owners, files, strict=True), start=1):
                commands.append(owner.start("subscriber", "import", file))
                commands.append(owner.start("hnkey", "generate", f"--id={number}", "--profile=a"))
            for command in commands:
                finish(command)
        for file in files:
            finish(server.load(file, 100))
    assert set(witness.statuses) == {201}
    assert len(deployment.seqs()) == 20_001
    assert len(json.loads(deployment.run("hnkey", "list", "--json"))) == 2
    assert deployment.run("audit", "log").count("import") == 3


def test_rotation_and_backup_under_load_then_restore(
    cluster: Cluster, database: str, deployment: Deployment, url: str, tmp_path: Path
) -> None:
    cards, backup = deployment.fill(url, 5000), tmp_path / "backup"
    witness = Witness(cards)
    with deployment.serve() as server, witness.watching([server]):
        deployment.run("rotate")
        deployment.run("backup", backup)
    assert set(witness.statuses) == {201}

    cluster.sql("DROP SCHEMA corekeep CASCADE", database)
    deployment.run("restore", backup, "--yes")
    deployment.run("verify")
    with deployment.serve() as server, witness.watching([server]):
        assert json.loads(finish(server.load(cards, 500)))["resynchronised"] == 0
