"""Challenges that nobody answers cost a bounded amount of memory."""

import json
import re
import subprocess
from pathlib import Path

from harness import needs
from harness.deployment import Deployment
from harness.server import PATIENCE_SECONDS, Server

FLOOD = 60_000
PENDING = 5000


def resident_kib(pid: int) -> int:
    found = re.search(r"^RssAnon:\s+(\d+)", Path(f"/proc/{pid}/status").read_text(), re.MULTILINE)
    assert found
    return int(found[1])


def flood(server: Server, body: Path) -> None:
    url = f"{server.url}/nausf-auth/v1/ue-authentications"
    command = [needs.tool("h2load"), "-n", str(FLOOD), "-c", "2", "-m", "100", "-d", str(body), url]
    subprocess.run(command, check=True, capture_output=True, timeout=5 * PATIENCE_SECONDS)


def test_memory_stays_flat_under_a_flood_of_unconfirmed_authentications(
    deployment: Deployment, tmp_path: Path
) -> None:
    deployment.configure(f"[limits]\npending = {PENDING}\npending_seconds = 1")
    deployment.provision(1)
    (subscriber,) = json.loads(deployment.run("subscriber", "list", "--json").stdout)
    (home,) = deployment.json("policy", "show")["home_networks"]
    mcc, mnc = home.split("-")
    network = f"5G:mnc{mnc:0>3}.mcc{mcc}.3gppnetwork.org"
    body = tmp_path / "request.json"
    body.write_text(json.dumps({"supiOrSuci": subscriber["supi"], "servingNetworkName": network}))
    server = deployment.serve()

    def flood_until_expired(count: int) -> tuple[int, int]:
        for _ in range(100):
            flood(server, body)
            if server.metrics()["corekeep_expired_authentications_total"] >= count:
                return resident_kib(server.pid("host")), resident_kib(server.pid("enclave"))
        raise AssertionError("the challenges do not expire")

    host, enclave = flood_until_expired(PENDING)
    # Kept, these would take about 10 MiB.
    later_host, later_enclave = flood_until_expired(10 * PENDING)
    assert later_host - host < 3 * 1024
    assert later_enclave - enclave < 128
