import os
import secrets
from collections.abc import Iterator
from pathlib import Path

import pytest
from pymongo import MongoClient

import mongod
from cores import Core
from deployment import Deployment


def _program(variable: str) -> Path:
    if not os.environ.get(variable):
        pytest.skip(f"{variable} is not set")
    return Path(os.environ[variable]).absolute()


@pytest.fixture(scope="session")
def mongod_program() -> Path:
    return _program("MONGOD")


@pytest.fixture(scope="session")
def host(mongod_program: Path, tmp_path_factory: pytest.TempPathFactory) -> Iterator[str]:
    """A server without authentication, whose commands a test can delay or fail."""
    options = ("--setParameter", "enableTestCommands=1")
    with mongod.running(mongod_program, tmp_path_factory.mktemp("mongod"), *options) as address:
        yield address


@pytest.fixture(params=["open5gs", "free5gc", "free5gc-v3"])
def core(request: pytest.FixtureRequest, host: str) -> Iterator[Core]:
    with MongoClient[mongod.Document](host) as client:
        yield Core(request.param, host, client[f"core{secrets.token_hex(4)}"])
        client.admin.command("configureFailPoint", "failCommand", mode="off")


@pytest.fixture
def corekeep(tmp_path: Path) -> Deployment:
    return Deployment(_program("COREKEEP_BIN"), tmp_path / "deployment")


@pytest.fixture
def another(tmp_path: Path) -> Deployment:
    return Deployment(_program("COREKEEP_BIN"), tmp_path / "another")
