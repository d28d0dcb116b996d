"""Prometheus's own linter accepts /metrics."""

import subprocess

from harness import amf, needs
from harness.deployment import Deployment
from harness.server import PATIENCE_SECONDS


def test_promtool_accepts_the_metrics_idle_and_after_traffic(deployment: Deployment) -> None:
    command = [needs.tool("promtool"), "check", "metrics"]
    deployment.provision(10)
    server = deployment.serve()
    pages = [server.admin.get("/metrics").text]
    deployment.load(server, 50)
    amf.begin(server, "imsi-001019999999999")
    pages.append(server.admin.get("/metrics").text)
    assert server.metrics()['corekeep_failures_total{cause="unknown_subscriber"}'] == 1

    for page in pages:
        checked = subprocess.run(
            command, input=page, capture_output=True, text=True, timeout=PATIENCE_SECONDS
        )
        assert (checked.returncode, checked.stdout + checked.stderr) == (0, "")
