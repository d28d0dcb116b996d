"""How each process is confined, and what the server says on a kernel that cannot do it."""

from pathlib import Path

import pytest

from harness import amf, needs, old_kernel
from harness.deployment import Deployment
from harness.server import Server

ROOT_READS, HOST_BUG = "memory reads, root's too", "a bug in the network-facing process"

# How the machine falls short, words that the server must use of it, and the claims that it drops.
SHORTCOMINGS = {
    "no secret memory": (old_kernel.without("memfd_secret"), "memfd_secret", {ROOT_READS}),
    "no Landlock": (old_kernel.without("landlock_create_ruleset"), "landlock", {HOST_BUG}),
    "no seccomp": (old_kernel.without("seccomp"), "seccomp", {HOST_BUG}),
    "little locked memory": (["prlimit", "--memlock=16384"], "ulimit -l", {ROOT_READS}),
}


def under(shortcoming: str) -> list[str]:
    wrapper = SHORTCOMINGS[shortcoming][0]
    return [needs.tool(wrapper[0]), *wrapper[1:]]


def statuses(pid: int) -> list[dict[str, str]]:
    """What /proc says of each thread."""
    texts = (path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/status"))
    return [dict(line.split(":\t", 1) for line in text.splitlines()) for text in texts]


def descriptors(pid: int) -> dict[int, str]:
    return {int(fd.name): str(fd.readlink()) for fd in Path(f"/proc/{pid}/fd").iterdir()}


def sockets_other_than_unix(pid: int) -> set[str]:
    rows = Path(f"/proc/{pid}/net/unix").read_text().splitlines()[1:]
    unix = {f"socket:[{row.split()[6]}]" for row in rows}
    return {target for target in descriptors(pid).values() if target.startswith("socket:")} - unix


def working(deployment: Deployment, wrapper: list[str]) -> Server:
    [phone], server = deployment.provision(), deployment.serve(under=wrapper)
    amf.authenticate(server, phone)
    return server


@pytest.mark.parametrize("shortcoming", SHORTCOMINGS)
def test_the_server_works_without_a_safeguard_and_says_so(
    unprivileged: Deployment, shortcoming: str
) -> None:
    _, words, dropped = SHORTCOMINGS[shortcoming]
    server = working(unprivileged, under(shortcoming))
    enclave = server.status()["enclave"]
    assert words in str(enclave["missing_safeguards"])
    assert words in str(server.events("WARN"))
    assert server.metrics()["corekeep_missing_safeguards"] == len(enclave["missing_safeguards"])
    assert {ROOT_READS, HOST_BUG} & set(enclave["exposed_to"]) == dropped
    assert not dropped & set(enclave["protects_from"])


@pytest.mark.parametrize("shortcoming", SHORTCOMINGS)
def test_a_setting_makes_a_missing_safeguard_fatal(
    unprivileged: Deployment, shortcoming: str
) -> None:
    unprivileged.configure("[enclave]\nrequire_all_safeguards = true")
    server = unprivileged.start(under=under(shortcoming))
    assert server.wait() == 1
    assert SHORTCOMINGS[shortcoming][1] in server.log()
    assert "require_all_safeguards" in server.log()


@needs.root
def test_the_enclave_has_only_its_channel_and_a_filter_on_every_thread(
    deployment: Deployment,
) -> None:
    deployment.configure("[enclave]\nworkers = 3\nrequire_all_safeguards = true")
    # The server inherits a descriptor that it knows nothing of.
    server = working(deployment, ["sh", "-c", 'exec "$@" 7</dev/null', "sh"])
    enclave, supervisor = server.pid("enclave"), statuses(server.pid("supervisor"))[0]
    assert set(descriptors(enclave)) == {0, 1, 2}
    assert not sockets_other_than_unix(enclave)
    filters = str(int(supervisor["Seccomp_filters"]) + 1)
    confined = [(s["Seccomp"], s["Seccomp_filters"], s["NoNewPrivs"]) for s in statuses(enclave)]
    assert confined == 3 * [("2", filters, "1")]


@needs.root
def test_only_the_host_has_a_network_and_nobody_holds_the_owners_key(
    deployment: Deployment,
) -> None:
    server = working(deployment, [])
    supervisor, host = server.pid("supervisor"), server.pid("host")
    assert not sockets_other_than_unix(supervisor)
    assert len(sockets_other_than_unix(host)) >= 2
    for pid in (supervisor, host):
        assert not [target for target in descriptors(pid).values() if "owner.key" in target]
    dac_override = 1 << 1
    for thread in statuses(host):
        assert (thread["Seccomp"], thread["NoNewPrivs"]) == ("2", "1")
        assert int(thread["CapPrm"], 16) & ~dac_override == 0


def test_the_demo_runs_for_an_ordinary_user(unprivileged: Deployment) -> None:
    said = unprivileged.run("demo", "--ues", "300").stdout
    assert "300" in said
    assert "not examined" in said
    assert "LEAK" not in said
