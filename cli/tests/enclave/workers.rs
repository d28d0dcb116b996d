//! Several workers, with many frames in flight.

use std::collections::{BTreeMap, HashSet};
use std::io::Write;

use corekeep_wire::auth::{Refusal, Reply};
use corekeep_wire::codec;
use corekeep_wire::frame::Kind;

use crate::channel::{Enclave, frame, items, replies};
use crate::steps::{LOCAL, Pending, challenge};
use crate::world::{EVERY_ROLE, World};

/// Sends every frame without waiting, and gives the replies' payloads in the order of the requests.
fn pipeline(enclave: &mut Enclave, frames: &[(Kind, Vec<u8>)]) -> Vec<Vec<u8>> {
    let mut stream = enclave.stream.try_clone().unwrap();
    let answered: BTreeMap<_, _> = std::thread::scope(|scope| {
        scope.spawn(move || {
            for (id, (kind, payload)) in (0..).zip(frames) {
                stream.write_all(&frame(*kind, id, payload)).unwrap();
            }
        });
        let receive = |_| {
            let (header, payload) = enclave.receive();
            assert_eq!(header.kind, Kind::Done, "{}", payload.escape_ascii());
            (header.id, payload)
        };
        frames.iter().map(receive).collect()
    });
    assert_eq!(answered.len(), frames.len());
    answered.into_values().collect()
}

#[test]
fn racing_workers_confirm_each_context_exactly_once() {
    const COPIES: usize = 3;
    let mut world = World::new();
    let mut enclave = world.unlock(Enclave::start(4), EVERY_ROLE);
    let cards: Vec<_> = (0..32).map(|number| world.card(number)).collect();
    let calls: Vec<_> = cards
        .iter()
        .map(|card| codec::encode(&challenge(card.sealed(), LOCAL)))
        .collect();

    let (mut workers, mut rands, mut batches) = (HashSet::new(), HashSet::new(), Vec::new());
    for payload in pipeline(&mut enclave, &vec![(Kind::Batch, items(&calls)); 100]) {
        let mut batch = Vec::new();
        for (card, replied) in cards.iter().zip(replies(&payload)) {
            let Reply::Challenge(challenge) = replied.reply() else {
                panic!("not a challenge")
            };
            workers.insert(challenge.worker);
            assert!(rands.insert(challenge.rand));
            batch.push(Pending::new(card, &replied));
        }
        batches.push(batch);
    }
    assert!(workers.len() > 1, "one worker took every batch");

    let mut frames = Vec::new();
    for batch in &batches {
        let confirmations: Vec<_> = batch
            .iter()
            .map(|pending| codec::encode(&pending.confirm(None)))
            .collect();
        frames.extend(vec![(Kind::Batch, items(&confirmations)); COPIES]);
    }
    // A policy arrives in the thick of it.
    let middle = frames.len() / 2;
    world.amend(|_| {});
    frames.insert(middle, (Kind::Update, world.policy.as_bytes().into()));
    let mut answered = pipeline(&mut enclave, &frames);
    answered.remove(middle);

    for (batch, copies) in batches.iter().zip(answered.chunks(COPIES)) {
        let copies: Vec<_> = copies.iter().map(|payload| replies(payload)).collect();
        for (place, (card, pending)) in cards.iter().zip(batch).enumerate() {
            let mut verdicts: Vec<_> = copies.iter().map(|copy| &copy[place]).collect();
            verdicts.retain(|replied| replied.outcome().err() != Some(Refusal::UsedContext));
            assert_eq!(verdicts.len(), 1);
            pending.assert_success(card, verdicts[0]);
        }
    }
}
