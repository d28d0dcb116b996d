//! The enclave's fixed heap holds the most that an owner may ask, and its stack is wiped deep enough.

use std::fs::File;
use std::hint::black_box;
use std::os::unix::fs::FileExt;

use corekeep_aka::{Credentials, HomeKey, Profile, Tuak, TuakParams};
use corekeep_auth::Auth;
use corekeep_runtime::process::SCRUB_LEN;
use corekeep_runtime::{Ledgers, MAX_WORKERS, Worker};
use corekeep_wire::auth::{AUSF, Call, MAX_HOME_KEYS, MAX_NETWORKS, MAX_REVOKED};
use corekeep_wire::codec;
use corekeep_wire::frame::{Kind, MAX_ITEMS, MAX_PAYLOAD_LEN};
use corekeep_wire::peer::BootId;
use corekeep_wire::protection::Protection;
use corekeep_wire::unlock::{Evidence, InstanceKeys};

use crate::channel::{Enclave, hello, items, replies};
use crate::parcels::send_vector;
use crate::steps::{every_call, identify};
use crate::world::{EVERY_ROLE, World};

/// A world whose policy has every list full, of the longest entries.
fn largest_world() -> World {
    let mut world = World::new();
    let vault = world.vault();
    let plmns = |first: usize| {
        (0..).map(move |n| {
            format!("{}-{:03}", first + n / 1000, n % 1000)
                .parse()
                .unwrap()
        })
    };
    let keys =
        (3..).map(|id| vault.seal_home_key(&HomeKey::new(id, Profile::B, &[id; 32]).unwrap()));
    let revoked = (0..MAX_REVOKED as u64).map(|n| codec::decode(&n.to_be_bytes()).unwrap());
    world.amend(|rules| {
        rules.terms.export_vectors = true;
        rules.terms.home.extend(plmns(300).take(MAX_NETWORKS - 1));
        rules.terms.serving = plmns(400).take(MAX_NETWORKS).collect();
        rules.home_keys.extend(keys.take(MAX_HOME_KEYS - 2));
        rules.revoked = revoked.collect();
    });
    world
}

#[test]
fn the_largest_policy_and_many_peers_fit_however_often_they_change() {
    let mut world = largest_world();
    let largest = world.policy.rules().clone();
    let (mut enclave, card) = (world.unlock(Enclave::start(2), EVERY_ROLE), world.card(1));
    let serial = enclave.call(Call::Ticket).ticket().serial;
    for round in 0..60 {
        // Peers and policies of every size take turns, which is what would fragment the heap.
        for _ in 0..3 {
            let peer = InstanceKeys::generate(&mut rand::rng());
            let terms = world
                .owner
                .terms(&peer.public(), AUSF, &world.policy)
                .unwrap();
            let certificate =
                &[peer.open(&terms).unwrap().certificate, &BootId::default()].concat();
            let ticket = corekeep_wire::peer::Ticket {
                certificate,
                serial,
            };
            assert!(send_vector(&mut enclave, &card, ticket).outcome().is_ok());
        }
        world.update(&mut enclave, |rules| {
            rules.revoked.truncate(round * 331 % MAX_REVOKED);
            rules.terms.serving.truncate(round * 173 % MAX_NETWORKS);
            rules.home_keys.truncate(round * 7 % MAX_HOME_KEYS);
        });
        world.update(&mut enclave, |rules| *rules = largest.clone());
        world.amend(|_| {});
        let terms = world.terms(&mut enclave, EVERY_ROLE);
        enclave.ask(Kind::Regrant, &terms).unwrap();
    }
    enclave.authenticate(&card);
}

#[test]
fn the_usual_number_of_workers_has_under_a_mebibyte_of_secrets() {
    assert!(Enclave::start(4).evidence().protection.secret_bytes < 1 << 20);
    let mut most = World::new().unlock(Enclave::start(MAX_WORKERS), AUSF);
    assert!(most.call(Call::Ticket).outcome().is_ok());
}

/// Runs `work`, and tells how far below its caller it wrote to the stack.
#[inline(never)]
fn stack_depth(work: &mut dyn FnMut()) -> usize {
    const PAINT: u8 = 0xa5;
    const PAINTED: usize = 4 * SCRUB_LEN;
    #[inline(never)]
    fn paint() -> u64 {
        black_box(&mut [PAINT; PAINTED]).as_ptr().addr() as u64
    }
    let (memory, mut after) = (File::open("/proc/self/mem").unwrap(), vec![0; PAINTED]);
    let bottom = paint();
    black_box(work)();
    memory.read_exact_at(&mut after, bottom).unwrap();
    PAINTED - after.iter().position(|&byte| byte != PAINT).unwrap()
}

#[test]
fn no_frame_reaches_below_what_is_scrubbed() {
    let measure = || {
        let mut world = largest_world();
        let (mut worker, mut out) = (Worker::new(0), vec![0; MAX_PAYLOAD_LEN]);
        let mut made = None;
        let mut deepest = stack_depth(&mut || {
            made = Some(corekeep_runtime::Enclave::<Auth>::new(
                Protection::none(),
                Ledgers::new(1),
                &mut worker,
            ));
        });
        let enclave = made.unwrap();
        let mut ask = |kind, payload: &[u8]| {
            let mut reply = (Kind::Refused, 0);
            let depth =
                stack_depth(&mut || reply = enclave.respond(&mut worker, kind, payload, &mut out));
            deepest = deepest.max(depth);
            assert_eq!(reply.0, Kind::Done);
            out[..reply.1].to_vec()
        };

        let Evidence { keys, .. } = codec::decode(&ask(Kind::Hello, &hello())).unwrap();
        for kind in [Kind::Unlock, Kind::Regrant] {
            ask(
                kind,
                &world.owner.terms(&keys, EVERY_ROLE, &world.policy).unwrap(),
            );
            world.amend(|_| {});
        }
        ask(Kind::Update, world.policy.as_bytes());
        let tuak = world.card_with(3, |record| {
            let keys = Tuak::new(&[3; 32], &[4; 32], TuakParams::default()).unwrap();
            record.subscriber.credentials = Credentials::Tuak(keys);
        });
        for card in [world.card(1), world.eap_card(2), tuak] {
            let calls = every_call(&world, &card, |call| {
                replies(&ask(Kind::Batch, &items(&[codec::encode(&call)]))).remove(0)
            });
            ask(Kind::Batch, &items(&calls));
            // The curve kernel has a path for one point and another for many.
            for (key, count) in [(0, 1), (0, 5), (0, MAX_ITEMS), (1, 9)] {
                let call = codec::encode(&identify(&card.suci(&world.home_keys[key])));
                ask(Kind::Batch, &items(&vec![call; count]));
            }
        }
        deepest
    };
    let thread = std::thread::Builder::new()
        .stack_size(8 << 20)
        .spawn(measure);
    let deepest = thread.unwrap().join().unwrap();
    println!("the deepest frame used {deepest} of {SCRUB_LEN} bytes");
    assert!((4096..SCRUB_LEN).contains(&deepest));
}
