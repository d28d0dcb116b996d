"""SIM cards and the home network key, made afresh for each run."""

import base64
import csv
import itertools
import secrets
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, Self

from testbed import plan
from testbed.process import run

Method = Literal["5g-aka", "eap-aka-prime"]

AMF_FIELD = "8000"
# An SQN is SEQ followed by five bits of IND (TS 33.102 Annex C).
SEQ_STEP = 1 << 5
# A new UERANSIM card starts at zero and refuses a jump of more than 2^28 SEQs.
SQN_OUT_OF_RANGE = (1 << 30) * SEQ_STEP

_serials = itertools.count(1)


def _random_key() -> str:
    return secrets.token_hex(16)


@dataclass(frozen=True)
class Sim:
    """A card's identity and keys, and the SQN that the network holds for it."""

    imsi: str = field(default_factory=lambda: f"{plan.MCC}{plan.MNC}{next(_serials):010}")
    k: str = field(default_factory=_random_key)
    opc: str = field(default_factory=_random_key)
    sqn: int = SEQ_STEP
    method: Method = "5g-aka"

    @property
    def supi(self) -> str:
        return f"imsi-{self.imsi}"

    def with_random_keys(self) -> Self:
        return replace(self, k=_random_key(), opc=_random_key())


def write_csv(path: Path, sims: Iterable[Sim]) -> Path:
    with path.open("w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["imsi", "k", "opc", "amf", "sqn", "method"])
        rows.writerows([s.imsi, s.k, s.opc, AMF_FIELD, hex(s.sqn), s.method] for s in sims)
    return path


@dataclass(frozen=True)
class HomeKey:
    """An X25519 key for SUCI Profile A: a PEM file, and both halves in hex."""

    pem: Path
    private: str
    public: str

    @classmethod
    def generate(cls, pem: Path) -> Self:
        run("openssl", "genpkey", "-algorithm", "X25519", "-out", pem)
        public_pem = run("openssl", "pkey", "-in", pem, "-pubout")
        return cls(pem, _raw_key(pem.read_text()), _raw_key(public_pem))


def _raw_key(pem: str) -> str:
    # Both encodings of RFC 8410 end with the 32 bytes of the key.
    return base64.b64decode("".join(pem.splitlines()[1:-1]))[-32:].hex()
