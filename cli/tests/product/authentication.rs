//! 5G-AKA from the challenge to its deletion.

use corekeep_aka::{Method, Profile, Subscriber};
use serde_json::json;

use crate::support::{
    AUTHENTICATIONS, Challenge, Deployment, NETWORK, Phone, cards, eap_card, tuak_card,
    with_last_digit_changed,
};

#[test]
fn every_identity_method_and_algorithm_authenticates() {
    let mut all = cards(1, 2);
    all[1].supi = "nai-meter17@factory.example".parse().unwrap();
    all.extend([tuak_card(2, 16), tuak_card(3, 32), eap_card(4)]);
    all.push(Subscriber {
        method: Method::EapAkaPrime,
        ..tuak_card(5, 32)
    });
    all.push(Subscriber {
        supi: "nai-valve3@factory.example".parse().unwrap(),
        ..eap_card(6)
    });
    let deployment = Deployment::with(&all);
    let a = deployment.home_key(1, Profile::A);
    let b = deployment.home_key(2, Profile::B);
    let server = deployment.serve();

    for card in &all {
        let mut phone = Phone::new(card);
        phone.authenticate(&server.sbi);
        for key in [&a, &b] {
            phone = phone.concealing(key);
            phone.authenticate(&server.sbi);
        }
        phone.by_supi().authenticate(&server.sbi);
    }
}

#[test]
fn a_challenge_is_a_resource_that_names_no_subscriber() {
    let cards = cards(2, 1);
    let deployment = Deployment::with(&cards);
    let phone = Phone::new(&cards[0]).concealing(&deployment.home_key(1, Profile::A));
    let server = deployment.serve();

    let reply = phone.start(&server.sbi).expect(201);
    assert_eq!(reply.header("content-type"), "application/3gppHal+json");
    assert_eq!(reply.json["authType"], "5G_AKA");
    assert_eq!(reply.json["servingNetworkName"], NETWORK);
    let (location, challenge) = (reply.header("location"), Challenge::of(&reply));
    assert!(location.starts_with(&format!("{}{AUTHENTICATIONS}/", server.url())));
    assert_eq!(challenge.link, format!("{location}/5g-aka-confirmation"));
    assert!(!reply.text.contains(&cards[0].supi.bare()[5..]));

    let next = phone.challenge(&server.sbi);
    assert_ne!(next.data["rand"], challenge.data["rand"]);
    assert!(next.sqn(&cards[0]) > challenge.sqn(&cards[0]));
}

#[test]
fn an_answer_counts_once_whether_it_is_right_or_wrong() {
    let cards = cards(3, 1);
    let deployment = Deployment::with(&cards);
    let (server, mut phone) = (deployment.serve(), Phone::new(&cards[0]));
    let ausf = &server.sbi;

    let challenge = phone.challenge(ausf);
    let right = phone.answer(&challenge).body;
    challenge.send(ausf, &right).expect(200);
    challenge
        .send(ausf, &right)
        .refused(404, "CONTEXT_NOT_FOUND");

    let guess = json!({ "resStar": "00".repeat(16) });
    for wrong in [right, guess, json!({ "resStar": null })] {
        let challenge = phone.challenge(ausf);
        let result = challenge.send(ausf, &wrong).expect(200).json;
        assert_eq!(result, json!({ "authResult": "AUTHENTICATION_FAILURE" }));
        let late = challenge.send(ausf, &phone.answer(&challenge).body);
        late.refused(404, "CONTEXT_NOT_FOUND");
    }
    assert_eq!(server.failures("wrong_response"), 2.0);
    assert_eq!(server.failures("no_response"), 1.0);
}

#[test]
fn a_malformed_answer_or_a_guessed_id_leaves_the_challenge_open() {
    let cards = cards(4, 1);
    let deployment = Deployment::with(&cards);
    let (server, mut phone) = (deployment.serve(), Phone::new(&cards[0]));
    let (ausf, challenge) = (&server.sbi, phone.challenge(&server.sbi));

    for (body, cause) in [
        (json!({}), "MANDATORY_IE_MISSING"),
        (json!({ "resStar": "abcd" }), "MANDATORY_IE_INCORRECT"),
        (
            json!({ "resStar": "zz".repeat(16) }),
            "MANDATORY_IE_INCORRECT",
        ),
        (json!([]), "INVALID_MSG_FORMAT"),
    ] {
        challenge.send(ausf, &body).refused(400, cause);
    }
    let (context, resource) = challenge.link.rsplit_once('/').unwrap();
    let guessed = format!("{}/{resource}", with_last_digit_changed(context));
    let right = phone.clone().answer(&challenge).body;
    ausf.put(&guessed, &right).refused(404, "CONTEXT_NOT_FOUND");
    ausf.delete(&guessed);

    phone.finish(ausf, &challenge);
}

#[test]
fn results_and_challenges_can_be_deleted_and_phones_deregistered() {
    let cards = cards(5, 1);
    let deployment = Deployment::with(&cards);
    let (server, mut phone) = (deployment.serve(), Phone::new(&cards[0]));
    let ausf = &server.sbi;

    let answered = phone.challenge(ausf);
    phone.finish(ausf, &answered);
    ausf.delete(&answered.link).expect(204);

    let open = phone.challenge(ausf);
    ausf.delete(&open.link).expect(204);
    let late = open.send(ausf, &phone.answer(&open).body);
    late.refused(404, "CONTEXT_NOT_FOUND");
    let unknown = format!("{AUTHENTICATIONS}/nonsense/5g-aka-confirmation");
    ausf.delete(&unknown).refused(404, "CONTEXT_NOT_FOUND");

    let deregister = |body| ausf.post(&format!("{AUTHENTICATIONS}/deregister"), &body);
    deregister(json!({ "supi": cards[0].supi.as_str() })).expect(204);
    deregister(json!({ "supi": phone.identity() })).refused(400, "MANDATORY_IE_INCORRECT");
    deregister(json!({})).refused(400, "MANDATORY_IE_MISSING");
    phone.authenticate(ausf);
}

#[test]
fn several_workers_and_threads_serve_a_crowd() {
    let cards = cards(6, 200);
    let deployment = Deployment::with(&cards);
    deployment.configure("enclave.workers = 3\nsbi.threads = 3");
    let key = deployment.home_key(1, Profile::A);
    let server = deployment.serve();

    let phones: Vec<_> = (cards.iter().map(|card| Phone::new(card).concealing(&key))).collect();
    let requests = phones.iter().map(|phone| phone.request().to_string());
    let replies = server
        .sbi
        .post_together(AUTHENTICATIONS, requests.collect());
    for (mut phone, reply) in phones.into_iter().zip(replies).rev() {
        phone.finish(&server.sbi, &Challenge::of(&reply));
    }
}
