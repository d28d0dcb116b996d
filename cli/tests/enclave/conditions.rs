//! A grant that expires bounds what a host can do without its owner.

use corekeep_wire::auth::{AMF, Call, UDM};
use corekeep_wire::codec;
use corekeep_wire::frame::Kind;
use corekeep_wire::unlock::{Conditions, Evidence, Grantee};

use crate::channel::{Enclave, items};
use crate::world::{EVERY_ROLE, World};

/// Makes up to `most` calls, and says how many were answered.
pub fn spend(enclave: &mut Enclave, most: usize) -> usize {
    let call = items(&[codec::encode(&Call::Ticket)]);
    let answered = |_: &usize| match enclave.ask(Kind::Batch, &call) {
        Ok(_) => true,
        Err(reason) if reason.contains("has expired") => false,
        Err(reason) => panic!("{reason}"),
    };
    (0..most).take_while(answered).count()
}

fn lasting(world: &World, enclave: &mut Enclave, operations: u64) -> Vec<u8> {
    world.terms_lasting(enclave, EVERY_ROLE, Some(operations), false)
}

fn unlocked_for(world: &World, operations: u64) -> Enclave {
    let mut enclave = Enclave::start(2);
    let terms = lasting(world, &mut enclave, operations);
    enclave.ask(Kind::Unlock, &terms).unwrap();
    enclave
}

#[test]
fn a_grant_lasts_exactly_its_operations_and_a_renewal_keeps_what_is_pending() {
    let world = World::new();
    let (mut enclave, card) = (unlocked_for(&world, 10), world.card(1));
    let pending = enclave.begin(&card);
    enclave.refuses(
        Kind::Batch,
        &items(&vec![codec::encode(&Call::Ticket); 10]),
        "has expired",
    );
    assert_eq!(spend(&mut enclave, 100), 9);

    let terms = lasting(&world, &mut enclave, 5);
    enclave.ask(Kind::Regrant, &terms).unwrap();
    enclave.finish(&card, &pending);
    assert_eq!(spend(&mut enclave, 100), 4);
}

#[test]
fn grants_that_were_saved_up_add_nothing() {
    let world = World::new();
    let mut enclave = unlocked_for(&world, 10);
    let saved = [(); 3].map(|()| lasting(&world, &mut enclave, 10));
    assert_eq!(spend(&mut enclave, 100), 10);
    for terms in saved {
        enclave.ask(Kind::Regrant, &terms).unwrap();
        assert_eq!(spend(&mut enclave, 100), 0);
    }
}

#[test]
fn an_earlier_grant_cannot_follow_a_later_one() {
    let world = World::new();
    let mut enclave = unlocked_for(&world, 10);
    let endless = world.terms_lasting(&mut enclave, EVERY_ROLE, None, false);
    let short = lasting(&world, &mut enclave, 3);
    enclave.ask(Kind::Regrant, &short).unwrap();
    for terms in [endless, short] {
        enclave.refuses(Kind::Regrant, &terms, "not newer than the one in use");
    }
    assert_eq!(spend(&mut enclave, 100), 3);
}

#[test]
fn neither_a_policy_nor_a_grant_without_conditions_lifts_the_limit() {
    let mut world = World::new();
    let mut enclave = unlocked_for(&world, 4);
    world.update(&mut enclave, |_| {});
    world.amend(|_| {});
    let terms = world.terms(&mut enclave, EVERY_ROLE);
    enclave.ask(Kind::Regrant, &terms).unwrap();
    assert_eq!(spend(&mut enclave, 100), 4);
}

#[test]
fn a_renewal_cannot_bring_an_older_policy_back() {
    let mut world = World::new();
    let mut enclave = unlocked_for(&world, 4);
    let held_back = lasting(&world, &mut enclave, 50);
    world.update(&mut enclave, |_| {});
    enclave.refuses(Kind::Regrant, &held_back, "policy version");
    assert_eq!(spend(&mut enclave, 100), 4);
}

#[test]
fn a_count_that_the_host_made_up_is_refused() {
    let world = World::new();
    let mut enclave = unlocked_for(&world, 4);
    let Evidence { keys, mut mark, .. } = enclave.evidence();
    mark.operations += 1_000_000;
    for mark in [mark, Enclave::start(1).evidence().mark] {
        let conditions = Some(Conditions {
            mark,
            operations: Some(4),
            may_seal: false,
            keys_only: false,
        });
        let terms = world
            .owner
            .terms(Grantee { keys, conditions }, EVERY_ROLE, &world.policy);
        enclave.refuses(Kind::Regrant, &terms.unwrap(), "another instance");
    }
}

#[test]
fn new_keys_alone_neither_prolong_a_grant_nor_unlock() {
    let world = World::new();
    let keys_only = |enclave: &mut Enclave| {
        let Evidence { keys, mark, .. } = enclave.evidence();
        let conditions = Some(Conditions {
            mark,
            operations: None,
            may_seal: false,
            keys_only: true,
        });
        (world
            .owner
            .terms(Grantee { keys, conditions }, EVERY_ROLE, &world.policy))
        .unwrap()
    };
    let (mut running, mut locked) = (unlocked_for(&world, 4), Enclave::start(1));
    let terms = keys_only(&mut running);
    running.ask(Kind::Regrant, &terms).unwrap();
    assert_eq!(spend(&mut running, 100), 4);
    let terms = keys_only(&mut locked);
    locked.refuses(Kind::Unlock, &terms, "is locked");
}

#[test]
fn a_renewal_for_fewer_roles_does_not_prolong_the_others() {
    let world = World::new();
    let mut enclave = unlocked_for(&world, 4);
    let terms = world.terms_lasting(&mut enclave, UDM | AMF, Some(50), false);
    enclave.refuses(Kind::Regrant, &terms, "fewer roles");
    assert_eq!(spend(&mut enclave, 100), 4);
}
