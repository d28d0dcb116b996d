//! The host keeps the records, and gains nothing by changing, moving or hoarding them.

use corekeep_wire::auth::{Call, RecordId, Refusal, Reply, SealedCard};
use corekeep_wire::frame::Kind;
use corekeep_wire::seal::{Label, OpenError};

use crate::channel::{Enclave, altered};
use crate::steps::{LOCAL, challenge, identify};
use crate::world::{Card, EVERY_ROLE, World};

/// Why the record is refused. Both calls that take one must agree.
#[track_caller]
fn refusal(enclave: &mut Enclave, card: SealedCard<'_>) -> Refusal {
    let refusal = enclave.call(challenge(card, LOCAL)).refusal();
    let resync = Call::Resync {
        card,
        rand: [1; 16],
        auts: [2; 14],
    };
    assert_eq!(enclave.call(resync).refusal(), refusal);
    refusal
}

#[test]
fn an_altered_or_shortened_record_is_refused() {
    let world = World::new();
    let (mut enclave, card) = (world.enclave(EVERY_ROLE), world.card(1));
    let shortened = (0..card.record.len()).map(|len| card.record[..len].to_vec());
    for record in altered(&card.record).chain(shortened) {
        let refusal = refusal(
            &mut enclave,
            Card {
                record,
                ..card.clone()
            }
            .sealed(),
        );
        assert!(
            matches!(refusal, Refusal::Record(_) | Refusal::StaleRecord),
            "{refusal}"
        );
    }
    enclave.authenticate(&card);
}

#[test]
fn a_swapped_record_never_authenticates_as_somebody_else() {
    let world = World::new();
    let (mut enclave, victim, own) = (world.enclave(EVERY_ROLE), world.card(1), world.card(2));
    let found = enclave.call(identify(victim.supi()));
    assert!(matches!(found.reply(), Reply::Index(index) if index == victim.index));
    let moved = SealedCard {
        index: victim.index,
        record: &own.record,
    };
    assert_eq!(
        refusal(&mut enclave, moved),
        Refusal::Record(OpenError::Forged)
    );
    let foreign = Card {
        index: victim.index,
        ..World::new().card(1)
    };
    assert!(matches!(
        refusal(&mut enclave, foreign.sealed()),
        Refusal::Record(_)
    ));
    // Swapping the index too gives the SUPI of the record, not the one that was asked for.
    enclave.authenticate(&own);
}

#[test]
fn a_revoked_record_is_refused_and_its_successor_is_not() {
    let mut world = World::new();
    let (mut enclave, old, new) = (world.enclave(EVERY_ROLE), world.card(1), world.card(1));
    enclave.authenticate(&old);
    let id = RecordId::of(&Label::of(&old.record).unwrap());
    world.update(&mut enclave, |rules| rules.revoked.push(id));
    assert_eq!(refusal(&mut enclave, old.sealed()), Refusal::Revoked);
    for record in altered(&old.record) {
        refusal(
            &mut enclave,
            Card {
                record,
                ..old.clone()
            }
            .sealed(),
        );
    }
    enclave.authenticate(&new);
}

#[test]
fn a_record_of_an_earlier_epoch_is_refused_even_when_relabelled() {
    let mut world = World::new();
    let (mut enclave, mut old) = (world.enclave(EVERY_ROLE), world.card(1));
    world.update(&mut enclave, |rules| rules.epoch = 2);
    assert_eq!(refusal(&mut enclave, old.sealed()), Refusal::StaleRecord);
    old.record[9] = 2;
    assert_eq!(Label::of(&old.record).unwrap().epoch, 2);
    assert_eq!(
        refusal(&mut enclave, old.sealed()),
        Refusal::Record(OpenError::Forged)
    );
    enclave.authenticate(&world.card(1));
}

#[test]
fn suspended_and_foreign_subscribers_are_refused() {
    let world = World::new();
    let mut enclave = world.enclave(EVERY_ROLE);
    let suspended = world.card_with(1, |record| record.suspended = true);
    assert_eq!(
        refusal(&mut enclave, suspended.sealed()),
        Refusal::Suspended
    );
    let foreign = world.card_with(1, |record| {
        record.subscriber.supi = "imsi-310410000000001".parse().unwrap()
    });
    assert_eq!(
        refusal(&mut enclave, foreign.sealed()),
        Refusal::ForeignSubscriber
    );
    assert_eq!(
        enclave.call(identify(foreign.supi())).refusal(),
        Refusal::ForeignSubscriber
    );
}

#[test]
fn a_forged_auts_gives_no_sqn() {
    let world = World::new();
    let card = world.card(1);
    let resync = Call::Resync {
        card: card.sealed(),
        rand: [1; 16],
        auts: [2; 14],
    };
    assert_eq!(
        world.enclave(EVERY_ROLE).call(resync).refusal(),
        Refusal::BadAuts
    );
}

#[test]
fn a_rotation_opens_both_generations_and_then_only_the_new_one() {
    let mut world = World::new();
    let (mut enclave, old) = (world.enclave(EVERY_ROLE), world.card(1));
    let mut regrant = |world: &mut World| {
        world.amend(|rules| rules.home_keys.clear());
        let terms = world.terms(&mut enclave, EVERY_ROLE);
        enclave.ask(Kind::Regrant, &terms).unwrap();
        let new = world.card(1);
        enclave.authenticate(&new);
        assert_eq!(new.index, old.index);
        enclave.call(challenge(old.sealed(), LOCAL)).outcome().err()
    };
    let (retired, successor) = (world.owner.key_ids()[0], world.owner.add_master());
    assert_eq!(regrant(&mut world), None);
    world.owner.keep_only_master(successor).unwrap();
    assert_eq!(
        regrant(&mut world),
        Some(Refusal::Record(OpenError::UnknownKey(retired)))
    );
}
