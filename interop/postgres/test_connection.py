"""TLS and passwords."""

from collections.abc import Iterator
from pathlib import Path

import pytest

from rig import pki
from rig.cluster import Cluster
from rig.deployment import Deployment, finish


@pytest.fixture
def stopped(cluster: Cluster, database: str) -> Iterator[Cluster]:
    """The cluster, for a test to start in its own way."""
    cluster.stop()
    yield cluster
    cluster.stop()
    cluster.present(pki.issue(cluster.directory / "server", "localhost", cluster.authority))


@pytest.mark.parametrize(
    ("host", "query", "encrypted"),
    [
        ("localhost", "", True),
        ("localhost", "sslmode=disable", False),
        ("localhost", "sslmode=allow", True),
        ("localhost", "sslmode=require&channel_binding=require", True),
        ("localhost", "sslmode=verify-full&sslrootcert={ours}", True),
        ("127.0.0.1", "sslmode=verify-ca&sslrootcert={ours}", True),
    ],
)
def test_the_sandboxed_server_connects(
    cluster: Cluster, database: str, deployment: Deployment, host: str, query: str, encrypted: bool
) -> None:
    url = cluster.url(database, query.format(ours=cluster.authority.certificate), host)
    cards = deployment.fill(url, 5)
    with deployment.serve() as server:
        finish(server.load(cards, 5))
        sessions = "pg_stat_ssl JOIN pg_stat_activity USING (pid)"
        ours = f"datname = '{database}' AND application_name = 'corekeep'"
        found = cluster.sql(f"SELECT DISTINCT ssl FROM {sessions} WHERE {ours}")
    assert found == ("t" if encrypted else "f")


@pytest.mark.parametrize(
    ("host", "query", "advice"),
    [
        ("127.0.0.1", "sslrootcert={ours}", "sslmode=verify-ca"),
        ("localhost", "sslmode=verify-full&sslrootcert={other}", "sslrootcert=FILE"),
        ("localhost", "sslmode=verify-ca&sslrootcert={other}", "sslrootcert=FILE"),
        ("localhost", "sslmode=require&sslrootcert={other}", "sslrootcert=FILE"),
        ("localhost", "sslmode=verify-full", "sslrootcert=FILE"),
        # The resolver reads this as 127.0.0.1, and Corekeep as the name of any other machine.
        ("127.1", "", "TLS"),
    ],
)
def test_a_server_that_is_not_verified_is_refused(
    cluster: Cluster, database: str, deployment: Deployment, host: str, query: str, advice: str
) -> None:
    other = pki.issue(cluster.directory / "other", "other")
    query = query.format(ours=cluster.authority.certificate, other=other.certificate)
    assert advice in deployment.init(cluster.url(database, query, host), status=1)
    assert "CREATE TABLE" not in cluster.dump(database)
    assert not (deployment.directory / "owner.key").exists()


@pytest.mark.parametrize("expired", [False, True])
def test_a_self_signed_certificate_can_be_named(
    stopped: Cluster, database: str, deployment: Deployment, tmp_path: Path, expired: bool
) -> None:
    own = pki.issue(tmp_path / "own", "localhost", expired=expired)
    twin = pki.issue(tmp_path / "twin", "localhost")
    stopped.present(own)
    stopped.start()
    refusal = deployment.init(stopped.url(database, f"sslrootcert={twin.certificate}"), status=1)
    assert "invalid peer certificate" in refusal
    url = stopped.url(database, f"sslrootcert={own.certificate}")
    assert ("expired" if expired else "Store") in deployment.init(url, status=int(expired))


def test_only_loopback_goes_without_tls_unasked(
    stopped: Cluster, database: str, deployment: Deployment
) -> None:
    stopped.start("ssl=off")
    for url in stopped.url(database, "sslmode=require"), stopped.url(database, host="127.1"):
        assert "sslmode=disable" in deployment.init(url, status=1)
    deployment.init(stopped.url(database))


def test_a_client_certificate(cluster: Cluster, database: str, deployment: Deployment) -> None:
    url = f"postgresql://certified@localhost:{cluster.port}/{database}"
    assert "client certificate" in deployment.init(url, status=1)
    deployment.directory.mkdir(exist_ok=True)
    pki.issue(deployment.directory / "client", "certified", cluster.authority)
    cards = deployment.fill(f"{url}?sslcert=client.crt&sslkey=client.key", 5)
    with deployment.serve() as server:
        finish(server.load(cards, 5))


@pytest.mark.parametrize("variable", ["PGPASSWORD", "PGPASSFILE"])
def test_the_password_is_found_and_never_shown(
    cluster: Cluster, database: str, deployment: Deployment, tmp_path: Path, variable: str
) -> None:
    url = f"postgres://owner@localhost:{cluster.port}/{database}"
    assert "passfile=FILE" in deployment.init(url, status=1)
    deployment.env = {"PGPASSWORD": cluster.password + "x"}
    said = deployment.init(url, status=1)
    assert "password authentication failed" in said

    escaped = cluster.password.replace("\\", "\\\\").replace(":", "\\:")
    passfile = tmp_path / "pgpass"
    passfile.touch(mode=0o600)
    passfile.write_text(f"# ours\r\n*:*:*:other:no\r\nlocalhost:*:{database}:owner:{escaped}\r\n")
    deployment.env = {variable: cluster.password if variable == "PGPASSWORD" else str(passfile)}
    said += deployment.init(url)
    with deployment.serve() as server:
        assert server.challenge(0)[0] == 404
    said += deployment.log.read_text() + deployment.config.read_text()
    assert cluster.password[-16:] not in said
