//! Arbitrary and damaged input is refused, and harms neither the enclave nor other calls.

use std::io::Write;
use std::net::Shutdown;

use corekeep_wire::auth::{Refusal, Reply};
use corekeep_wire::codec;
use corekeep_wire::frame::{Kind, MAX_ITEM_LEN, MAX_ITEMS, MAX_PAYLOAD_LEN};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, RngExt, SeedableRng};

use crate::channel::{Enclave, frame, hello, items};
use crate::steps::{every_call, identify};
use crate::world::{EVERY_ROLE, World};

fn arbitrary(rng: &mut StdRng, longest: usize) -> Vec<u8> {
    let mut bytes = vec![0; rng.random_range(0..=longest)];
    rng.fill_bytes(&mut bytes);
    bytes
}

/// Something near `original`, and never the same.
fn mutate(rng: &mut StdRng, original: &[u8]) -> Vec<u8> {
    let mut bytes = original.to_vec();
    while bytes == original || rng.random_bool(0.4) {
        let at = rng.random_range(0..=bytes.len());
        match (rng.random_range(0..6), bytes.get_mut(at)) {
            (0, Some(byte)) => *byte ^= 1 << rng.random_range(0..8),
            (1, Some(byte)) => *byte = *[0, 1, b'-', b'@', 0x7f, 0x80, 0xff].choose(rng).unwrap(),
            (2, Some(_)) => drop(bytes.remove(at)),
            (3, _) => bytes.truncate(at),
            // A length of 2^63.
            (4, _) => drop(bytes.splice(at..at, [0x80; 9].into_iter().chain([1]))),
            _ => drop(bytes.splice(at..at, arbitrary(rng, 8))),
        }
    }
    bytes
}

#[test]
fn damaged_calls_leave_their_neighbours_alone() {
    let (mut world, rng) = (World::new(), &mut StdRng::seed_from_u64(1));
    world.amend(|rules| rules.terms.export_vectors = true);
    let mut enclave = world.enclave(EVERY_ROLE);
    for round in 0..60 {
        let (target, card) = (
            if round % 2 == 0 {
                world.card(0)
            } else {
                world.eap_card(0)
            },
            world.card(round + 1),
        );
        let valid = every_call(&world, &target, |call| enclave.call(call));
        let mut calls: Vec<_> = (0..MAX_ITEMS)
            .map(|i| match i % 16 {
                0 => arbitrary(rng, MAX_ITEM_LEN),
                kind => mutate(rng, &valid[kind - 1]),
            })
            .collect();
        let (pending, suci) = (enclave.begin(&card), card.suci(&world.home_keys[0]));
        let (first, second) = (rng.random_range(0..100), rng.random_range(100..MAX_ITEMS));
        calls[first] = codec::encode(&identify(&suci));
        calls[second] = codec::encode(&pending.confirm(None));

        let replies = enclave.batch(&calls);
        assert!(matches!(replies[first].reply(), Reply::Index(index) if index == card.index));
        pending.assert_success(&card, &replies[second]);
        let keys = &target.subscriber.credentials;
        for replied in &replies {
            let _ = replied.outcome();
            assert!(!replied.holds(keys.k()) && !replied.holds(keys.operator_key()));
        }
    }
}

#[test]
fn damaged_frames_change_nothing_before_or_after_the_unlock() {
    let (mut world, rng) = (World::new(), &mut StdRng::seed_from_u64(2));
    let (mut enclave, card) = (Enclave::start(1), world.card(1));
    for delivery in [Kind::Unlock, Kind::Regrant] {
        world.amend(|_| {});
        let terms = world.terms(&mut enclave, EVERY_ROLE);
        let batch = items(&vec![codec::encode(&identify(card.supi())); 3]);
        let valid = [&hello(), &terms, world.policy.as_bytes(), &batch];
        for _ in 0..2000 {
            use Kind::{Batch, Done, Hello, Refused, Regrant, Unlock, Update};
            let kind = *[Hello, Unlock, Update, Batch, Regrant, Done, Refused]
                .choose(rng)
                .unwrap();
            let payload = match valid.get(rng.random_range(0..=valid.len())) {
                Some(valid) => mutate(rng, valid),
                None => arbitrary(rng, 4096),
            };
            let accepted = enclave.ask(kind, &payload).is_ok();
            assert!(
                !accepted || matches!(kind, Hello | Batch),
                "{kind:?} took {payload:02x?}"
            );
        }
        enclave.ask(delivery, &terms).unwrap();
        enclave.authenticate(&card);
    }
}

#[test]
fn no_call_runs_from_a_batch_that_is_over_a_limit_or_cut_short() {
    let world = World::new();
    let (mut enclave, card) = (world.enclave(EVERY_ROLE), world.card(1));
    let pending = enclave.begin(&card);
    let confirm = items(&[codec::encode(&pending.confirm(None))]);
    for rest in [
        items(&vec![vec![0]; MAX_ITEMS]),
        items(&[vec![0; MAX_ITEM_LEN + 1]]),
        vec![0],
        vec![0, 2, 0],
    ] {
        enclave.refuses(Kind::Batch, &[&confirm[..], &rest].concat(), "malformed");
    }
    let fullest = enclave.batch(&vec![vec![0xff; MAX_ITEM_LEN]; MAX_ITEMS]);
    assert!(
        fullest
            .iter()
            .all(|replied| replied.refusal() == Refusal::Malformed)
    );
    enclave.finish(&card, &pending);
}

#[test]
fn a_stream_that_is_not_frames_ends_the_enclave_with_a_reason() {
    let too_long = u32::try_from(MAX_PAYLOAD_LEN + 1).unwrap().to_be_bytes();
    for (header, reason) in [
        (
            [&too_long[..], &[Kind::Batch as u8, 0, 0, 0, 0]].concat(),
            "over the limit",
        ),
        (vec![0, 0, 0, 0, 0x7f, 0, 0, 0, 0], "unknown kind"),
    ] {
        let mut enclave = World::new().enclave(EVERY_ROLE);
        enclave.stream.write_all(&header).unwrap();
        let (status, said) = enclave.exit();
        assert!(
            status == Some(1) && said.contains(reason),
            "{status:?}: {said}"
        );
    }
}

#[test]
fn a_host_that_hangs_up_at_any_point_ends_the_enclave_quietly() {
    let whole = frame(Kind::Hello, 0, &hello());
    for len in [0, 4, 9, 20, whole.len()] {
        let mut enclave = Enclave::start(2);
        enclave.stream.write_all(&whole[..len]).unwrap();
        enclave.stream.shutdown(Shutdown::Both).unwrap();
        assert_eq!(enclave.exit(), (Some(0), String::new()));
    }
}
