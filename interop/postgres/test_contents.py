"""What the database holds, and what is left alone."""

from rig.cluster import Cluster
from rig.deployment import PLMN, Deployment, finish


def test_a_dump_shows_no_imsi_and_no_key(
    cluster: Cluster, database: str, deployment: Deployment, url: str
) -> None:
    cards, private = deployment.fill(url, 200), bytes(range(64, 96)).hex()
    (key := cards.with_suffix(".hex")).write_text(private)
    deployment.run("hnkey", "import", "--id=1", "--profile=a", key)
    with deployment.serve() as server:
        finish(server.load(cards, 200))
    deployment.run("subscriber", "remove", "imsi-001010000000007")

    assert cluster.sql("SELECT count(*) FROM corekeep.cards", database) == "199"
    seen = (cluster.dump(database) + cluster.log.read_text()).lower()
    for secret in [private, *",".join(cards.read_text().split()[1:]).split(",")]:
        assert secret not in seen
        assert secret.encode().hex() not in seen


def test_init_overwrites_nothing(
    cluster: Cluster, database: str, deployment: Deployment, url: str
) -> None:
    deployment.fill(url, 3)
    before, second = cluster.dump(database), Deployment(deployment.directory.with_name("second"))
    assert "already holds a store" in second.init(url, status=1)
    assert cluster.dump(database) == before
    second.init(f"{url}&schema=second")
    assert (len(deployment.seqs()), len(second.seqs())) == (3, 0)


def test_a_schema_made_by_the_administrator_is_enough(
    cluster: Cluster, database: str, deployment: Deployment, url: str
) -> None:
    cluster.sql(f"ALTER DATABASE {database} OWNER TO postgres")
    assert "permission denied" in deployment.init(url, status=1)
    cluster.sql("CREATE SCHEMA corekeep AUTHORIZATION owner", database)
    deployment.run("init", "--plmn", PLMN, "--store", url)


def test_a_newer_format_is_refused_untouched(
    cluster: Cluster, database: str, deployment: Deployment, url: str
) -> None:
    cards = deployment.fill(url, 3)
    with deployment.serve() as server:
        cluster.sql("UPDATE corekeep.corekeep SET format = 2", database)
        before = cluster.dump(database)
        assert server.challenge(0)[0] == 503
    for command in ["subscriber", "import", str(cards)], ["store", "move", "sqlite:new"], ["serve"]:
        assert "upgrade Corekeep" in deployment.run(*command, status=1)
    assert cluster.dump(database) == before


def test_a_lost_table_of_sqns_is_a_passing_fault(
    cluster: Cluster, database: str, deployment: Deployment, url: str
) -> None:
    deployment.fill(url, 1)
    with deployment.serve() as server:
        assert server.challenge(0)[0] == 201
        cluster.sql("ALTER TABLE corekeep.counters RENAME TO aside", database)
        assert server.challenge(0)[0] == 503
        cluster.sql("ALTER TABLE corekeep.aside RENAME TO counters", database)
        assert server.challenge(0)[0] == 201
    assert deployment.seqs() == [2]
