//! The `gramine` back end through `serve`, on a stand-in for an SGX machine.

use std::fs;
use std::sync::RwLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use corekeep_aka::Profile;
use rustix::process::Signal;

use crate::support::sgx::{SgxMachine, mrenclave};
use crate::support::{Deployment, Keyd, Phone, Server, cards, wait_until};

const GRAMINE: &[&str] = &["--backend", "gramine"];
const KEYD: &[&str] = &["keyd", "--listen", "127.0.0.1:0"];
const SEALED: &str = "ausf-udm.sealed";

fn host_of(owner: &Deployment, name: &str, keyd: &Keyd, more: &[&str]) -> Deployment {
    owner.hold_sgx_collateral(name);
    (owner.enrol(name, &[&["--keyd", &keyd.url], more].concat())).sharing_the_store_of(owner)
}

#[test]
fn keyd_unlocks_a_trusted_measurement_and_no_other() {
    let (cards, machine) = (cards(300, 1), SgxMachine::new());
    let owner = Deployment::with(&cards);
    let key = owner.home_key(1, Profile::A);
    owner.trust_releases(&["trusted"]);
    let keyd = Keyd::start(owner.under_test_root(KEYD));
    let host = host_of(&owner, "edge", &keyd, &[]);

    machine.install(&host, "altered");
    host.serve_locked(GRAMINE)
        .wait_not_ready(&mrenclave("altered"));
    assert!(keyd.decisions("granted").is_empty());

    machine.install(&host, "trusted");
    let server = host.serve_with(GRAMINE);
    (Phone::new(&cards[0]).concealing(&key)).authenticate(&server.sbi);
    let decision = keyd.decisions("granted").remove(0).to_string();
    assert!(decision.contains(&mrenclave("trusted")), "{decision}");
    // The owner, who saw the test root, has the last word on what protects the keys.
    assert_eq!(server.status()["enclave"]["backend"], "simulated");
    assert!(!host.dir.join(SEALED).exists());
}

#[test]
fn an_owner_without_the_test_root_refuses_the_stand_in() {
    let (owner, machine) = (Deployment::new(), SgxMachine::new());
    owner.trust_releases(&["one"]);
    let keyd = owner.keyd();
    let host = host_of(&owner, "edge", &keyd, &[]);
    machine.install(&host, "one");
    host.serve_locked(GRAMINE)
        .wait_not_ready("is not a pinned root");
    assert!(keyd.decisions("granted").is_empty());
}

#[test]
fn a_sealed_grant_restarts_the_same_build_on_the_same_chip_without_the_owner() {
    let (cards, machine) = (cards(301, 1), SgxMachine::new());
    let owner = Deployment::with(&cards);
    owner.trust_releases(&["one", "two"]);
    let keyd = Keyd::start(owner.under_test_root(KEYD));
    let host = host_of(&owner, "edge", &keyd, &["--allow-sealing"]);
    machine.install(&host, "one");
    let (mut phone, server) = (Phone::new(&cards[0]), host.serve_with(GRAMINE));
    phone.authenticate(&server.sbi);
    wait_until("the sealed grant", || host.dir.join(SEALED).exists());
    drop(keyd);

    server.signal(server.enclave(), Signal::KILL);
    wait_until("another enclave", || {
        server.metric("enclave_starts_total") == 2.0
    });
    server.wait_ready();
    phone.authenticate(&server.sbi);
    drop(server);
    let sealed = fs::read(host.dir.join(SEALED)).unwrap();

    for (machine, release) in [(&machine, "two"), (&SgxMachine::new(), "one")] {
        machine.install(&host, release);
        let server = host.serve_locked(GRAMINE);
        server.wait_for_log("was not used");
        server.wait_not_ready("locked");
        assert_eq!(phone.start(&server.sbi).status, 503);
    }
    assert_eq!(fs::read(host.dir.join(SEALED)).unwrap(), sealed);
    machine.install(&host, "one");
    phone.authenticate(&host.serve_with(GRAMINE).sbi);
}

#[test]
fn two_replicas_move_to_a_new_measurement_and_no_authentication_fails() {
    let cards = cards(302, 12);
    let owner = Deployment::with(&cards);
    let key = owner.home_key(1, Profile::A);
    owner.trust_releases(&["old"]);
    let keyd = Keyd::start(owner.under_test_root(KEYD));
    let replicas = ["a", "b"].map(|name| {
        let host = host_of(&owner, name, &keyd, &["--allow-sealing"]);
        (SgxMachine::new(), host)
    });
    let start = |(machine, host): &(SgxMachine, Deployment), release| {
        machine.install(host, release);
        host.serve_with(GRAMINE)
    };
    // A balancer's pool. A replica leaves it between authentications, oldest first.
    let pool: Vec<Server> = replicas
        .iter()
        .map(|replica| start(replica, "old"))
        .collect();
    let (pool, done) = (RwLock::new(pool), AtomicUsize::new(0));
    let every_phone_again = || {
        let goal = done.load(Relaxed) + cards.len();
        wait_until("more authentications", || done.load(Relaxed) > goal);
    };

    std::thread::scope(|scope| {
        let upgrade = scope.spawn(|| {
            every_phone_again();
            owner.trust_releases(&["old", "new"]);
            for replica in &replicas {
                let mut old = pool.write().unwrap().remove(0);
                assert_eq!(old.stop(), Some(0));
                every_phone_again();
                let new = start(replica, "new");
                pool.write().unwrap().push(new);
                every_phone_again();
            }
            owner.trust_releases(&["new"]);
            every_phone_again();
        });
        // Each phone remembers its SQN, so a counter that went back would fail it.
        let phone = |card| Phone::new(card).concealing(&key);
        let mut phones: Vec<_> = cards.iter().map(phone).collect();
        while !upgrade.is_finished() {
            let (turn, pool) = (done.load(Relaxed), pool.read().unwrap());
            let server = &pool[(turn + turn / cards.len()) % pool.len()];
            phones[turn % cards.len()].authenticate(&server.sbi);
            done.fetch_add(1, Relaxed);
        }
    });

    let granted = keyd.decisions("granted");
    for name in ["a", "b"] {
        let last = granted.iter().rfind(|line| line["host"] == name).unwrap();
        assert!(last.to_string().contains(&mrenclave("new")), "{last}");
    }
    assert!(keyd.decisions("refused").is_empty());
    assert_eq!(owner.supis().len(), cards.len());
    owner.run(&["verify"]).ok();

    drop(pool);
    let (machine, host) = &replicas[0];
    machine.install(host, "old");
    host.serve_locked(GRAMINE).wait_not_ready(&mrenclave("old"));
}

#[test]
fn a_missing_or_unsuitable_piece_stops_serve_and_is_named() {
    let (deployment, machine) = (Deployment::new(), SgxMachine::new());
    machine.install(&deployment, "one");
    let file = deployment.dir.join("one/bundle.json");
    let record = fs::read_to_string(&file).unwrap();
    for (from, to, words) in [
        ("a stand-in", "older", "was built for Gramine (older)"),
        ("mrenclave", "other", "is not signed"),
        ("\"format\":1", "\"format\":2", "upgrade Corekeep"),
        ("{", "", "is damaged"),
    ] {
        fs::write(&file, record.replace(from, to)).unwrap();
        deployment.try_serve(GRAMINE).fails(words);
    }
    fs::remove_file(&file).unwrap();
    deployment
        .try_serve(GRAMINE)
        .fails("corekeep gramine build");

    fs::write(&file, record).unwrap();
    machine.lose_sgx();
    deployment.try_serve(GRAMINE).fails("this CPU has no SGX");
}
