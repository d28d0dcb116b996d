"""A Corekeep deployment, driven through its command line."""

import json
import os
import secrets
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

from rig import wait

PLMN = "001-01"


def start(*arguments: str | Path, env: Mapping[str, str] | None = None) -> subprocess.Popen[str]:
    """Starts the program, which finds no password but the one that a test gives it."""
    clean = {k: v for k, v in os.environ.items() if not k.startswith("PG")}
    return subprocess.Popen(
        [os.environ["COREKEEP_BIN"], *arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env={**clean, "HOME": "/nonexistent", **(env or {})},
    )


def finish(process: subprocess.Popen[str], status: int = 0) -> str:
    """Gives the output of a success, or the error of a failure."""
    try:
        output, error = process.communicate(timeout=wait.PATIENCE_SECONDS)
    finally:
        process.kill()
    assert process.returncode == status, output + error
    return error if status else output


def write_cards(path: Path, count: int, first: int = 0) -> Path:
    rows = (
        f"00101{number:010},{secrets.token_hex(16)},{secrets.token_hex(16)}\n"
        for number in range(first, first + count)
    )
    path.write_text("imsi,k,opc\n" + "".join(rows))
    return path


@dataclass(frozen=True)
class Server:
    listen: str
    admin: str

    def is_ready(self) -> bool:
        return _request(self.admin, "GET", "/readyz")[0] == 200

    def challenge(self, number: int) -> tuple[int, Any]:
        body = {
            "supiOrSuci": f"imsi-00101{number:010}",
            "servingNetworkName": "5G:mnc001.mcc001.3gppnetwork.org",
        }
        path = "/nausf-auth/v1/ue-authentications"
        status, text = _request(self.listen, "POST", path, json.dumps(body))
        return status, json.loads(text)

    def challenges(self) -> int:
        lines = _request(self.admin, "GET", "/metrics")[1].splitlines()
        samples = (line for line in lines if line.startswith("corekeep_challenges_total"))
        return sum(int(line.split()[-1]) for line in samples)

    def load(self, cards: Path, count: int, seconds: int = 100) -> subprocess.Popen[str]:
        return start(
            *("ue", "--ausf", f"http://{self.listen}", "--sims", cards, "--plmn", PLMN),
            *("--count", str(count), "--seconds", str(seconds), "--json"),
        )


def _request(address: str, method: str, path: str, body: str | None = None) -> tuple[int, str]:
    connection = HTTPConnection(address, timeout=30)
    try:
        connection.request(method, path, body, {"Content-Type": "application/json"})
        reply = connection.getresponse()
        return reply.status, reply.read().decode()
    finally:
        connection.close()


class Deployment:
    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.config = directory / "corekeep.toml"
        self.log = directory.with_suffix(".log")
        self.env: dict[str, str] = {}

    def start(self, *arguments: str | Path) -> subprocess.Popen[str]:
        return start("--dir", self.directory, *arguments, env=self.env)

    def run(self, *arguments: str | Path, status: int = 0) -> str:
        return finish(self.start(*arguments), status)

    def init(self, store: str, status: int = 0) -> str:
        return self.run("init", "--plmn", PLMN, "--store", store, status=status)

    def fill(self, store: str, count: int) -> Path:
        """Makes the deployment with this many cards, and gives their file."""
        self.init(store)
        cards = write_cards(self.directory.with_suffix(".csv"), count)
        self.run("subscriber", "import", cards)
        return cards

    def replica(self, name: str) -> "Deployment":
        """A copy of the directory, as on another machine."""
        copy = self.directory.with_name(name)
        return Deployment(shutil.copytree(self.directory, copy, ignore=lambda *_: ["run"]))

    def seqs(self) -> list[int]:
        """Each card's last SEQ, in the order of the IMSIs."""
        rows = json.loads(self.run("subscriber", "list", "--json"))
        return [int(row["sqn"], 16) >> 5 for row in rows]

    @contextmanager
    def serve(self) -> Iterator[Server]:
        command: list[str | Path] = [os.environ["COREKEEP_BIN"], "--dir", self.directory, "serve"]
        command += ["--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0"]
        with self.log.open("a") as log:
            process = subprocess.Popen(command, stderr=log, env={**os.environ, **self.env})
        entry = self.directory / "run" / f"{process.pid}.json"

        def addresses() -> Any:
            assert process.poll() is None, self.log.read_text()
            return entry.exists() and json.loads(entry.read_text())["addresses"]

        try:
            wait.until("the server to listen", addresses)
            server = Server(**addresses())
            wait.until("the server to be ready", server.is_ready)
            yield server
        finally:
            process.terminate()
            process.wait(wait.PATIENCE_SECONDS)
