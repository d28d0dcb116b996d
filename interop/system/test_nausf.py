"""Every kind of Nausf_UEAuthentication reply is as TS 29.509's OpenAPI file describes it."""

import base64
import json

import httpx
import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from harness import amf
from harness.amf import AUTHENTICATIONS
from harness.contract import breaches, conforming
from harness.deployment import Deployment

SUCCESS, FAILURE = "AUTHENTICATION_SUCCESS", "AUTHENTICATION_FAILURE"
DIALECTS = ["auto", "open5gs", "free5gc", "oai", "oai-legacy"]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_5g_aka(deployment: Deployment, dialect: str) -> None:
    deployment.configure(f'[sbi]\ndialect = "{dialect}"')
    [phone], server = deployment.provision(), deployment.serve()
    created = conforming(amf.begin(server, phone.supi), 201)
    assert isinstance(created["_links"]["5g-aka"], list) == (dialect == "free5gc")

    rand = created["5gAuthData"]["rand"]
    resync = {"rand": rand, "auts": phone.auts(bytes.fromhex(rand), 1 << 20).hex()}
    conforming(amf.begin(server, phone.supi, resynchronizationInfo=resync), 201)

    url, answer = amf.challenge(server, phone)
    assert answer.sqn > 1 << 20
    confirmed = server.sbi.put(url, json={"resStar": answer.res_star.hex()})
    assert confirmed.json()["kseaf"] == answer.kseaf.hex()
    if dialect == "oai-legacy":
        # That AMF reads only a boolean here. It is the one departure from the standard.
        assert {breach.split(":")[0] for breach in breaches(confirmed)} == {"$.authResult"}
    else:
        assert conforming(confirmed, 200)["authResult"] == SUCCESS
    conforming(server.sbi.put(url, json={"resStar": "00" * 16}), 404, "CONTEXT_NOT_FOUND")
    conforming(server.sbi.delete(url), 204)

    for wrong in ("00" * 16, None):
        url, _ = amf.challenge(server, phone)
        failed = conforming(server.sbi.put(url, json={"resStar": wrong}), 200)
        assert failed == {"authResult": FAILURE}
    conforming(server.sbi.post(f"{AUTHENTICATIONS}/deregister", json={"supi": phone.supi}), 204)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_eap_aka_prime(deployment: Deployment, dialect: str) -> None:
    deployment.configure(f'[sbi]\ndialect = "{dialect}"')
    [phone], server = deployment.provision(method="eap-aka-prime"), deployment.serve()

    def relay(after: httpx.Response, payload: str | None) -> httpx.Response:
        return server.sbi.post(amf.link(after), json={"eapPayload": payload})

    created = amf.begin(server, phone.supi)
    request = conforming(created, 201)["5gAuthData"]
    again = relay(created, phone.answer_eap(request, ahead_at=1 << 20))
    assert conforming(again, 200)["authResult"] == "AUTHENTICATION_ONGOING"
    response = phone.answer_eap(again.json()["eapPayload"])
    assert conforming(relay(again, response), 200)["authResult"] == SUCCESS
    conforming(relay(again, response), 404, "CONTEXT_NOT_FOUND")
    conforming(server.sbi.delete(amf.link(created)), 204)

    conforming(relay(created, "not base64!"), 400, "MANDATORY_IE_INCORRECT")
    for wrong in (response, base64.b64encode(b"noise").decode(), None):
        assert conforming(relay(amf.begin(server, phone.supi), wrong), 200)["authResult"] == FAILURE


def test_refusals(deployment: Deployment) -> None:
    deployment.configure("[limits]\npending = 1")
    [phone], server = deployment.provision(), deployment.serve()
    output = "09" + "00" * 44
    for identity, status, cause in [
        ("imsi-1", 400, "MANDATORY_IE_INCORRECT"),
        (f"suci-0-001-01-0-1-9-{output}", 403, "INVALID_HN_PUBLIC_KEY_IDENTIFIER"),
        (f"suci-0-001-01-0-1-1-{output}", 403, "INVALID_SCHEME_OUTPUT"),
        ("imsi-001019999999999", 404, "USER_NOT_FOUND"),
        (f"suci-0-001-01-0-7-1-{output}", 501, "UNSUPPORTED_PROTECTION_SCHEME"),
    ]:
        conforming(amf.begin(server, identity), status, cause)
    abroad = amf.begin(server, phone.supi, servingNetworkName="5G:mnc410.mcc310.3gppnetwork.org")
    conforming(abroad, 403, "SERVING_NETWORK_NOT_AUTHORIZED")
    forged = {"rand": "00" * 16, "auts": "00" * 14}
    refused = amf.begin(server, phone.supi, resynchronizationInfo=forged)
    conforming(refused, 403, "AUTHENTICATION_REJECTED")

    conforming(server.sbi.post(AUTHENTICATIONS, content="{"), 400, "INVALID_MSG_FORMAT")
    conforming(server.sbi.post(AUTHENTICATIONS, json={}), 400, "MANDATORY_IE_MISSING")
    conforming(amf.begin(server, "9" * 20_000), 413, "PAYLOAD_TOO_LARGE")
    conforming(server.sbi.get(AUTHENTICATIONS), 405, "METHOD_NOT_ALLOWED")
    conforming(server.sbi.post("/nausf-auth/v1/none"), 404, "RESOURCE_URI_STRUCTURE_NOT_FOUND")

    amf.challenge(server, phone)
    shed = amf.begin(server, phone.supi)
    conforming(shed, 503, "NF_CONGESTION")
    assert shed.headers["retry-after"] == "1"


def test_a_missing_token(deployment: Deployment) -> None:
    key = ec.generate_private_key(ec.SECP256R1()).public_key()
    pem = key.public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)
    (deployment.directory / "nrf.pem").write_bytes(pem)
    deployment.configure('[oauth2]\nnrf_key = "nrf.pem"')
    refused = amf.begin(deployment.serve(), "imsi-001010000000001")
    conforming(refused, 401, "ACCESS_TOKEN_MISSING")
    assert refused.headers["www-authenticate"].startswith("Bearer")


def test_the_checker_notices_a_bad_reply(deployment: Deployment) -> None:
    [phone], server = deployment.provision(), deployment.serve()
    good = amf.begin(server, phone.supi)
    body = good.json()
    body["5gAuthData"]["autn"] = "short"
    headers = {"content-type": good.headers["content-type"]}
    bad = httpx.Response(201, headers=headers, content=json.dumps(body), request=good.request)
    assert [breach.split(":")[0] for breach in breaches(bad)] == [
        "Location is missing",
        "$['5gAuthData']",
    ]
