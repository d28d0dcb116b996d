//! Several servers and several owners on one store.

use std::collections::BTreeMap;
use std::sync::Barrier;
use std::thread;

use corekeep_store::{Drawn, StoreError, Transaction};
use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;

use crate::cases;
use crate::support::{Site, card, draw, entry, floored, index, policy, seq, seqs};

cases!(
    replicas_share_out_the_sqns,
    an_owners_transaction_holds_up_no_server,
    owners_take_turns,
    a_read_is_a_snapshot,
    only_one_of_two_creations_succeeds,
);

/// In each round all replicas ask at once, in different orders, for cards of which half are new.
fn replicas_share_out_the_sqns(site: &Site) {
    const REPLICAS: u8 = 4;
    const ROUNDS: u32 = 15;
    const NEW: u32 = 40;
    site.filled((ROUNDS + 1) * NEW);
    let start = Barrier::new(REPLICAS.into());
    let replica = |seed: u8| {
        let (mut store, mut random) = (site.open(), StdRng::seed_from_u64(u64::from(seed)));
        let rounds = (0..ROUNDS).map(|round| {
            let mut numbers: Vec<_> = (round * NEW..(round + 2) * NEW).chain([0, 0]).collect();
            numbers.shuffle(&mut random);
            let draws: Vec<_> = numbers.iter().copied().map(draw).collect();
            start.wait();
            (numbers, store.draw(&draws))
        });
        rounds.collect::<Vec<_>>()
    };
    let mut issued = BTreeMap::<u32, Vec<u64>>::new();
    thread::scope(|scope| {
        let replicas = Vec::from_iter((0..REPLICAS).map(|seed| scope.spawn(move || replica(seed))));
        for (numbers, drawn) in replicas.into_iter().flat_map(|run| run.join().unwrap()) {
            // A starved machine may make one wait too long, but a deadlock is another error.
            if !matches!(drawn, Err(StoreError::Busy)) {
                for (number, drawn) in numbers.into_iter().zip(drawn.unwrap().1) {
                    issued.entry(number).or_default().push(seq(drawn));
                }
            }
        }
    });
    assert_eq!(issued.len(), ((ROUNDS + 1) * NEW) as usize);
    for (number, mut seqs) in issued {
        seqs.sort_unstable();
        assert_eq!(seqs, Vec::from_iter(1..=seqs.len() as u64), "card {number}");
    }
}

fn an_owners_transaction_holds_up_no_server(site: &Site) {
    let (mut owner, mut server) = (site.filled(2), site.open());
    let mut change = Transaction::write(owner.as_mut()).unwrap();
    change.put(&[floored(0, 50), card(2)]).unwrap();
    change.delete(&[index(1)]).unwrap();
    change.put_policy(&policy(2), 1).unwrap();

    assert_eq!(seqs(server.as_mut(), &[0, 1].map(draw)), [1, 1]);
    assert_eq!(server.draw(&[draw(2)]).unwrap(), (1, vec![Drawn::Unknown]));
    assert_eq!(site.open().policy().unwrap(), Some(policy(1)));
    server.add_key_usage(&[]).unwrap();

    change.commit().unwrap();
    assert_eq!(seqs(server.as_mut(), &[0, 2].map(draw)), [51, 1]);
    assert_eq!(server.draw(&[draw(1)]).unwrap(), (2, vec![Drawn::Unknown]));
}

fn owners_take_turns(site: &Site) {
    site.filled(0);
    let owner = || {
        let mut store = site.open();
        for _ in 0..10 {
            let mut change = Transaction::write(store.as_mut()).unwrap();
            let version = change.policy_version().unwrap();
            change.append_log(&[entry(version)]).unwrap();
            change.put_policy(&policy(version + 1), version).unwrap();
            change.commit().unwrap();
        }
    };
    thread::scope(|scope| [(); 3].map(|()| drop(scope.spawn(owner))));
    let log = site.open().log(0, 99).unwrap();
    assert_eq!(log, Vec::from_iter((1..=30).map(entry)));
}

fn a_read_is_a_snapshot(site: &Site) {
    let (mut owner, mut reader) = (site.filled(1), site.open());
    let mut snapshot = Transaction::read(reader.as_mut()).unwrap();
    let mut change = Transaction::write(owner.as_mut()).unwrap();
    change.put(&[floored(0, 5), card(1)]).unwrap();
    change.put_policy(&policy(2), 1).unwrap();
    change.append_log(&[entry(1)]).unwrap();
    change.commit().unwrap();

    assert_eq!(snapshot.count().unwrap(), 1);
    assert_eq!(snapshot.scan(None, 9).unwrap(), [card(0)]);
    assert_eq!(snapshot.policy().unwrap(), Some(policy(1)));
    assert_eq!(snapshot.last_log_entry().unwrap(), None);
    drop(snapshot);
    assert_eq!(reader.count().unwrap(), 2);
}

fn only_one_of_two_creations_succeeds(site: &Site) {
    let made = thread::scope(|scope| {
        [(); 2]
            .map(|()| scope.spawn(|| site.location.create().is_ok()))
            .map(|creation| creation.join().unwrap())
    });
    assert_ne!(made[0], made[1]);
    assert_eq!(site.open().count().unwrap(), 0);
}
