"""Deployments that run guests."""

import shlex
from pathlib import Path

from harness import needs
from harness.deployment import Deployment
from harness.phone import NETWORK, Phone
from harness.server import Server
from rig import inputs

# What a host with the hardware shows, in a mount namespace of its own.
_POSE = """
mount -t tmpfs none /sys/module
for p in kvm_amd/parameters/sev_snp kvm_intel/parameters/tdx; do
    mkdir -p "/sys/module/${p%/*}" && echo Y >"/sys/module/$p"
done
mkdir -p "$0" && mount -t tmpfs none "$0"
touch "$0/kvm" "$0/sev"
for d in null urandom zero; do touch "$0/$d" && mount --bind "/dev/$d" "$0/$d"; done
mount --rbind "$0" /dev
exec env "$@"
"""


class Host(Deployment):
    def use_qemu(self, *command: str | Path, settings: str = "") -> None:
        """Chooses the back end, with a QEMU that is `command` before the usual arguments."""
        script = self.folder / "qemu"
        script.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
        script.chmod(0o755)
        self.configure(f'[enclave]\nbackend = "cvm"\n[cvm]\nqemu = "{script}"\n{settings}')

    def emulate(self, *devices: str) -> None:
        """Sets an ordinary guest up."""
        self.run(*inputs.build("none"))
        settings = "allow_unprotected = true\nemulate = true"
        self.use_qemu(needs.tool(inputs.QEMU), *devices, settings=settings)

    def pose(self, program: Path, environment: list[str]) -> None:
        """From now on `program` runs the commands, on what looks like a host with the hardware."""
        namespace = [needs.tool("unshare"), "--mount", "sh", "-ec", _POSE, str(self.folder / "dev")]
        self._program = [*namespace, *environment, str(program)]

    def edit_command_line(self, old: str, new: str) -> None:
        manifest = self.directory / "cvm/image.toml"
        assert old in manifest.read_text()
        manifest.write_text(manifest.read_text().replace(old, new))

    def check(self, status: int = 0) -> dict[str, tuple[str, str]]:
        """Each step of `doctor --check`, with its outcome and what it says."""
        steps = self.json("doctor", "--check", status=status)["steps"]
        return {step["name"]: (step["outcome"], step["detail"]) for step in steps}


def authenticate(server: Server, phone: Phone) -> None:
    """5G-AKA, checked by a phone that shares no code with the enclave."""
    request = {"supiOrSuci": phone.supi, "servingNetworkName": NETWORK}
    challenge = server.sbi.post("/nausf-auth/v1/ue-authentications", json=request).json()
    data = challenge["5gAuthData"]
    answer = phone.answer(bytes.fromhex(data["rand"]), bytes.fromhex(data["autn"]))
    link = challenge["_links"]["5g-aka"]["href"]
    result = server.sbi.put(link, json={"resStar": answer.res_star.hex()}).json()
    assert (result["authResult"], result["kseaf"]) == ("AUTHENTICATION_SUCCESS", answer.kseaf.hex())
