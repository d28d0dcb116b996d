//! The SUPI and KSEAF leave only for the right answer, once.

use std::collections::HashSet;

use corekeep_wire::auth::{Answer, Call, Refusal, Reply, Verdict};
use corekeep_wire::codec;
use corekeep_wire::frame::MAX_ITEMS;

use crate::channel::altered;
use crate::steps::{LOCAL, Pending, challenge, identify};
use crate::world::{EVERY_ROLE, World};

#[test]
fn a_context_replayed_with_its_right_answer_is_refused() {
    let mut world = World::new();
    let mut enclave = world.enclave(EVERY_ROLE);
    for card in [world.card(1), world.eap_card(2)] {
        let pending = enclave.begin(&card);
        let twice = enclave.batch(&vec![codec::encode(&pending.confirm(None)); 2]);
        pending.assert_success(&card, &twice[0]);
        assert_eq!(twice[1].refusal(), Refusal::UsedContext);

        world.update(&mut enclave, |_| {});
        assert_eq!(
            enclave.call(pending.confirm(None)).refusal(),
            Refusal::UsedContext
        );
    }
}

#[test]
fn a_wrong_answer_gives_nothing_and_spends_the_context() {
    let world = World::new();
    let mut enclave = world.enclave(EVERY_ROLE);
    for card in [world.card(1), world.eap_card(2)] {
        let other = enclave.begin(&card);
        for answer in [
            Answer::ResStar(None),
            Answer::ResStar(Some([0; 16])),
            Answer::ResStar(other.res_star),
            Answer::Eap(&[]),
            Answer::Eap(&other.eap),
        ] {
            let pending = enclave.begin(&card);
            let replied = enclave.call(Call::Confirm {
                context: &pending.context,
                answer,
                recipient: None,
            });
            assert!(matches!(
                replied.reply(),
                Reply::Verdict(Verdict::WrongResponse | Verdict::EapFailure(_))
            ));
            assert_eq!(
                enclave.call(pending.confirm(None)).refusal(),
                Refusal::UsedContext
            );
        }
    }
}

#[test]
fn a_context_opens_only_unaltered_and_in_the_run_that_sealed_it() {
    let world = World::new();
    let (mut first, mut second) = (world.enclave(EVERY_ROLE), world.enclave(EVERY_ROLE));
    let card = world.card(1);
    // Both have the same serial, so only the key tells them apart.
    let (pending, twin) = (first.begin(&card), second.begin(&card));
    assert_eq!(
        second.call(pending.confirm(None)).refusal(),
        Refusal::ForeignContext
    );
    for context in altered(&pending.context).chain([card.record.clone(), Vec::new()]) {
        let forged = Pending {
            context,
            ..pending.clone()
        };
        assert_eq!(
            first.call(forged.confirm(None)).refusal(),
            Refusal::ForeignContext
        );
    }
    first.finish(&card, &pending);
    second.finish(&card, &twin);
}

#[test]
fn nothing_before_the_verdict_shows_the_supi_or_a_key() {
    let world = World::new();
    let mut enclave = world.enclave(EVERY_ROLE);
    for card in [world.card(1), world.eap_card(2)] {
        let index = enclave.call(identify(&card.suci(&world.home_keys[0])));
        let challenged = enclave.call(challenge(card.sealed(), LOCAL));
        let (pending, keys) = (
            Pending::new(&card, &challenged),
            &card.subscriber.credentials,
        );
        let mut secrets = vec![
            card.subscriber.supi.bare().as_bytes(),
            keys.k(),
            keys.operator_key(),
            &pending.kseaf,
        ];
        secrets.extend(pending.res_star.as_ref().map(|res| &res[..]));
        for secret in secrets {
            assert!(!index.holds(secret) && !challenged.holds(secret));
        }
    }
}

#[test]
fn the_same_request_never_gets_the_same_rand() {
    let world = World::new();
    let calls = vec![codec::encode(&challenge(world.card(1).sealed(), LOCAL)); MAX_ITEMS];
    let mut seen = HashSet::new();
    for _ in 0..3 {
        let mut enclave = world.enclave(EVERY_ROLE);
        for replied in (0..16).flat_map(|_| enclave.batch(&calls)) {
            let Reply::Challenge(challenge) = replied.reply() else {
                panic!("not a challenge")
            };
            assert!(seen.insert(challenge.rand));
        }
    }
    assert_eq!(seen.len(), 3 * 16 * MAX_ITEMS);
}
