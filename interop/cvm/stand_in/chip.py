"""Stands in for the processor: it measures a launch, signs evidence and derives keys."""

import hashlib
import hmac
import io
import itertools
import json
import os
import socketserver
import ssl
import struct
import subprocess
import threading
import uuid
from pathlib import Path

from harness.server import Json
from rig import reference

_GUIDS = {
    "vcek.der": "63da758d-e664-4564-adc5-f4b93be8accd",
    "ask.pem": "4ab7b379-bbac-4fe4-a02f-05aef327c782",
    "ark.pem": "c0b406a4-a803-4952-9743-3fb6014cd0ae",
}
_COMMITTED_TCB = bytes([3, 2, 0, 0, 0, 0, 20, 200])
MRTD = "7d" * 48


class Chip:
    """Listens on `socket`. What the vendor's service would give goes into `collateral`."""

    def __init__(self, signer: Path, socket: Path, collateral: Path) -> None:
        self.socket = socket
        self.key_requests: list[tuple[int, ...]] = []
        self.refuses_keys = False
        self._collateral = collateral
        self._secret = os.urandom(32)
        self._signer = subprocess.Popen(
            [signer], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        serve = self._serve

        class Guest(socketserver.StreamRequestHandler):
            def handle(self) -> None:
                serve(self.rfile, self.wfile)

        self._server = socketserver.ThreadingUnixStreamServer(str(socket), Guest)
        self._server.daemon_threads = True
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def environment(self, kind: str) -> list[str]:
        """Has a build with `test-roots` trust this chip's vendor."""
        sample = self._sign(kind, MRTD, bytes(64))
        return [f"COREKEEP_TEST_ROOT={sample['root']}", f"COREKEEP_TEST_TIME={sample['now']}"]

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()
        self._signer.communicate()

    def _serve(self, guest: io.BufferedIOBase, answers: io.BufferedIOBase) -> None:
        kind, measurement = _launch(json.loads(guest.readline()))
        while request := guest.read(1):
            if request == b"R":
                answers.write(self._report(kind, measurement, guest.read(64)))
            elif request == b"K":
                answers.write(self._derive(measurement, guest.read(32)))

    def _sign(self, kind: str, measurement: str, data: bytes) -> Json:
        assert self._signer.stdin
        assert self._signer.stdout
        print(kind, measurement, data.hex(), file=self._signer.stdin, flush=True)
        return dict(json.loads(self._signer.stdout.readline()))

    def _report(self, kind: str, measurement: str, data: bytes) -> bytes:
        sample = self._sign(kind, measurement, data)
        files = {name: bytes.fromhex(text) for name, text in sample["files"].items()}
        blobs = [bytes.fromhex(sample["evidence"])]
        if kind == "snp":
            blobs.append(_table({name: files.pop(name) for name in _GUIDS}))
        self._collateral.mkdir(parents=True, exist_ok=True)
        for name, contents in files.items():
            (self._collateral / name).write_bytes(contents)
        return b"".join(struct.pack("<Q", len(blob)) + blob for blob in blobs)

    def _derive(self, measurement: str, request: bytes) -> bytes:
        fields = struct.unpack("<IIQIIQ", request)
        self.key_requests.append(fields)
        if self.refuses_keys or request[24:] != _COMMITTED_TCB:
            return b"\x16".ljust(64, b"\0")
        mixed = request + (measurement.encode() if fields[2] & 8 else b"")
        return bytes(32) + hmac.digest(self._secret, mixed, hashlib.sha256)


def _launch(arguments: list[str]) -> tuple[str, str]:
    """The kind of guest that QEMU was asked for, and its measurement."""
    pairs = list(itertools.pairwise(arguments))
    options = dict(pairs)
    guest = next(json.loads(v) for o, v in pairs if o == "-object" and v.startswith("{"))
    assert f"confidential-guest-support={guest['id']}" in options["-machine"].split(",")
    if guest["qom-type"] == "tdx-guest":
        assert "quote-generation-socket" in guest
        return "tdx", MRTD
    assert (guest["kernel-hashes"], guest["policy"]) == (True, 0x30000)
    files = (Path(options[name]) for name in ("-bios", "-kernel", "-initrd"))
    return "snp", reference.measure(
        *files, line=options["-append"], cpu=options["-cpu"], cpus=options["-smp"]
    )


def _table(certificates: dict[str, bytes]) -> bytes:
    entries, contents = b"", b""
    for name, file in certificates.items():
        der = ssl.PEM_cert_to_DER_cert(file.decode()) if name.endswith(".pem") else file
        offset = 24 * (len(certificates) + 1) + len(contents)
        entries += uuid.UUID(_GUIDS[name]).bytes + struct.pack("<II", offset, len(der))
        contents += der
    return entries + bytes(24) + contents
