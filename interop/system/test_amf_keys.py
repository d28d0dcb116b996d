"""The key API is as docs/amf-keys.openapi.yaml describes it."""

from harness import amf
from harness.contract import conforming
from harness.deployment import Deployment

CONTEXTS = "/corekeep-amf/v1/security-contexts"
ANCHOR = {"supi": "imsi-001010000000001", "kseaf": "5A" * 32, "abba": "0000"}
DERIVATIONS = {
    "nas-keys": {"cipheringAlgorithm": 0, "integrityAlgorithm": 15},
    "kgnb": {"uplinkNasCount": 2**24 - 1, "accessType": "NON_3GPP_ACCESS"},
    "nh": {"syncInput": "c3" * 32},
}


def test_the_life_of_a_handle(deployment: Deployment) -> None:
    sbi = deployment.serve("--role", "amf").sbi
    created = sbi.post(CONTEXTS, json=ANCHOR)
    context = f"{CONTEXTS}/{conforming(created, 201)['handle']}"
    assert created.headers["location"].endswith(context)
    for resource, body in DERIVATIONS.items():
        conforming(sbi.post(f"{context}/{resource}", json=body), 200)
        conforming(sbi.post(f"{context}/{resource}", json={}), 400, "MANDATORY_IE_MISSING")

    conforming(sbi.delete(context), 204)
    conforming(sbi.delete(context), 404, "CONTEXT_NOT_FOUND")
    for resource, body in DERIVATIONS.items():
        conforming(sbi.post(f"{context}/{resource}", json=body), 404, "CONTEXT_NOT_FOUND")


def test_a_sealed_kseaf(deployment: Deployment) -> None:
    [phone] = deployment.provision()
    ausf, sbi = deployment.serve(), deployment.serve("--role", "amf").sbi
    ticket = conforming(sbi.post("/corekeep-amf/v1/tickets"), 200)["ticket"]
    url, answer = amf.challenge(ausf, phone)
    confirmed = ausf.sbi.put(url, json={"resStar": answer.res_star.hex(), "corekeepTicket": ticket})
    anchor = {"sealedKseaf": conforming(confirmed, 200)["corekeepSealedKseaf"]}
    assert conforming(sbi.post(CONTEXTS, json=anchor), 201)["supi"] == phone.supi
    conforming(sbi.post(CONTEXTS, json=anchor), 403, "AUTHENTICATION_REJECTED")


def test_refusals(deployment: Deployment) -> None:
    deployment.configure("[limits]\nhandles = 1")
    sbi = deployment.serve("--role", "amf").sbi
    for change in ({"abba": "00"}, {"kseaf": "00"}, {"supi": "x"}, {"sealedKseaf": "AA=="}):
        conforming(sbi.post(CONTEXTS, json=ANCHOR | change), 400, "MANDATORY_IE_INCORRECT")
    conforming(sbi.post(CONTEXTS, json={"supi": "9" * 20_000}), 413, "PAYLOAD_TOO_LARGE")

    context = sbi.post(CONTEXTS, json=ANCHOR).headers["location"]
    for resource, body in [
        ("nas-keys", {"cipheringAlgorithm": 16, "integrityAlgorithm": 0}),
        ("kgnb", {"uplinkNasCount": 2**24}),
    ]:
        conforming(sbi.post(f"{context}/{resource}", json=body), 400, "MANDATORY_IE_INCORRECT")
    conforming(sbi.post(CONTEXTS, json=ANCHOR), 503, "NF_CONGESTION")
