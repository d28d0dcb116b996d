//! One unlock, by one owner, and then only that owner's newer policies.

use corekeep_custody::Demands;
use corekeep_wire::auth::{self, AUSF, Call, Delivery, Refusal, UDM};
use corekeep_wire::codec;
use corekeep_wire::frame::{Kind, MAX_CONTROL_LEN};
use corekeep_wire::policy::{Policy, Scope};
use corekeep_wire::seal::Secret;
use corekeep_wire::signed::OwnerSigner;
use corekeep_wire::unlock::{Grant, Hello, PROTOCOL, Unlock};

use crate::channel::{Enclave, altered, items};
use crate::steps::challenge;
use crate::world::{EVERY_ROLE, World};

#[test]
fn a_locked_enclave_gives_only_evidence() {
    let (world, mut enclave) = (World::new(), Enclave::start(1));
    let terms = world.terms(&mut enclave, EVERY_ROLE);
    enclave.refuses(
        Kind::Batch,
        &items(&[codec::encode(&Call::Ticket)]),
        "is locked",
    );
    enclave.refuses(Kind::Update, world.policy.as_bytes(), "is locked");
    enclave.refuses(Kind::Regrant, &terms, "is locked");
    enclave.refuses(Kind::Unlock, &[0; MAX_CONTROL_LEN + 1], "over the limit");
    let later = Hello {
        protocol: PROTOCOL + 1,
        nonce: [0; 32],
    };
    enclave.refuses(Kind::Hello, &codec::encode(&later), "same release");

    enclave.ask(Kind::Unlock, &terms).unwrap();
    enclave.authenticate(&world.card(1));
}

#[test]
fn an_owner_that_demands_hardware_sends_no_grant() {
    let (world, mut enclave) = (World::new(), Enclave::start(1));
    let demands = Demands {
        accept_without_hardware: false,
        all_safeguards: false,
    };
    let error = world
        .owner
        .unlock(&mut enclave.stream, demands, UDM, &world.policy)
        .unwrap_err();
    assert!(error.to_string().contains("not from hardware"), "{error}");
    enclave.refuses(Kind::Batch, &[], "is locked");
}

#[test]
fn nobody_unlocks_an_enclave_twice() {
    let world = World::new();
    let mut enclave = world.enclave(EVERY_ROLE);
    for unlocker in [&world, &World::new()] {
        let terms = unlocker.terms(&mut enclave, EVERY_ROLE);
        enclave.refuses(Kind::Unlock, &terms, "already unlocked");
    }
    enclave.authenticate(&world.card(1));
}

#[test]
fn a_grant_opens_only_whole_and_in_its_own_instance() {
    let (world, mut enclave) = (World::new(), Enclave::start(1));
    let terms = world.terms(&mut enclave, EVERY_ROLE);
    Enclave::start(1).refuses(Kind::Unlock, &terms, "another instance");
    for terms in altered(&terms) {
        enclave.refuses(Kind::Unlock, &terms, "not accepted");
    }
    enclave.ask(Kind::Unlock, &terms).unwrap();
}

#[test]
fn only_a_newer_policy_of_the_same_owner_is_adopted() {
    let (mut world, mut stranger) = (World::new(), World::new());
    world.amend(|rules| rules.terms.export_vectors = true);
    let (generous, card) = (world.policy.clone(), world.card(1));
    let mut enclave = world.enclave(EVERY_ROLE);
    world.update(&mut enclave, |rules| rules.terms.export_vectors = false);

    let sign = |world: &World, version| {
        world
            .owner
            .sign_policy(version, world.owner.key_ids(), generous.rules().clone())
    };
    let held = world.policy.version();
    stranger.policy = sign(&stranger, held + 1);
    enclave.refuses(Kind::Update, generous.as_bytes(), "not newer");
    enclave.refuses(Kind::Update, sign(&world, held).as_bytes(), "not newer");
    enclave.refuses(Kind::Update, stranger.policy.as_bytes(), "another owner");
    for policy in altered(sign(&world, held + 1).as_bytes()) {
        enclave.refuses(Kind::Update, &policy, "not accepted");
    }
    let export = challenge(card.sealed(), Delivery::Export);
    assert_eq!(enclave.call(export).refusal(), Refusal::ExportForbidden);

    enclave
        .ask(Kind::Update, sign(&world, held + 1).as_bytes())
        .unwrap();
    assert!(enclave.call(export).outcome().is_ok());
}

#[test]
fn a_policy_that_cannot_be_used_changes_nothing() {
    let mut world = World::new();
    let mut enclave = world.enclave(EVERY_ROLE);
    let foreign_keys = World::new().policy.rules().clone();
    let unusable = world
        .owner
        .sign_policy(1000, world.owner.key_ids(), foreign_keys);
    enclave.refuses(Kind::Update, unusable.as_bytes(), "home network key 1");
    enclave.authenticate(&world.card(1));
    world.update(&mut enclave, |_| {});
}

#[test]
fn a_regrant_must_be_newer_from_the_same_owner_and_for_this_instance() {
    let (mut world, mut stranger) = (World::new(), World::new());
    let (mut enclave, card) = (world.enclave(EVERY_ROLE), world.card(1));
    let pending = enclave.begin(&card);
    let same = world.terms(&mut enclave, EVERY_ROLE);
    enclave.refuses(Kind::Regrant, &same, "not newer");

    world.amend(|_| {});
    stranger.amend(|_| {});
    let mut refuses = |by: &World, roles, because| {
        let terms = by.terms(&mut enclave, roles);
        enclave.refuses(Kind::Regrant, &terms, because);
    };
    refuses(&stranger, EVERY_ROLE, "another owner");
    refuses(&world, AUSF, "the grant lacks");
    let elsewhere = world.terms(&mut Enclave::start(1), EVERY_ROLE);
    enclave.refuses(Kind::Regrant, &elsewhere, "another instance");
    let rotated = world
        .owner
        .sign_policy(1000, vec![1, 2], world.policy.rules().clone());
    enclave.refuses(Kind::Update, rotated.as_bytes(), "needs a new grant");

    let terms = world.terms(&mut enclave, EVERY_ROLE);
    enclave.ask(Kind::Regrant, &terms).unwrap();
    enclave.refuses(Kind::Regrant, &terms, "not newer");
    enclave.finish(&card, &pending);
}

#[test]
fn a_regrant_adds_no_role() {
    let mut world = World::new();
    let mut udm = world.enclave(UDM);
    world.amend(|_| {});
    let terms = world.terms(&mut udm, EVERY_ROLE);
    udm.ask(Kind::Regrant, &terms).unwrap();
    assert_eq!(udm.call(Call::Ticket).refusal(), Refusal::WrongRole);
}

#[test]
fn the_same_owners_word_means_nothing_in_another_scope() {
    let signer = OwnerSigner::new(&Secret::from_bytes(&[4; 32]));
    let rules = World::new().policy.rules().encode();
    let scope = |service: &str, tenant: &str| Scope {
        service: service.into(),
        tenant: tenant.into(),
    };
    let policy = |scope, version| {
        signer.sign(&Policy {
            scope,
            version,
            key_ids: vec![1],
            rules: &rules,
        })
    };
    let terms = |enclave: &mut Enclave, certified, ruled| {
        let (keys, policy) = (enclave.keys(), policy(ruled, 1));
        Unlock::make(
            &signer,
            &keys,
            certified,
            AUSF,
            &Grant::default(),
            &policy,
            &mut rand::rng(),
        )
        .unwrap()
    };
    let (ours, theirs, vpn) = (
        scope(auth::SERVICE, "a"),
        scope(auth::SERVICE, "b"),
        scope("vpn", "a"),
    );

    let mut enclave = Enclave::start(1);
    for (certified, ruled) in [(ours.clone(), theirs.clone()), (vpn.clone(), vpn)] {
        let terms = terms(&mut enclave, certified, ruled);
        enclave.refuses(Kind::Unlock, &terms, "another service or tenant");
    }
    let terms = terms(&mut enclave, ours.clone(), ours);
    enclave.ask(Kind::Unlock, &terms).unwrap();
    enclave.refuses(
        Kind::Update,
        &policy(theirs, 2),
        "another service or tenant",
    );
}
