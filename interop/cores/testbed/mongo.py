"""A throwaway MongoDB server."""

from pathlib import Path
from typing import Any

from pymongo import MongoClient
from pymongo.database import Database

from testbed import installed, plan
from testbed.process import Daemon

Document = dict[str, Any]

_PORT = 27017


class Mongo:
    def __init__(self, directory: Path) -> None:
        host = plan.host("mongod")
        self.url = f"mongodb://{host}:{_PORT}"
        self.daemon = Daemon(
            "mongod",
            directory,
            installed.path("MONGOD"),
            *("--dbpath", directory, "--bind_ip", host, "--port", _PORT, "--nounixsocket"),
            *("--wiredTigerCacheSizeGB", "0.25", "--quiet"),
        )
        self.daemon.await_port(host, _PORT)
        self._client: MongoClient[Document] = MongoClient(self.url)

    def empty_database(self, name: str) -> Database[Document]:
        self._client.drop_database(name)
        return self._client[name]

    def close(self) -> None:
        self._client.close()
        self.daemon.kill()
