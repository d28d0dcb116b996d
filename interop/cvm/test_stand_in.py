"""Confidential guests, booted through OVMF with stand-ins for the hardware."""

import sys
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import pytest

from harness import needs
from rig import inputs
from rig.host import Host, authenticate
from stand_in import build, qemu
from stand_in.chip import MRTD, Chip

pytestmark = needs.root


class Bench:
    """A host that poses as having the hardware, and its chip."""

    def __init__(self, host: Host, chip: Chip, firmware: Path, scratch: Path) -> None:
        self.host, self.chip, self._firmware, self._scratch = host, chip, firmware, scratch

    def prepare(self, kind: str, *, real_driver: bool = False) -> str:
        """Builds an image, and gives its predicted measurement."""
        arguments = inputs.build(kind, "--firmware", self._firmware)
        if not real_driver:
            release = inputs.kernel().name.removeprefix("vmlinuz-")
            modules = build.modules(inputs.kernel_root(), release, kind, self._scratch)
            arguments += ["--modules", str(modules)]
        measurement = self.host.json(*arguments)["measurement"]
        self.host.use_qemu(sys.executable, qemu.__file__, self.chip.socket, needs.tool(inputs.QEMU))
        self.host.pose(inputs.named("COREKEEP_TEST_ROOTS_BIN"), self.chip.environment(kind))
        return str(measurement)

    def trust(self, measurement: str) -> None:
        entry = f'kind = "snp"\nmeasurement = "{measurement}"\nmin_tcb = {{ snp = 20 }}'
        self.host.configure(f"[[attestation.trust]]\n{entry}")


@pytest.fixture
def bench(host: Host, firmware: Path, tmp_path: Path) -> Iterator[Bench]:
    signer, collateral = inputs.named("COREKEEP_SIGNER_BIN"), host.directory / "collateral/local"
    with closing(Chip(signer, host.folder / "chip", collateral)) as chip:
        yield Bench(host, chip, firmware, tmp_path)


def test_an_snp_guest_attests_as_predicted_and_seals(bench: Bench) -> None:
    measurement = bench.prepare("snp")
    bench.trust(measurement)
    steps = bench.host.check()
    assert {outcome for outcome, _ in steps.values()} == {"passed"}
    assert measurement in steps["measurement"][1]
    # The chip's own key at VMPL 0, mixed with the policy, the measurement and the TCB.
    assert [request[:5] for request in bench.chip.key_requests] == 2 * [(0, 0, 0b101001, 0, 0)]


@pytest.mark.slow
def test_only_the_measured_snp_guest_gets_keys(bench: Bench) -> None:
    host = bench.host
    bench.trust(bench.prepare("snp"))
    (phone,) = host.provision()
    server = host.serve()
    authenticate(server, phone)
    assert '"backend":"simulated"' in server.log()
    assert server.stop() == 0

    host.edit_command_line("acpi=off ", "")
    assert "measurement" in host.run("serve", status=1).stderr


@pytest.mark.slow
def test_a_release_build_refuses_the_stand_in(bench: Bench) -> None:
    bench.trust(bench.prepare("snp"))
    bench.host.pose(needs.corekeep(), bench.chip.environment("snp"))
    assert "not a pinned root" in bench.host.run("serve", status=1).stderr


@pytest.mark.slow
def test_a_refused_key_is_never_used(bench: Bench) -> None:
    bench.prepare("snp")
    bench.chip.refuses_keys = True
    outcome, detail = bench.host.check(status=1)["sealing"]
    assert outcome == "failed"
    assert "status 0x16" in detail


@pytest.mark.slow
def test_a_tdx_guest_serves_under_the_entry_that_doctor_prints(bench: Bench) -> None:
    host = bench.host
    bench.prepare("tdx")
    report = host.json("doctor", "--check")
    assert report["claims"]["measurement"] == MRTD
    assert report["steps"][-1]["outcome"] == "skipped"
    assert "rtmr0" in report["trust"]
    host.configure(report["trust"])
    (phone,) = host.provision()
    authenticate(host.serve(), phone)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["snp", "tdx"])
def test_the_real_driver_on_an_ordinary_vm_stops_the_guest(bench: Bench, kind: str) -> None:
    bench.prepare(kind, real_driver=True)
    assert "_guest.ko finds no hardware" in bench.host.run("serve", status=1).stderr
