"""Corekeep against itself: in cleartext, with mutual TLS and OAuth2, and with split roles."""

import base64
import json
import time
from collections import defaultdict
from contextlib import closing
from pathlib import Path

from measure import table
from testbed import installed, plan
from testbed.corekeep import Corekeep
from testbed.mongo import Mongo
from testbed.process import Argument, run
from testbed.sim import HomeKey, Sim, write_csv

SUBSCRIBERS = 20_000
CONCURRENCY = 512
LOAD = 40_000

CLEAR = "Cleartext"
PROTECTED = "Mutual TLS and OAuth2 (RS512)"
SPLIT = "AUSF and UDM in separate enclaves, sealed vectors"


def report(directory: Path, _mongo: Mongo, rounds: int) -> str:
    sims = [Sim() for _ in range(SUBSCRIBERS)]
    cards = write_csv(directory / "sims.csv", sims)
    home_key = HomeKey.generate(directory / "home.key")
    clear, protected = Corekeep(directory), Corekeep(directory, "second")
    for corekeep in (clear, protected):
        corekeep.import_home_key(home_key)
        corekeep.provision(sims)
    credentials = _protect(protected, directory)
    ausf = clear.beside("second")

    def load(url: str, servers: list[Corekeep], *more: Argument) -> tuple[float, float]:
        """Gives the rate, and the servers' processor time for each in microseconds."""
        before = sum(server.daemon.cpu_seconds() for server in servers)
        output = run(
            *(installed.path("COREKEEP_BIN"), "ue", "--ausf", url, "--sims", cards),
            *("--plmn", plan.PLMN, "--hnkey-id", plan.HOME_KEY_ID),
            *("--hnkey-public", home_key.public, *more),
            *("--count", LOAD, "--concurrency", CONCURRENCY, "--json"),
        )
        spent = sum(server.daemon.cpu_seconds() for server in servers) - before
        return json.loads(output)["rate"], 1e6 * spent / LOAD

    samples: dict[str, list[tuple[float, float]]] = defaultdict(list)
    for _ in range(rounds):
        with closing(clear):
            clear.serve()
            samples[CLEAR].append(load(clear.url, [clear]))
        with closing(protected):
            protected.serve()
            url = protected.url.replace("http:", "https:")
            samples[PROTECTED].append(load(url, [protected], *credentials))
        with closing(clear), closing(ausf):
            clear.serve("--role", "udm")
            ausf.serve("--role", "ausf", "--udm", clear.url)
            samples[SPLIT].append(load(ausf.url, [ausf, clear]))

    def row(name: str) -> list[str]:
        pairs = zip(samples[name], samples[CLEAR], strict=True)
        return [
            name,
            table.spread(rate for rate, _ in samples[name]),
            table.spread(100 * ours[0] / base[0] for ours, base in pairs),
            table.spread(cpu for _, cpu in samples[name]),
        ]

    return table.render(
        f"5G-AKA with Profile A, {SUBSCRIBERS:,} subscribers, {CONCURRENCY} at a time. "
        f"Median and range of {rounds} rounds.",
        ["Arrangement", "Per second", "% of cleartext", "Server CPU each, µs"],
        map(row, samples),
    )


def _protect(corekeep: Corekeep, directory: Path) -> list[Argument]:
    """Demands a certificate and a token, and gives the arguments with which `ue` shows them."""
    ca, ca_key = directory / "ca.pem", directory / "ca.key"
    leaf, leaf_key = directory / "leaf.pem", directory / "leaf.key"
    request = ("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes")
    run(*request, "-subj", "/CN=nrf", "-out", ca, "-keyout", ca_key)
    run(
        *(*request, "-subj", "/CN=nf", "-out", leaf, "-keyout", leaf_key),
        *("-CA", ca, "-CAkey", ca_key, "-addext", "basicConstraints=CA:FALSE"),
        *("-addext", f"subjectAltName=IP:{plan.host('second')}"),
    )
    corekeep.configure(
        f"[tls]\ncertificate = '{leaf}'\nkey = '{leaf_key}'\nclient_ca = '{ca}'\n"
        f"[oauth2]\nnrf_key = '{ca}'"
    )

    def encode(part: bytes) -> bytes:
        return base64.urlsafe_b64encode(part).rstrip(b"=")

    claims = {
        "iss": "",
        "sub": "4e0b2760-0356-42c4-b739-8d6aaa491b63",
        "aud": "",
        "scope": "nausf-auth",
        "exp": int(time.time()) + 86_400,
    }
    parts = ({"alg": "RS512", "typ": "JWT"}, claims)
    signed = b".".join(encode(json.dumps(part).encode()) for part in parts)
    token, signature = directory / "token", directory / "signature"
    token.write_bytes(signed)
    run("openssl", "dgst", "-sha512", "-sign", ca_key, "-out", signature, token)
    token.write_bytes(signed + b"." + encode(signature.read_bytes()))
    return ["--ca", ca, "--certificate", leaf, "--key", leaf_key, "--token-file", token]
