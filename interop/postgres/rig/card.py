"""Reads the SQN out of a challenge, as a card does (TS 35.206, f5)."""

from pathlib import Path
from typing import Any

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes


class Card:
    def __init__(self, cards: Path, number: int) -> None:
        _, k, opc = cards.read_text().splitlines()[1 + number].split(",")
        self._cipher = Cipher(algorithms.AES(bytes.fromhex(k)), modes.ECB())
        self._opc = int(opc, 16)

    def seq(self, challenge: Any) -> int:
        data = challenge["5gAuthData"]
        temp = self._encrypt(int(data["rand"], 16) ^ self._opc)
        anonymity_key = (self._encrypt(temp ^ self._opc ^ 1) ^ self._opc) >> 80
        return (int(data["autn"][:12], 16) ^ anonymity_key) >> 5

    def _encrypt(self, block: int) -> int:
        return int.from_bytes(self._cipher.encryptor().update(block.to_bytes(16)))
