"""`audit memory` is clean where keys are protected, and finds them where they are not."""

import subprocess
from pathlib import Path

import pytest

from harness import amf, needs, old_kernel
from harness.deployment import Deployment
from harness.server import PATIENCE_SECONDS, PROCESSES, Json, Server, until


def audit(deployment: Deployment, verdict: str) -> dict[str, Json]:
    """Each place that was examined, by name."""
    report = deployment.json("audit", "memory", status=0 if verdict == "clean" else 1)
    assert report["verdict"] == verdict
    assert report["secrets"] > 2 * len(deployment.phones)
    return {place["name"]: place for place in report["processes"] + report["files"]}


def found(place: Json) -> set[tuple[str, str]]:
    return {(finding["secret"], finding["form"]) for finding in place["findings"]}


def loaded(deployment: Deployment, under: list[str] | None = None) -> Server:
    deployment.configure("[enclave]\nworkers = 2")
    deployment.provision(150)
    deployment.provision(50, "eap-aka-prime")
    server = deployment.serve(under=under or ())
    deployment.load(server, 1000)
    return server


def dump(server: Server, core: Path) -> bytes:
    """Has gdb write the enclave's core file, with the pages that ask to be left out too."""
    threads = list(Path(f"/proc/{server.pid('enclave')}/task").glob("*/status"))
    until("the enclave to idle", lambda: all("(sleeping)" in t.read_text() for t in threads))
    steps = ["set dump-excluded-mappings on", f"attach {server.pid('enclave')}", f"gcore {core}"]
    command = [needs.tool("gdb"), "-nx", "-batch", "-iex", "set debuginfod enabled off"]
    command += [word for step in steps for word in ("-ex", step)]
    subprocess.run(command, check=True, timeout=PATIENCE_SECONDS)
    return core.read_bytes()


@needs.root
def test_all_three_processes_are_clean_after_load(deployment: Deployment) -> None:
    server = loaded(deployment)
    places = audit(deployment, "clean")
    for process in PROCESSES:
        assert places[process]["pid"] == server.pid(process)
        assert places[process]["bytes_read"] > 1 << 20
    assert places["enclave"]["bytes_hidden"] == server.status()["enclave"]["secret_bytes"]


def test_an_ordinary_user_is_told_that_the_enclave_was_not_examined(
    unprivileged: Deployment,
) -> None:
    loaded(unprivileged)
    enclave = audit(unprivileged, "not-examined")["enclave"]
    assert (enclave["verdict"], enclave["bytes_read"]) == ("not-examined", 0)
    assert "not examined" in unprivileged.run("audit", "memory", status=1).stdout


@needs.root
def test_an_enclave_without_secret_memory_leaks(deployment: Deployment) -> None:
    loaded(deployment, old_kernel.without("memfd_secret"))
    places = audit(deployment, "leak")
    assert [name for name in places if places[name]["verdict"] != "clean"] == ["enclave"]
    secrets = {secret for secret, _ in found(places["enclave"])}
    assert {"a home network key", "the key that seals records"} <= secrets
    # Even there the owner's own keys never arrive, and a card's are wiped after each batch.
    assert not [name for name in secrets if "subscriber" in name or "master" in name]
    assert "LEAK" in deployment.run("audit", "memory", status=1).stdout


@pytest.mark.parametrize("form", ["raw", "hex"])
def test_a_key_left_in_a_file_is_found_and_not_printed(deployment: Deployment, form: str) -> None:
    phone = deployment.provision(20)[7]
    audit(deployment, "clean")
    key = phone.k if form == "raw" else phone.k.hex().upper().encode()
    (deployment.directory / "store" / "notes").write_bytes(b"left: " + key + b"\n")
    assert found(audit(deployment, "leak")["store/notes"]) == {("a subscriber's K", form)}
    said = deployment.run("audit", "memory", status=1)
    assert phone.k.hex() not in (said.stdout + said.stderr).lower()


@needs.root
def test_a_core_dump_of_the_idle_enclave_holds_no_key(deployment: Deployment) -> None:
    server = loaded(deployment)
    last = amf.authenticate(server, deployment.phones[0])
    core = dump(server, deployment.directory / "core")
    assert b"CORE\0" in core, "the dump has no registers"
    for key in (last.ck_ik, last.kausf, last.kseaf):
        assert key[:16] not in core
        assert key[16:] not in core
    assert audit(deployment, "clean")["core"]["bytes_read"] == len(core)
    amf.authenticate(server, deployment.phones[0])


@needs.root
def test_the_same_dump_does_hold_keys_without_secret_memory(deployment: Deployment) -> None:
    dump(loaded(deployment, old_kernel.without("memfd_secret")), deployment.directory / "core")
    assert ("a home network key", "raw") in found(audit(deployment, "leak")["core"])
