"""One cluster for the run, and a database and a deployment's directory for each test."""

import os
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import pytest

from rig.cluster import Cluster, programs
from rig.deployment import Deployment


@pytest.fixture(scope="session")
def shared_cluster() -> Iterator[Cluster]:
    binaries = programs()
    if binaries is None:
        pytest.skip("Debian's postgresql package is not installed")
    if not os.environ.get("COREKEEP_BIN"):
        pytest.skip("COREKEEP_BIN is not set")
    with closing(Cluster(binaries)) as server:
        server.create()
        yield server


@pytest.fixture
def cluster(shared_cluster: Cluster) -> Cluster:
    """It is running, even if an earlier test failed while it was not."""
    shared_cluster.start()
    return shared_cluster


@pytest.fixture
def database(cluster: Cluster) -> str:
    return cluster.new_database()


@pytest.fixture
def url(cluster: Cluster, database: str) -> str:
    return cluster.url(database, f"sslrootcert={cluster.authority.certificate}")


@pytest.fixture
def deployment(tmp_path: Path) -> Deployment:
    return Deployment(tmp_path / "first")
