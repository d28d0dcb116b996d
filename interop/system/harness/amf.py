"""The calls that an AMF makes for a phone."""

import httpx

from harness.phone import NETWORK, Answer, Phone
from harness.server import Server

AUTHENTICATIONS = "/nausf-auth/v1/ue-authentications"


def begin(server: Server, identity: str, **members: object) -> httpx.Response:
    body = {"supiOrSuci": identity, "servingNetworkName": NETWORK, **members}
    return server.sbi.post(AUTHENTICATIONS, json=body)


def link(reply: httpx.Response) -> str:
    """Where the phone's answer goes, in any dialect."""
    target = next(iter(reply.json()["_links"].values()))
    return str((target[0] if isinstance(target, list) else target)["href"])


def challenge(server: Server, phone: Phone) -> tuple[str, Answer]:
    """Starts 5G-AKA, and gives the confirmation's URL and the phone's answer."""
    reply = begin(server, phone.supi)
    assert reply.status_code == 201, reply.text
    data = reply.json()["5gAuthData"]
    return link(reply), phone.answer(bytes.fromhex(data["rand"]), bytes.fromhex(data["autn"]))


def authenticate(server: Server, phone: Phone) -> Answer:
    """Runs the whole of 5G-AKA, which must agree on KSEAF."""
    url, answer = challenge(server, phone)
    result = server.sbi.put(url, json={"resStar": answer.res_star.hex()}).json()
    assert (result.get("supi"), result.get("kseaf")) == (phone.supi, answer.kseaf.hex()), result
    return answer
