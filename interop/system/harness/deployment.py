"""A deployment in a folder of its own, driven through the command line."""

import json
import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from harness import needs
from harness.phone import PLMN, Phone
from harness.server import PATIENCE_SECONDS, Json, Server

_NOBODY = 65534


class Deployment:
    """`folder` holds the deployment's `directory`, and beside it the cards and the logs.

    With `unprivileged`, root runs every command as an ordinary user.
    """

    def __init__(self, folder: Path, *, unprivileged: bool = False) -> None:
        self.folder = folder
        self.directory = folder / "deployment"
        self.phones: list[Phone] = []
        self._cards = folder / "cards.csv"
        self._servers: list[Server] = []
        self._program = [str(needs.corekeep())]
        if unprivileged and os.geteuid() == 0:
            # The program may be under a home that the user cannot enter.
            program = shutil.copy(self._program[0], folder / "corekeep")
            os.chown(folder, _NOBODY, _NOBODY)
            identity = [f"--reuid={_NOBODY}", f"--regid={_NOBODY}", "--clear-groups"]
            self._program = [needs.tool("setpriv"), *identity, str(program)]
        self.run("init", "--plmn", PLMN, "--allow", "export-vectors")
        generated = self.json("hnkey", "generate", "--id", "1", "--profile", "a")
        self.home_key = str(generated["public_key"])

    def command(self, *arguments: str) -> list[str]:
        return [*self._program, "--dir", str(self.directory), *arguments]

    def run(self, *arguments: str, status: int = 0) -> subprocess.CompletedProcess[str]:
        """Runs a command, which must exit with `status`."""
        command = self.command(*arguments)
        done = subprocess.run(
            command, input="", capture_output=True, text=True, timeout=PATIENCE_SECONDS
        )
        assert done.returncode == status, f"{arguments}:\n{done.stdout}{done.stderr}"
        return done

    def json(self, *arguments: str, status: int = 0) -> Json:
        return dict(json.loads(self.run(*arguments, "--json", status=status).stdout))

    def configure(self, text: str) -> None:
        """Appends to corekeep.toml, which at first ends inside [policy]."""
        with (self.directory / "corekeep.toml").open("a") as settings:
            print(text, file=settings)

    def provision(self, count: int = 1, method: str = "5g-aka") -> list[Phone]:
        """Imports more cards, with random keys."""
        new = [Phone(len(self.phones) + n + 1, method) for n in range(count)]
        self.phones += new
        rows = (f"{p.imsi},{p.k.hex()},{p.opc.hex()},{p.method}\n" for p in self.phones)
        self._cards.write_text("imsi,k,opc,method\n" + "".join(rows))
        self._cards.chmod(0o644)
        self.run("subscriber", "import", str(self._cards))
        return new

    def start(self, *flags: str, under: Sequence[str] = ()) -> Server:
        """Starts a server, which may fail. `under` is a command that ends by executing it."""
        log = self.folder / f"server-{len(self._servers)}.log"
        self._servers.append(Server([*under, *self.command("serve", *flags)], self.directory, log))
        return self._servers[-1]

    def serve(self, *flags: str, under: Sequence[str] = ()) -> Server:
        server = self.start(*flags, under=under)
        server.await_ready()
        return server

    def load(self, server: Server, count: int) -> Json:
        """Has `corekeep ue` authenticate the cards with Profile A, all successfully."""
        cards = ["--sims", str(self._cards), "--plmn", PLMN, "--hnkey-public", self.home_key]
        return self.json("ue", "--ausf", server.url, *cards, "--count", str(count))

    def close(self) -> None:
        for server in self._servers:
            server.close()
            print(server.log())
