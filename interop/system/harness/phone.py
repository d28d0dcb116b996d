"""A phone with a Milenage card (TS 35.206), which answers 5G-AKA and EAP-AKA'."""

import base64
import hmac
import os
from dataclasses import dataclass

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

PLMN = "001-01"
NETWORK = "5G:mnc001.mcc001.3gppnetwork.org"


def _xor(a: bytes, b: bytes) -> bytes:
    return bytes(x ^ y for x, y in zip(a, b, strict=True))


def _kdf(key: bytes, code: int, *parameters: bytes) -> bytes:
    text = b"".join(p + len(p).to_bytes(2) for p in (NETWORK.encode(), *parameters))
    return hmac.digest(key, bytes([code]) + text, "sha256")


@dataclass(frozen=True)
class Answer:
    """What a card computes from a genuine challenge, whether or not its SQN is fresh."""

    sqn: int
    res: bytes
    ck_ik: bytes
    res_star: bytes
    kausf: bytes
    kseaf: bytes


class Phone:
    def __init__(self, number: int, method: str) -> None:
        self.imsi = f"00101{number:010}"
        self.supi = f"imsi-{self.imsi}"
        self.method = method
        self.k, self.opc = os.urandom(16), os.urandom(16)

    def answer(self, rand: bytes, autn: bytes) -> Answer:
        second = self._output(rand, 0, 1)
        sqn, res = _xor(autn[:6], second[:6]), second[8:]
        assert self._macs(rand, sqn + autn[6:8])[:8] == autn[8:], "AUTN is not for this card"
        ck_ik = self._output(rand, 4, 2) + self._output(rand, 8, 4)
        kausf = _kdf(ck_ik, 0x6A, autn[:6])
        res_star = _kdf(ck_ik, 0x6B, rand, res)[16:]
        return Answer(int.from_bytes(sqn), res, ck_ik, res_star, kausf, _kdf(kausf, 0x6C))

    def auts(self, rand: bytes, sqn: int) -> bytes:
        """Says that the card has accepted everything up to `sqn`."""
        own = sqn.to_bytes(6)
        return _xor(own, self._output(rand, 12, 8)[:6]) + self._macs(rand, own + bytes(2))[8:]

    def answer_eap(self, payload: str, *, ahead_at: int | None = None) -> str:
        """Answers an EAP request, in base64; with `ahead_at`, by asking to resynchronise."""
        request, values = base64.b64decode(payload), {}
        rest = request[8:]
        while rest:
            values[rest[0]], rest = rest[4 : 4 * rest[1]], rest[4 * rest[1] :]
        rand, autn = values[1], values[2]
        if ahead_at is not None:
            packet = bytes([2, request[1], 0, 24, 50, 4, 0, 0, 4, 4]) + self.auts(rand, ahead_at)
            return base64.b64encode(packet).decode()
        answer = self.answer(rand, autn)
        prime, seed = _kdf(answer.ck_ik, 0x20, autn[:6]), f"EAP-AKA'{self.imsi}".encode()
        first = hmac.digest(prime[16:] + prime[:16], seed + b"\1", "sha256")
        second = hmac.digest(prime[16:] + prime[:16], first + seed + b"\2", "sha256")
        packet = bytes([2, request[1], 0, 40, 50, 1, 0, 0, 3, 3, 0, 64, *answer.res, 11, 5, 0, 0])
        mac = hmac.digest(first[16:] + second[:16], packet + bytes(16), "sha256")
        return base64.b64encode(packet + mac[:16]).decode()

    def _encrypt(self, block: bytes) -> bytes:
        return Cipher(algorithms.AES(self.k), modes.ECB()).encryptor().update(block)

    def _output(self, rand: bytes, rotation: int, constant: int) -> bytes:
        mixed = _xor(self._encrypt(_xor(rand, self.opc)), self.opc)
        block = _xor(mixed[rotation:] + mixed[:rotation], constant.to_bytes(16))
        return _xor(self._encrypt(block), self.opc)

    def _macs(self, rand: bytes, sqn_amf: bytes) -> bytes:
        mixed = _xor(2 * sqn_amf, self.opc)
        block = _xor(self._encrypt(_xor(rand, self.opc)), mixed[8:] + mixed[:8])
        return _xor(self._encrypt(block), self.opc)
