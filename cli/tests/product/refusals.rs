//! Bad requests get their standard answers, and harm nobody else.

use corekeep_aka::{HomePublicKey, Profile};
use serde_json::json;

use crate::support::{
    AUTHENTICATIONS, Challenge, Deployment, NETWORK, Phone, cards, with_last_digit_changed,
};

const MALFORMED: (u16, &str) = (400, "INVALID_MSG_FORMAT");
const MISSING: (u16, &str) = (400, "MANDATORY_IE_MISSING");
const INCORRECT: (u16, &str) = (400, "MANDATORY_IE_INCORRECT");
const FOREIGN_NETWORK: (u16, &str) = (403, "SERVING_NETWORK_NOT_AUTHORIZED");
const BAD_KEY_ID: (u16, &str) = (403, "INVALID_HN_PUBLIC_KEY_IDENTIFIER");
const BAD_OUTPUT: (u16, &str) = (403, "INVALID_SCHEME_OUTPUT");
const REJECTED: (u16, &str) = (403, "AUTHENTICATION_REJECTED");
const NO_USER: (u16, &str) = (404, "USER_NOT_FOUND");
const UNSUPPORTED: (u16, &str) = (501, "UNSUPPORTED_PROTECTION_SCHEME");

#[test]
fn each_refusal_has_its_cause_and_spares_its_neighbours() {
    let mut cards = cards(10, 121);
    let stranger = cards.pop().unwrap();
    let deployment = Deployment::with(&cards);
    let keys = [(1, Profile::A), (2, Profile::B)].map(|(id, kind)| deployment.home_key(id, kind));
    let server = deployment.serve();

    let supi = cards[0].supi.as_str();
    let suci = |key: &HomePublicKey| Phone::new(&cards[0]).concealing(key).identity();
    let with_id = |id| suci(&HomePublicKey::new(id, Profile::A, keys[0].as_bytes()).unwrap());
    let naming = |identity: &str| json!({ "supiOrSuci": identity, "servingNetworkName": NETWORK });
    let visiting = |network: &str| json!({ "supiOrSuci": supi, "servingNetworkName": network });
    let resynchronising = |auts: &str| {
        let mut request = naming(supi);
        request["resynchronizationInfo"] = json!({ "rand": "11".repeat(16), "auts": auts });
        request
    };
    let tail = "00".repeat(13);
    let low_order = format!("suci-0-001-01-0-1-1-{}{tail}", "00".repeat(32));
    let off_curve = format!("suci-0-001-01-0-2-2-02{}{tail}", "ff".repeat(32));
    let cases = [
        (json!("text"), MALFORMED, "bad_json"),
        (json!({ "supiOrSuci": supi }), MISSING, "missing_field"),
        (
            json!({ "servingNetworkName": NETWORK }),
            MISSING,
            "missing_field",
        ),
        (json!({ "supiOrSuci": 7 }), INCORRECT, "bad_field"),
        (visiting("the moon"), INCORRECT, "bad_field"),
        (resynchronising("not hex"), INCORRECT, "bad_field"),
        (naming("imsi-12"), INCORRECT, "bad_identity"),
        (naming("suci-0-001-01"), INCORRECT, "bad_identity"),
        (
            naming(&format!("nai-{}@x", "a".repeat(5000))),
            INCORRECT,
            "bad_identity",
        ),
        (
            visiting("5G:mnc099.mcc999.3gppnetwork.org"),
            FOREIGN_NETWORK,
            "serving_network",
        ),
        (naming(&with_id(30)), BAD_KEY_ID, "unknown_home_key"),
        (naming(&with_id(2)), BAD_KEY_ID, "wrong_profile"),
        (naming(&low_order), BAD_OUTPUT, "bad_point"),
        (naming(&off_curve), BAD_OUTPUT, "bad_point"),
        (
            naming(&with_last_digit_changed(&suci(&keys[0]))),
            BAD_OUTPUT,
            "bad_tag",
        ),
        (
            naming(&with_last_digit_changed(&suci(&keys[1]))),
            BAD_OUTPUT,
            "bad_tag",
        ),
        (resynchronising(&"22".repeat(14)), REJECTED, "bad_auts"),
        (
            Phone::new(&stranger).concealing(&keys[0]).request(),
            NO_USER,
            "unknown_subscriber",
        ),
        (
            naming("imsi-310410123456789"),
            NO_USER,
            "foreign_subscriber",
        ),
        (
            naming("suci-0-001-01-0-5-1-abcd"),
            UNSUPPORTED,
            "unsupported_scheme",
        ),
    ];

    // Every bad request stands between two good ones, and all are sent at once.
    let phones: Vec<_> = (cards.iter().zip(keys.iter().cycle()))
        .map(|(card, key)| Phone::new(card).concealing(key))
        .collect();
    let bodies = (phones.iter().zip(cases.iter().cycle()))
        .flat_map(|(phone, (bad, ..))| [phone.request().to_string(), bad.to_string()]);
    let replies = server.sbi.post_together(AUTHENTICATIONS, bodies.collect());
    let calls = server.metric("enclave_batch_size_sum");
    assert!(
        server.metric("enclave_crossings_total") < calls,
        "nothing was batched"
    );

    let rounds = phones.len() / cases.len();
    let outcomes = replies.chunks(2).zip(cases.iter().cycle());
    for (mut phone, (pair, (_, (status, cause), _))) in phones.into_iter().zip(outcomes) {
        pair[1].refused(*status, cause);
        phone.finish(&server.sbi, &Challenge::of(&pair[0]));
    }
    for (.., label) in &cases {
        let expected = rounds * cases.iter().filter(|case| case.2 == *label).count();
        assert_eq!(server.failures(label), expected as f64, "{label}");
        server.wait_for_log(label);
    }
    server.wait_for_log("no home network key with id 30 (loaded: 1, 2)");
}

#[test]
fn bad_bodies_paths_and_methods_are_refused() {
    let deployment = Deployment::new();
    deployment.configure("limits.body_bytes = 2000");
    let server = deployment.serve();
    let post = |body: Vec<u8>| server.sbi.send("POST", AUTHENTICATIONS, body);

    let nested = [&b"{\"a\":"[..], &[b'['; 1900]].concat();
    for body in [
        &b""[..],
        b"{",
        b"{\"supiOrSuci\":\"\xff\"}",
        b"{} {}",
        &nested,
    ] {
        post(body.into()).refused(MALFORMED.0, MALFORMED.1);
    }
    post(format!("{:2000}", "{}").into()).refused(MISSING.0, MISSING.1);
    post(format!("{:2001}", "{}").into()).refused(413, "PAYLOAD_TOO_LARGE");
    (server.sbi.get(AUTHENTICATIONS)).refused(405, "METHOD_NOT_ALLOWED");
    for path in [
        "/",
        "/metrics",
        "/nausf-auth/v2/ue-authentications",
        "/nudm-ueau/v1/imsi-001010000000001/security-information/generate-auth-data",
        "/corekeep-amf/v1/tickets",
    ] {
        let reply = server.sbi.post(path, &json!({}));
        reply.refused(404, "RESOURCE_URI_STRUCTURE_NOT_FOUND");
    }
}
