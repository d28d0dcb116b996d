//! EAP-AKA' exchanges that go wrong end, and end alone.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use corekeep_aka::Subscriber;
use serde_json::{Value, json};

use crate::support::{Challenge, Deployment, Phone, Reply, eap_card};

/// The codes of RFC 3748 4.
const SUCCESS: u8 = 3;
const FAILURE: u8 = 4;

fn packet(session: &Value) -> Vec<u8> {
    (STANDARD.decode(session["eapPayload"].as_str().unwrap())).unwrap()
}

fn session(packet: &[u8]) -> Value {
    json!({ "eapPayload": STANDARD.encode(packet) })
}

/// The packet that ends the exchange of `challenge`.
fn last_packet(code: u8, challenge: &Challenge) -> Vec<u8> {
    vec![code, challenge.eap_packet().unwrap()[1], 0, 4]
}

#[track_caller]
fn assert_failed(reply: Reply, challenge: &Challenge) {
    let mut expected = session(&last_packet(FAILURE, challenge));
    expected["authResult"] = "AUTHENTICATION_FAILURE".into();
    assert_eq!(reply.expect(200).json, expected);
}

#[test]
fn a_bad_packet_ends_only_its_own_exchange() {
    let cards = [eap_card(0), eap_card(1)];
    let deployment = Deployment::with(&cards);
    let server = deployment.serve();
    let (ausf, [mut phone, mut bystander]) = (&server.sbi, cards.each_ref().map(Phone::new));
    let waiting = bystander.challenge(ausf);

    type Damage = fn(&mut Vec<u8>);
    let damages: [(Damage, &str); 9] = [
        (Vec::clear, "eap_malformed"),
        (|packet| packet.truncate(20), "eap_malformed"),
        // The first attribute's length.
        (|packet| packet[9] = 0, "eap_malformed"),
        (|packet| packet[1] ^= 1, "eap_out_of_order"),
        // A request in place of a response.
        (|packet| packet[0] = 1, "eap_out_of_order"),
        // A bit of RES, then one of the MAC.
        (|packet| packet[12] ^= 1, "wrong_response"),
        (|packet| *packet.last_mut().unwrap() ^= 1, "wrong_response"),
        // A Nak that asks for EAP-TLS, then a client error.
        (
            |packet| *packet = vec![2, packet[1], 0, 6, 3, 13],
            "eap_declined",
        ),
        (
            |packet| *packet = vec![2, packet[1], 0, 12, 50, 14, 0, 0, 22, 1, 0, 0],
            "eap_declined",
        ),
    ];
    for (number, (damage, label)) in damages.into_iter().enumerate() {
        let (challenge, before) = (phone.challenge(ausf), server.failures(label));
        let right = phone.answer(&challenge).body;
        let mut damaged = packet(&right);
        damage(&mut damaged);
        assert_failed(challenge.send(ausf, &session(&damaged)), &challenge);
        assert_eq!(server.failures(label), before + 1.0, "case {number}");
        challenge
            .send(ausf, &right)
            .refused(404, "CONTEXT_NOT_FOUND");
    }
    bystander.finish(ausf, &waiting);
}

#[test]
fn a_response_is_good_once_and_for_one_exchange() {
    let card = eap_card(0);
    let deployment = Deployment::with(std::slice::from_ref(&card));
    let (server, mut phone) = (deployment.serve(), Phone::new(&card));
    let ausf = &server.sbi;

    let reply = phone.start(ausf).expect(201);
    assert_eq!(reply.json["authType"], "EAP_AKA_PRIME");
    let first = Challenge::of(&reply);
    for body in [json!({ "eapPayload": "*" }), session(&[2; 1021])] {
        first
            .send(ausf, &body)
            .refused(400, "MANDATORY_IE_INCORRECT");
    }
    let response = phone.answer(&first).body;
    let result = first.send(ausf, &response).expect(200).json;
    assert_eq!(packet(&result), last_packet(SUCCESS, &first));
    first
        .send(ausf, &response)
        .refused(404, "CONTEXT_NOT_FOUND");
    ausf.delete(&first.link).expect(204);

    let (second, mut replayed) = (phone.challenge(ausf), packet(&response));
    replayed[1] = second.eap_packet().unwrap()[1];
    assert_failed(second.send(ausf, &session(&replayed)), &second);

    let link = phone.challenge(ausf).link;
    let other_method = link.replace("eap-session", "5g-aka-confirmation");
    let result = ausf.put(&other_method, &json!({ "resStar": "00".repeat(16) }));
    assert_eq!(
        result.json,
        json!({ "authResult": "AUTHENTICATION_FAILURE" })
    );
}

#[test]
fn a_card_with_other_keys_rejects_the_network() {
    let deployment = Deployment::with(&[eap_card(0)]);
    let server = deployment.serve();
    let mut phone = Phone::new(&Subscriber {
        supi: eap_card(0).supi,
        ..eap_card(1)
    });

    let challenge = phone.challenge(&server.sbi);
    assert_failed(
        challenge.send(&server.sbi, &phone.answer(&challenge).body),
        &challenge,
    );
    assert_eq!(server.failures("eap_rejected"), 1.0);
}

#[test]
fn a_forged_repeated_or_endless_resynchronisation_fails() {
    let card = eap_card(0);
    let deployment = Deployment::with(std::slice::from_ref(&card));
    let server = deployment.serve();
    let ausf = &server.sbi;
    let mut sqn = 0;
    let mut out_of_step = |challenge: &Challenge| {
        sqn += 32_000;
        Phone::new(&card).at_sqn(sqn).answer(challenge).body
    };

    let challenge = Phone::new(&card).challenge(ausf);
    let mut forged = packet(&out_of_step(&challenge));
    forged[20] ^= 1;
    assert_failed(challenge.send(ausf, &session(&forged)), &challenge);
    assert_eq!(server.failures("bad_auts"), 1.0);

    let challenge = Phone::new(&card).challenge(ausf);
    let response = out_of_step(&challenge);
    let next = Challenge::of(&challenge.send(ausf, &response));
    assert_failed(next.send(ausf, &response), &next);
    assert_eq!(server.failures("eap_out_of_order"), 1.0);

    let mut challenge = Phone::new(&card).challenge(ausf);
    for _ in 0..2 {
        let reply = challenge.send(ausf, &out_of_step(&challenge));
        assert_eq!(reply.json["authResult"], "AUTHENTICATION_ONGOING");
        challenge = Challenge::of(&reply);
    }
    assert_failed(challenge.send(ausf, &out_of_step(&challenge)), &challenge);
    assert_eq!(server.failures("eap_resync_loop"), 1.0);
}
