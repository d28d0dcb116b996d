//! The `amf` role, whose keys must be the ones that the phone derives.

use corekeep_aka::{AccessType, Kamf, Kseaf};
use serde_json::{Value, json};

use crate::support::{Caller, Deployment, Phone, Reply, cards, eap_card, hex, wait_until};

const CONTEXTS: &str = "/corekeep-amf/v1/security-contexts";

fn ticket(amf: &Caller) -> Value {
    amf.send("POST", "/corekeep-amf/v1/tickets", "")
        .expect(200)
        .json["ticket"]
        .take()
}

fn from_kseaf(amf: &Caller) -> Reply {
    amf.post(
        CONTEXTS,
        &json!({ "supi": "imsi-001010000000001", "kseaf": "5a".repeat(32) }),
    )
}

#[track_caller]
fn assert_derives_from(amf: &Caller, created: &Reply, kamf: &Kamf) {
    let context = created.header("location");
    let derive = |what: &str, body| {
        amf.post(&format!("{context}/{what}"), &body)
            .expect(200)
            .json
    };
    assert_eq!(
        derive(
            "nas-keys",
            json!({ "cipheringAlgorithm": 1, "integrityAlgorithm": 2 })
        ),
        json!({ "kNasEnc": hex(kamf.nas_enc(1).as_bytes()), "kNasInt": hex(kamf.nas_int(2).as_bytes()) })
    );
    for (name, access) in [
        ("3GPP_ACCESS", AccessType::ThreeGpp),
        ("NON_3GPP_ACCESS", AccessType::NonThreeGpp),
    ] {
        let (kgnb, request) = (
            kamf.kgnb(70_000, access),
            json!({ "uplinkNasCount": 70_000, "accessType": name }),
        );
        assert_eq!(derive("kgnb", request)["kgnb"], hex(kgnb.as_bytes()));
        let next = derive("nh", json!({ "syncInput": hex(kgnb.as_bytes()) }));
        assert_eq!(next["nh"], hex(kamf.first_nh(&kgnb).as_bytes()));
    }
}

/// Authenticates in a deployment that releases no KSEAF.
fn authenticate_sealed(phone: &mut Phone, ausf: &Caller, amf: &Caller) {
    let challenge = phone.challenge(ausf);
    let mut answer = phone.answer(&challenge);
    let kseaf = answer.kseaf.unwrap();
    challenge
        .send(ausf, &answer.body)
        .refused(403, "AUTHENTICATION_REJECTED");

    answer.body["corekeepTicket"] = ticket(amf);
    let result = challenge.send(ausf, &answer.body).expect(200);
    assert_eq!(result.json["authResult"], "AUTHENTICATION_SUCCESS");
    assert!(!result.text.contains(&hex(kseaf.as_bytes())));

    let request = json!({ "sealedKseaf": result.json["corekeepSealedKseaf"], "abba": "0102" });
    let created = amf.post(CONTEXTS, &request).expect(201);
    assert_eq!(created.json["supi"], phone.sim.supi().as_str());
    assert_derives_from(amf, &created, &kseaf.kamf(phone.sim.supi(), &[1, 2]));
    amf.post(CONTEXTS, &request)
        .refused(403, "AUTHENTICATION_REJECTED");
}

#[test]
fn kseaf_stays_sealed_with_the_roles_fused_or_split() {
    let cards = [cards(100, 1).remove(0), eap_card(1)];
    let deployment = Deployment::with(&cards);
    deployment.configure("policy.release_kseaf = false");
    let fused = deployment.serve_with(&["--role", "udm", "--role", "ausf", "--role", "amf"]);
    let udm = deployment.serve_with(&["--role", "udm"]);
    let ausf = deployment.serve_with(&["--role", "ausf", "--udm", udm.url()]);
    let amf = deployment.serve_with(&["--role", "amf"]);

    for mut phone in cards.each_ref().map(Phone::new) {
        authenticate_sealed(&mut phone, &fused.sbi, &fused.sbi);
        authenticate_sealed(&mut phone, &ausf.sbi, &amf.sbi);
    }
}

#[test]
fn another_owners_amf_gets_no_kseaf() {
    let cards = cards(101, 1);
    let (ours, theirs) = (Deployment::with(&cards), Deployment::new());
    let (ausf, amf) = (ours.serve(), theirs.serve_with(&["--role", "amf"]));
    let mut phone = Phone::new(&cards[0]);

    let challenge = phone.challenge(&ausf.sbi);
    let mut body = phone.clone().answer(&challenge).body;
    body["corekeepTicket"] = ticket(&amf.sbi);
    challenge
        .send(&ausf.sbi, &body)
        .refused(403, "AUTHENTICATION_REJECTED");
    assert_eq!(ausf.failures("uncertified_peer"), 1.0);
    phone.finish(&ausf.sbi, &challenge);
}

#[test]
fn a_handle_outlives_the_enclave_until_it_is_deleted() {
    let deployment = Deployment::new();
    deployment.configure("limits.handles = 1");
    let server = deployment.serve_with(&["--role", "amf"]);
    let amf = &server.sbi;
    let kamf =
        Kseaf::from_bytes(&[0x5a; 32]).kamf(&"imsi-001010000000001".parse().unwrap(), &[0, 0]);

    let created = from_kseaf(amf).expect(201);
    assert!(!created.text.contains(&hex(kamf.as_bytes())));
    from_kseaf(amf).refused(503, "NF_CONGESTION");
    server.signal(server.enclave(), rustix::process::Signal::KILL);
    wait_until("another enclave", || {
        server.metric("enclave_starts_total") == 2.0
    });
    assert_derives_from(amf, &created, &kamf);

    let context = created.header("location");
    amf.delete(context).expect(204);
    amf.delete(context).refused(404, "CONTEXT_NOT_FOUND");
    let late = amf.post(&format!("{context}/kgnb"), &json!({ "uplinkNasCount": 0 }));
    late.refused(404, "CONTEXT_NOT_FOUND");
    from_kseaf(amf).expect(201);
}

#[test]
fn bad_parameters_are_refused() {
    let deployment = Deployment::new();
    let server = deployment.serve_with(&["--role", "amf"]);
    let created = from_kseaf(&server.sbi).expect(201);
    let at = |what: &str| format!("{}/{what}", created.header("location"));

    for (target, body) in [
        (
            CONTEXTS.into(),
            json!({ "supi": "imsi-001010000000001", "kseaf": "5a" }),
        ),
        (
            CONTEXTS.into(),
            json!({ "supi": "nobody", "kseaf": "5a".repeat(32) }),
        ),
        (CONTEXTS.into(), json!({ "sealedKseaf": "AAAA" })),
        (CONTEXTS.into(), json!({ "abba": "00" })),
        (
            at("nas-keys"),
            json!({ "cipheringAlgorithm": 16, "integrityAlgorithm": 0 }),
        ),
        (at("kgnb"), json!({ "uplinkNasCount": 1 << 24 })),
        (
            at("kgnb"),
            json!({ "uplinkNasCount": 0, "accessType": "WIFI" }),
        ),
        (at("nh"), json!({ "syncInput": "00" })),
    ] {
        server
            .sbi
            .post(&target, &body)
            .refused(400, "MANDATORY_IE_INCORRECT");
    }
}
