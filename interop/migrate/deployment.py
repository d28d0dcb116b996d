"""A Corekeep deployment, driven through its command line."""

import csv
import json
import subprocess
from pathlib import Path

from mongod import PATIENCE, Document


class Deployment:
    def __init__(self, program: Path, directory: Path) -> None:
        self.directory = directory
        self.command = [str(program), "--dir", str(directory)]
        self.run("init", "--plmn", "001-01")

    def run(
        self, *arguments: str | Path, status: int = 0, stdin: str = ""
    ) -> subprocess.CompletedProcess[str]:
        result = subprocess.run(
            [*self.command, *arguments],
            input=stdin,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )
        assert result.returncode == status, result.stderr
        return result

    def json(self, *arguments: str | Path, status: int = 0) -> Document:
        report: Document = json.loads(self.run(*arguments, "--json", status=status).stdout)
        return report

    def _export(self) -> list[dict[str, str]]:
        return list(csv.DictReader(self.run("subscriber", "export", "-").stdout.splitlines()))

    def keys(self) -> dict[str, tuple[str, str]]:
        """K and OPc by SUPI."""
        return {row["supi"]: (row["k"][2:], row["opc"][2:]) for row in self._export()}

    def sqns(self) -> dict[str, int]:
        return {row["supi"]: int(row["sqn"], 16) for row in self._export()}

    def public_keys(self) -> dict[int, str]:
        keys = json.loads(self.run("hnkey", "list", "--json").stdout)
        return {key["id"]: key["public_key"] for key in keys}
