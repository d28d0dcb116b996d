"""The documents and configuration files of Open5GS and free5GC."""

import secrets
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from bson.int64 import Int64
from pymongo.database import Database

from mongod import Document

LIVE = "subscriptionData.authenticationData.authenticationSubscription"
WEB = "subscriptionData.authenticationData.webAuthenticationSubscription"

OP = secrets.token_hex(16)


def openssl(*arguments: str | Path, stdin: bytes = b"") -> bytes:
    command: list[str | Path] = ["openssl", *arguments]
    return subprocess.run(command, input=stdin, capture_output=True, check=True).stdout


@dataclass
class Card:
    number: int
    sqn: int = 0x640
    k: str = field(default_factory=lambda: secrets.token_hex(16))
    opc: str = field(default_factory=lambda: secrets.token_hex(16))
    # Set if the core holds it in place of OPc.
    op: str = ""

    @classmethod
    def with_op(cls, number: int) -> "Card":
        card = cls(number, op=OP)
        block = openssl("enc", "-aes-128-ecb", "-nopad", "-K", card.k, stdin=bytes.fromhex(OP))
        card.opc = f"{int.from_bytes(block) ^ int(OP, 16):032x}"
        return card

    @property
    def imsi(self) -> str:
        return f"00101{self.number:010}"

    @property
    def supi(self) -> str:
        return f"imsi-{self.imsi}"


def keys_of(cards: list[Card]) -> dict[str, tuple[str, str]]:
    return {card.supi: (card.k, card.opc) for card in cards}


class Core:
    """`kind` is open5gs, free5gc or free5gc-v3."""

    def __init__(self, kind: str, host: str, database: Database[Document]) -> None:
        self.kind = kind
        self.database = database
        self.name = kind.removesuffix("-v3")
        self.migrate = ["migrate", self.name, "--mongodb", f"mongodb://{host}/{database.name}"]
        self.overwrite = [*self.migrate, "--overwrite-keys", "--yes"]
        self.live = database["subscribers" if kind == "open5gs" else LIVE]
        self.copies = 2 if kind == "free5gc" else 1

    def provision(self, cards: list[Card]) -> list[Card]:
        document = {"open5gs": _open5gs, "free5gc": _free5gc, "free5gc-v3": _free5gc_v3}[self.kind]
        self.live.insert_many(map(document, cards))
        if self.kind == "free5gc":
            self.database[WEB].insert_many(map(_free5gc_v3, cards))
        return cards

    def change(self, card: Card, *, sqn: int | None = None, k: str | None = None) -> None:
        sqn_path, k_path = {
            "open5gs": ("security.sqn", "security.k"),
            "free5gc": ("sequenceNumber.sqn", "encPermanentKey"),
            "free5gc-v3": ("sequenceNumber", "permanentKey.permanentKeyValue"),
        }[self.kind]
        values: Document = {k_path: k}
        if sqn is not None:
            values = {sqn_path: Int64(sqn) if self.kind == "open5gs" else f"{sqn:012x}"}
        owner = {"imsi": card.imsi} if self.kind == "open5gs" else {"ueId": card.supi}
        self.live.find_one_and_update(owner, {"$set": values})

    def documents(self) -> list[Document]:
        names = sorted(self.database.list_collection_names())
        return [document for name in names for document in self.database[name].find()]

    def text(self) -> str:
        """All of the database, in a form in which any key would show."""
        return str(self.documents()).lower().replace(" ", "")

    def configure(self, directory: Path) -> tuple[Path, dict[int, str]]:
        """Writes the UDM's configuration with new keys. Returns it, and the public keys by id."""
        a, b = directory / "a.key", directory / "b.key"
        openssl("genpkey", "-algorithm", "X25519", "-out", a)
        openssl("ecparam", "-name", "prime256v1", "-genkey", "-out", b)
        der = ("-outform", "DER")
        public_a = openssl("pkey", "-in", a, "-pubout", *der)[-32:].hex()
        public_b = openssl("ec", "-in", b, "-pubout", "-conv_form", "compressed", *der)[-33:].hex()
        config = directory / "udm.yaml"
        if self.kind == "open5gs":
            config.write_text(
                f"udm:\n  hnet:\n    - id: 30\n      scheme: 2\n      key: {b}\n"
                "    - {id: 27, scheme: 1, key: a.key}\n"
            )
            return config, {27: public_a, 30: public_b}
        private_a = openssl("pkey", "-in", a, *der)[-32:].hex()
        private_b = openssl("ec", "-in", b, *der)[7:39].hex()
        config.write_text(
            "configuration:\n  SuciProfile: # by place\n"
            f"    - ProtectionScheme: 1\n      PrivateKey: {private_a}\n"
            f"      PublicKey: {public_a}\n"
            f"    - ProtectionScheme: 2\n      PrivateKey: {private_b.upper()}\n"
        )
        return config, {1: public_a, 2: public_b}


def _open5gs(card: Card) -> Document:
    k = " ".join(card.k[at : at + 8].upper() for at in range(0, 32, 8))
    operator = {"op": card.op or None, "opc": None if card.op else card.opc}
    return {
        "imsi": card.imsi,
        "security": {"k": k, **operator, "amf": "8000", "sqn": Int64(card.sqn)},
        "slice": [{"sst": 1, "session": [{"name": "internet"}]}],
    }


def _free5gc(card: Card) -> Document:
    return {
        "ueId": card.supi,
        "authenticationMethod": "EAP_AKA_PRIME" if card.number % 2 else "5G_AKA",
        "encPermanentKey": card.k,
        "protectionParameterId": card.k,
        "encOpcKey": card.opc,
        "authenticationManagementField": "8000",
        "sequenceNumber": {"sqnScheme": "GENERAL", "sqn": f"{card.sqn:012x}"},
    }


def _free5gc_v3(card: Card) -> Document:
    return {
        "ueId": card.supi,
        "authenticationMethod": "5G_AKA",
        "permanentKey": {"permanentKeyValue": card.k, "encryptionKey": 0},
        "opc": {"opcValue": "" if card.op else card.opc},
        "milenage": {"op": {"opValue": card.op}},
        "authenticationManagementField": "8000",
        "sequenceNumber": f"{card.sqn:012x}",
    }
