"""Every kind of Nudm_UEAuthentication reply is as TS 29.503's OpenAPI file describes it."""

import httpx

from harness.contract import conforming
from harness.deployment import Deployment
from harness.phone import NETWORK
from harness.server import Server

AUSF = "5b1f0c7e-2a4d-4e8b-9c36-7d0a1e6f4b03"


def generate(server: Server, identity: str, **members: object) -> httpx.Response:
    return server.sbi.post(
        f"/nudm-ueau/v1/{identity}/security-information/generate-auth-data",
        json={"servingNetworkName": NETWORK, "ausfInstanceId": AUSF, **members},
    )


def test_vectors(deployment: Deployment) -> None:
    [aka], [eap] = deployment.provision(), deployment.provision(method="eap-aka-prime")
    server = deployment.serve("--role", "udm")
    for phone, member in [(aka, "xresStar"), (eap, "xres")]:
        vector = conforming(generate(server, phone.supi), 200)["authenticationVector"]
        answer = phone.answer(bytes.fromhex(vector["rand"]), bytes.fromhex(vector["autn"]))
        assert vector[member] == (answer.res_star if phone is aka else answer.res).hex()


def test_a_sealed_vector(deployment: Deployment) -> None:
    [phone] = deployment.provision()
    server = deployment.serve("--role", "udm", "--role", "ausf", "--role", "amf")
    ticket = server.sbi.post("/corekeep-amf/v1/tickets").json()["ticket"]
    result = conforming(generate(server, phone.supi, corekeepTicket=ticket), 200)
    assert set(result) == {"authType", "corekeepSealedVector"}


def test_events(deployment: Deployment) -> None:
    [phone], server = deployment.provision(), deployment.serve("--role", "udm")
    events = f"/nudm-ueau/v1/{phone.supi}/auth-events"
    event = {
        "nfInstanceId": AUSF,
        "success": True,
        "timeStamp": "2025-01-02T03:04:05Z",
        "authType": "5G_AKA",
        "servingNetworkName": NETWORK,
    }
    created = server.sbi.post(events, json=event)
    assert conforming(created, 201) == event
    removal = {**event, "authRemovalInd": True}
    conforming(server.sbi.put(created.headers["location"], json=removal), 204)
    conforming(server.sbi.post(events, json={}), 400, "MANDATORY_IE_MISSING")


def test_refusals(deployment: Deployment) -> None:
    server = deployment.serve("--role", "udm")
    for identity, status, cause in [
        ("imsi-1", 400, "MANDATORY_IE_INCORRECT"),
        ("suci-0-001-01-0-1-1-" + "00" * 45, 403, "INVALID_SCHEME_OUTPUT"),
        ("imsi-001019999999999", 404, "USER_NOT_FOUND"),
        ("suci-0-001-01-0-7-1-00", 501, "UNSUPPORTED_PROTECTION_SCHEME"),
    ]:
        conforming(generate(server, identity), status, cause)
