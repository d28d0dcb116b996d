//! Beside a core's own UDM, which may be slow, absent or wrong.

use corekeep_aka::{EapVector, HeVector, Method, ServingNetwork, Sqn, Subscriber};
use serde_json::{Value, json};

use crate::support::{
    AUTHENTICATIONS, Act, Challenge, Deployment, Mock, NETWORK, Phone, Reply, Seen, Server, cards,
    eap_card, hex, runtime, wait_for, wait_until,
};

const OPEN5GS: &str = "AMF";
const FREE5GC: &str = "OpenAPI-Generator/1.0.0/go";

/// A UDM that knows these cards by their SUPIs, and stalls on any other.
fn udm_of(cards: &[Subscriber]) -> impl FnMut(&Seen) -> Act + use<> {
    let (cards, mut sqn) = (cards.to_vec(), Sqn::ZERO);
    move |seen| {
        let Some(card) = cards
            .iter()
            .find(|card| seen.line.contains(card.supi.as_str()))
        else {
            return Act::Stall;
        };
        if seen.line.ends_with("/auth-events") {
            return Act::Answer(201, seen.json.clone());
        }
        sqn = sqn.next().unwrap();
        let (rand, network) = (rand::random(), ServingNetwork::parse(NETWORK).unwrap());
        let vector = if card.method == Method::FiveGAka {
            let made = HeVector::generate(card, sqn, &rand, &network);
            json!({
                "avType": "5G_HE_AKA", "rand": hex(&rand), "autn": hex(&made.autn),
                "xresStar": hex(made.xres_star.as_bytes()), "kausf": hex(made.kausf.as_bytes()).to_uppercase(),
            })
        } else {
            let made = EapVector::generate(card, sqn, &rand, &network);
            json!({
                "avType": "EAP_AKA_PRIME", "rand": hex(&rand), "autn": hex(&made.autn), "xres": hex(made.xres.as_bytes()),
                "ckPrime": hex(made.ck_prime.as_bytes()), "ikPrime": hex(made.ik_prime.as_bytes()),
            })
        };
        Act::Answer(200, json!({ "authenticationVector": vector }))
    }
}

/// The reply to a right answer, from an AMF with this `User-Agent`.
fn confirmation(server: &Server, agent: &str, phone: &mut Phone) -> Reply {
    let amf = server.sbi.with_header("user-agent", agent);
    let challenge = phone.challenge(&amf);
    challenge.send(&amf, &phone.answer(&challenge).body)
}

#[test]
fn the_ausf_alone_takes_a_stock_udms_vectors() {
    let (cards, deployment) = ([cards(110, 1).remove(0), eap_card(1)], Deployment::new());
    let udm = Mock::start(udm_of(&cards));
    let server = deployment.serve_with(&["--role", "ausf", "--udm", &udm.url]);

    for card in &cards {
        Phone::new(card).by_supi().authenticate(&server.sbi);
    }
    let phone = Phone::new(&cards[0]).by_supi();
    let info = json!({ "rand": "11".repeat(16), "auts": "22".repeat(14) });
    let challenge = Challenge::of(&phone.resynchronise(&server.sbi, &info));
    let asked = udm.seen("POST").pop().unwrap().json;
    assert_eq!(asked["resynchronizationInfo"], info);
    assert_eq!(asked["servingNetworkName"], NETWORK);
    let result = challenge.send(&server.sbi, &json!({ "resStar": "00".repeat(16) }));
    assert_eq!(result.json["authResult"], "AUTHENTICATION_FAILURE");
}

#[test]
fn only_a_udms_word_about_the_subscriber_reaches_the_phone() {
    const UPSTREAM: (u16, &str) = (503, "UPSTREAM_SERVER_ERROR");
    let (cards, deployment) = (cards(111, 1), Deployment::new());
    let (udm, mut phone) = (Mock::start(|_| Act::Stall), Phone::new(&cards[0]).by_supi());
    let server = deployment.serve_with(&["--role", "ausf", "--udm", &udm.url]);
    let problem = |cause| json!({ "cause": cause, "detail": cards[0].supi.as_str() });

    for (status, body, (expected, cause)) in [
        (404, problem("USER_NOT_FOUND"), (404, "USER_NOT_FOUND")),
        (
            403,
            problem("AUTHENTICATION_REJECTED"),
            (403, "AUTHENTICATION_REJECTED"),
        ),
        (404, Value::Null, UPSTREAM),
        (404, problem(cards[0].supi.as_str()), UPSTREAM),
        (500, problem("USER_NOT_FOUND"), UPSTREAM),
        (200, json!({}), UPSTREAM),
        (200, json!({ "corekeepSealedVector": "AAAA" }), UPSTREAM),
    ] {
        udm.set(move |_| Act::Answer(status, body.clone()));
        phone.start(&server.sbi).refused(expected, cause);
    }
    udm.set(udm_of(&cards));
    udm.set_up(false);
    phone.start(&server.sbi).refused(UPSTREAM.0, UPSTREAM.1);
    udm.set_up(true);
    let reply = wait_for("the UDM", || {
        Some(phone.start(&server.sbi)).filter(|reply| reply.status != 503)
    });
    phone.finish(&server.sbi, &Challenge::of(&reply));
    assert!(!server.log().contains(cards[0].supi.bare()));
}

#[test]
fn a_udm_that_is_slow_for_one_subscriber_holds_up_no_other() {
    let (cards, deployment) = (cards(112, 2), Deployment::new());
    let udm = Mock::start(udm_of(&cards[..1]));
    let server = deployment.serve_with(&["--role", "ausf", "--udm", &udm.url]);

    let request = Phone::new(&cards[1]).by_supi().request().to_string();
    let slow = runtime().spawn(server.sbi.call("POST", AUTHENTICATIONS, request.into()));
    udm.wait_for(1, "POST");
    Phone::new(&cards[0]).by_supi().authenticate(&server.sbi);
    assert!(!slow.is_finished());
    let reply = runtime().block_on(slow).unwrap().unwrap();
    reply.refused(503, "UPSTREAM_SERVER_ERROR");
    wait_until("the call to be given up", || udm.stalled() == 0);
}

#[test]
fn only_a_success_is_reported_to_the_udm() {
    let cards = cards(113, 1);
    let (deployment, udm) = (Deployment::with(&cards), Mock::start(udm_of(&cards)));
    let (server, mut phone) = (
        deployment.serve_with(&["--udm", &udm.url]),
        Phone::new(&cards[0]),
    );

    (phone.challenge(&server.sbi)).send(&server.sbi, &json!({ "resStar": null }));
    confirmation(&server, OPEN5GS, &mut phone).expect(200);
    let [event] = &udm.seen("")[..] else {
        panic!("{:#?}", udm.seen(""));
    };
    assert_eq!(
        event.line,
        format!("POST /nudm-ueau/v1/{}/auth-events", cards[0].supi)
    );
    assert_eq!(event.json["success"], true);
    assert_eq!(event.json["authType"], "5G_AKA");
    assert_eq!(event.json["servingNetworkName"], NETWORK);
}

#[test]
fn a_refused_event_fails_the_confirmation_only_where_the_core_needs_it() {
    let cards = cards(114, 1);
    let (deployment, mut phone) = (Deployment::with(&cards), Phone::new(&cards[0]));

    for (setting, agent, status, events) in [
        ("auto", OPEN5GS, 503, 1),
        ("auto", FREE5GC, 200, 1),
        ("auto", "curl/8", 200, 1),
        ("required", FREE5GC, 503, 1),
        ("best-effort", OPEN5GS, 200, 1),
        ("off", OPEN5GS, 200, 0),
    ] {
        let udm = Mock::start(|_| Act::Answer(404, json!({ "cause": "USER_NOT_FOUND" })));
        deployment.configure(&format!(
            "[udm]\nurl = '{}'\nauth_events = '{setting}'",
            udm.url
        ));
        let mut server = deployment.serve();
        let reply = confirmation(&server, agent, &mut phone).expect(status);
        assert_eq!(reply.json["kseaf"].is_string(), status == 200);
        server.stop();
        assert_eq!(udm.seen("").len(), events, "{setting} for {agent}");
        assert_eq!(server.log().contains("auth_event"), events == 1);
    }
}

#[test]
fn repeating_a_confirmation_that_the_udm_made_fail_is_no_404() {
    let cards = cards(119, 1);
    let udm = Mock::start(|_| Act::Answer(500, json!({})));
    let deployment = Deployment::with(&cards);
    deployment.configure("udm.auth_events = 'required'");
    let server = deployment.serve_with(&["--udm", &udm.url]);
    let mut phone = Phone::new(&cards[0]);
    let challenge = phone.challenge(&server.sbi);
    let answer = phone.answer(&challenge).body;
    challenge
        .send(&server.sbi, &answer)
        .refused(503, "UPSTREAM_SERVER_ERROR");
    challenge
        .send(&server.sbi, &answer)
        .refused(503, "SYSTEM_FAILURE");
}

#[test]
fn a_best_effort_event_is_not_waited_for() {
    let cards = cards(115, 1);
    let (deployment, udm) = (Deployment::with(&cards), Mock::start(|_| Act::Stall));
    let server = deployment.serve_with(&["--udm", &udm.url]);

    confirmation(&server, FREE5GC, &mut Phone::new(&cards[0])).expect(200);
    wait_until("the event to be still on its way", || udm.stalled() == 1);
    udm.set_up(false);
}
