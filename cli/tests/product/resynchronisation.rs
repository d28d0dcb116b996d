//! Cards whose SQN is not the network's.

use corekeep_aka::{Sqn, Subscriber};
use serde_json::Value;

use crate::support::{Challenge, Deployment, Phone, Server, cards, eap_card, hex, tuak_card};

/// Further than a card lets the network run ahead.
const FAR: u64 = 4 * 32 * Sqn::MAX_SEQ_JUMP;

fn import_at(deployment: &Deployment, card: &Subscriber, sqn: u64) {
    let (k, opc) = (
        hex(card.credentials.k()),
        hex(card.credentials.operator_key()),
    );
    let file = format!("imsi,k,opc,sqn\n{},{k},{opc},0x{sqn:x}\n", card.supi.bare());
    (deployment.run_with_input(&["subscriber", "import", "-"], file)).ok();
}

/// The SQN of the challenge that follows an AUTS.
fn sqn_after(server: &Server, card: &Subscriber, info: &Value) -> u64 {
    let reply = Phone::new(card).resynchronise(&server.sbi, info);
    Challenge::of(&reply.expect(201)).sqn(card)
}

#[test]
fn a_card_that_is_ahead_is_followed() {
    let cards = [cards(20, 1).remove(0), tuak_card(1, 32), eap_card(2)];
    let deployment = Deployment::with(&cards);
    let server = deployment.serve();

    for card in &cards {
        let mut phone = Phone::new(card).at_sqn(FAR);
        phone.authenticate_out_of_step(&server.sbi);
        assert_eq!(phone.sqn() / 32, FAR / 32 + 1);
        phone.authenticate(&server.sbi);
    }
    assert_eq!(server.metric("resynchronisations_total"), 3.0);
}

#[test]
fn a_card_that_is_a_little_behind_never_lowers_the_sqn() {
    let (card, deployment) = (&cards(21, 1)[0], Deployment::new());
    import_at(&deployment, card, 64_000);
    let (server, mut phone) = (deployment.serve(), Phone::new(card));

    let first = phone.challenge(&server.sbi);
    phone.finish(&server.sbi, &first);
    assert_eq!(phone.sqn() / 32, 64_000 / 32 + 1);
    let newest = (0..5).map(|_| phone.challenge(&server.sbi).sqn(card)).max();
    // A card refuses a challenge that it has seen.
    let info = phone.answer(&first).body;
    assert!(Some(sqn_after(&server, card, &info)) > newest);
}

#[test]
fn a_card_that_is_far_behind_lowers_the_sqn_but_its_replayed_auts_does_not() {
    let (card, deployment) = (&cards(22, 1)[0], Deployment::new());
    import_at(&deployment, card, FAR);
    let (server, mut phone) = (deployment.serve(), Phone::new(card).at_sqn(320));

    let recorded = phone.answer(&phone.challenge(&server.sbi)).body;
    assert_eq!(sqn_after(&server, card, &recorded) / 32, 11);
    phone.authenticate(&server.sbi);
    assert!(sqn_after(&server, card, &recorded) > phone.sqn());

    let mut phone = phone.at_sqn(FAR);
    phone.authenticate_out_of_step(&server.sbi);
    assert!(sqn_after(&server, card, &recorded) > phone.sqn());
}

#[test]
fn an_auts_from_before_a_restart_does_not_lower_the_sqn() {
    let (card, deployment) = (&cards(23, 1)[0], Deployment::new());
    import_at(&deployment, card, FAR);
    deployment.configure("limits.drain_seconds = 0");
    let mut phone = Phone::new(card);
    let recorded = phone.answer(&phone.challenge(&deployment.serve().sbi)).body;

    let server = deployment.serve();
    assert!(sqn_after(&server, card, &recorded) > FAR);
    phone.authenticate_out_of_step(&server.sbi);
    assert!(phone.sqn() < 64);
}

#[test]
fn one_cards_auts_is_refused_for_another() {
    let cards = cards(24, 2);
    let deployment = Deployment::with(&cards);
    let server = deployment.serve();
    let (mut ahead, mut other) = (Phone::new(&cards[0]).at_sqn(FAR), Phone::new(&cards[1]));

    let info = ahead.answer(&ahead.challenge(&server.sbi)).body;
    (other.resynchronise(&server.sbi, &info)).refused(403, "AUTHENTICATION_REJECTED");
    other.authenticate(&server.sbi);
    assert!(other.sqn() < 64);
}

#[test]
fn the_last_sqn_is_not_followed_by_the_first() {
    let (card, deployment) = (&cards(25, 1)[0], Deployment::new());
    let nearly = Sqn::MAX.to_u64() - 32;
    import_at(&deployment, card, nearly);
    let (server, mut phone) = (deployment.serve(), Phone::new(card).at_sqn(nearly));

    phone.authenticate(&server.sbi);
    phone
        .start(&server.sbi)
        .refused(500, "AV_GENERATION_PROBLEM");
}
