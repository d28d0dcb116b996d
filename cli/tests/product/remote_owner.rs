//! A host without `owner.key`, and an owner who reaches it by hand.

use std::fs;
use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use corekeep_aka::{Profile, Subscriber};
use rustix::process::Signal;

use crate::support::{Deployment, PATIENCE, Phone, Server, cards, csv, wait_until};

const SOFT: &[&str] = &["--allow-without-hardware"];

/// An owner, and an unlocked host that holds its store.
fn moved(cards: &[Subscriber]) -> (Deployment, Deployment, Server) {
    let owner = Deployment::with(cards);
    let host = owner.enrol("edge", SOFT);
    let server = host.serve_locked(&[]);
    owner.run(&["store", "move", &server.admin.root]).ok();
    owner.run(&["unlock", "--to", &server.admin.root]).ok();
    (owner, host, server)
}

#[test]
fn a_host_starts_locked_says_so_and_never_answers_404() {
    let cards = cards(200, 2);
    let owner = Deployment::with(&cards);
    let host = owner.enrol("edge", SOFT);
    let (server, mut phone) = (host.serve_locked(&[]), Phone::new(&cards[0]));
    let url = server.admin.root.clone();
    server.wait_not_ready("corekeep unlock --to");
    server.wait_for_log("the enclave is locked");
    phone.start(&server.sbi).refused(503, "SYSTEM_FAILURE");
    host.run(&["subscriber", "list"])
        .fails("on the owner's machine");

    let report = owner.json(&["unlock", "--to", &url]);
    assert_eq!(report["host"], "edge");
    assert_eq!(report["evidence_from_hardware"], false);
    server.wait_not_ready("the store is empty");
    phone.start(&server.sbi).refused(503, "SYSTEM_FAILURE");

    owner.run(&["store", "move", &url]).ok();
    server.wait_ready();
    phone.authenticate(&server.sbi);
    assert_eq!(server.status()["enclave"]["remote_owner"], true);
    owner.try_serve(&[]).fails("only that host can serve");

    server.signal(server.enclave(), Signal::KILL);
    server.wait_not_ready("corekeep unlock --to");
    owner.run(&["unlock", "--to", &url]).ok();
    owner.run(&["unlock", "--to", &url]).ok();
    phone.authenticate(&server.sbi);
    let log = owner.run(&["audit", "log"]).ok().stdout;
    assert!(
        log.contains("host-enrol") && log.contains("unlock"),
        "{log}"
    );
}

#[test]
fn a_stolen_copy_of_the_directory_stays_locked() {
    let (owner, thief) = (Deployment::with(&cards(201, 1)), Deployment::empty());
    fs::create_dir(&thief.dir).unwrap();
    fs::copy(
        owner.dir.join("corekeep.toml"),
        thief.dir.join("corekeep.toml"),
    )
    .unwrap();
    let thief = thief.sharing_the_store_of(&owner);
    let server = thief.serve_locked(&[]);
    server.wait_not_ready("neither owner.key nor host.key");
    owner
        .run(&["unlock", "--to", &server.admin.root])
        .fails("corekeep host enrol");
    server.wait_not_ready("neither owner.key nor host.key");
}

#[test]
fn no_key_moves_without_hardware_a_credential_or_the_right_owner() {
    let owner = Deployment::with(&cards(202, 1));
    let host = owner.enrol("edge", &[]).sharing_the_store_of(&owner);
    let server = host.serve_locked(&[]);
    let unlock = ["unlock", "--to", &server.admin.root];
    owner.run(&unlock).fails("not from hardware");
    server.wait_not_ready("not from hardware");
    Deployment::new().run(&unlock).fails("not enrolled");
    owner
        .run(&["unlock", "--to", server.url()])
        .fails("--admin address");
    owner
        .run(&["unlock", "--to", "edge:9777"])
        .misused("https://");

    owner.run(&["host", "revoke", "edge"]).ok();
    owner.run(&unlock).fails("is revoked");
    assert_eq!(owner.json(&["host", "list"])[0]["revoked"], true);
    assert!(server.status()["enclave"].is_null());
}

#[test]
fn another_owner_cannot_use_a_hosts_store_even_if_it_lists_the_host() {
    let (owner, _host, server) = moved(&cards(203, 1));
    let stranger = Deployment::new();
    fs::copy(
        owner.dir.join("hosts.toml"),
        stranger.dir.join("hosts.toml"),
    )
    .unwrap();
    stranger.configure(&format!("store = '{}'", server.admin.root));
    stranger.run(&["subscriber", "list"]).fails("another owner");
    stranger
        .run(&["unlock", "--to", &server.admin.root])
        .fails("host edge failed");
    assert_eq!(owner.supis().len(), 1);
}

#[test]
fn the_owners_commands_reach_the_host_and_take_effect_at_once() {
    let cards = cards(204, 5000);
    let (owner, _host, server) = moved(&cards[..1]);
    owner.import(&cards);
    let key = owner.home_key(1, Profile::A);
    let mut phone = Phone::new(&cards[4999]).concealing(&key);
    phone.authenticate(&server.sbi);

    let gone = cards[7].supi.as_str();
    owner.run(&["subscriber", "remove", gone]).ok();
    Phone::new(&cards[7])
        .start(&server.sbi)
        .refused(404, "USER_NOT_FOUND");
    let pending = phone.challenge(&server.sbi);
    assert_eq!(owner.json(&["rotate"])["cards"], 4999);
    phone.finish(&server.sbi, &pending);
    phone.authenticate(&server.sbi);

    let backup = owner.scratch().join("backup").display().to_string();
    owner.run(&["backup", &backup]).ok();
    owner.run(&["restore", &backup, "--yes"]).ok();
    phone.authenticate(&server.sbi);
    assert_eq!(owner.json(&["verify"])["sound"], 4999);

    owner.run(&["store", "move", "sqlite:home"]).ok();
    phone.start(&server.sbi).refused(503, "SYSTEM_FAILURE");
    phone.authenticate(&owner.serve().sbi);
}

#[test]
fn an_import_that_fails_leaves_nothing_on_the_host() {
    let cards = cards(205, 3);
    let (owner, _host, _server) = moved(&cards[..1]);
    let damaged = csv(&cards) + "001010000000099,zz,zz\n";
    owner
        .run_with_input(&["subscriber", "import", "-"], damaged)
        .fails("line 5");
    assert_eq!(owner.supis().len(), 1);
}

#[test]
fn a_restore_that_fails_leaves_a_new_host_not_ready() {
    let cards = cards(207, 2);
    let owner = Deployment::with(&cards);
    let backup = owner.scratch().join("backup").display().to_string();
    owner.run(&["backup", &backup]).ok();
    let host = owner.enrol("edge", SOFT);
    let (server, mut phone) = (host.serve_locked(&[]), Phone::new(&cards[0]));
    owner.run(&["unlock", "--to", &server.admin.root]).ok();
    owner.configure(&format!("store = '{}'", server.admin.root));

    let records = host.database("records.db");
    let deny =
        "CREATE TRIGGER deny BEFORE INSERT ON cards BEGIN SELECT RAISE(ABORT, 'denied'); END";
    records.execute_batch(deny).unwrap();
    owner.run(&["restore", &backup]).fails("denied");
    phone.start(&server.sbi).refused(503, "SYSTEM_FAILURE");
    records.execute_batch("DROP TRIGGER deny").unwrap();
    owner.run(&["restore", &backup]).ok();
    phone.authenticate(&server.sbi);
}

#[test]
fn a_rotation_does_not_prolong_a_grant() {
    let cards = cards(208, 1);
    let (owner, _host, server) = moved(&cards);
    owner
        .run(&["unlock", "--to", &server.admin.root, "--operations", "1000"])
        .ok();
    owner.run(&["rotate"]).ok();
    Phone::new(&cards[0]).authenticate(&server.sbi);
    assert_eq!(server.status()["enclave"]["operations_left"], 997);
}

/// Forwards connections to `target`, and keeps what the caller sent on each.
fn wiretap(target: &str) -> (String, Arc<Mutex<Vec<Vec<u8>>>>) {
    let (listener, target) = (TcpListener::bind("127.0.0.1:0").unwrap(), target.to_owned());
    let url = format!("http://{}", listener.local_addr().unwrap());
    let recordings = Arc::new(Mutex::new(Vec::new()));
    let kept = recordings.clone();
    std::thread::spawn(move || {
        for caller in listener.incoming().take(8) {
            let (mut caller, mut host) = (caller.unwrap(), TcpStream::connect(&target).unwrap());
            let (mut from, mut to) = (host.try_clone().unwrap(), caller.try_clone().unwrap());
            std::thread::spawn(move || std::io::copy(&mut from, &mut to));
            let (mut sent, mut buffer) = (Vec::new(), [0; 4096]);
            while let Ok(len @ 1..) = caller.read(&mut buffer) {
                sent.extend(&buffer[..len]);
                host.write_all(&buffer[..len]).unwrap();
            }
            let _ = host.shutdown(Shutdown::Both);
            kept.lock().unwrap().push(sent);
        }
    });
    (url, recordings)
}

#[test]
fn a_recorded_command_shows_nothing_and_cannot_be_played_again() {
    let cards = cards(206, 2);
    let (owner, host, server) = moved(&cards[..1]);
    let admin = server.admin.root.trim_start_matches("http://");
    let (url, recordings) = wiretap(admin);
    owner.configure(&format!("store = '{url}'"));
    owner.import(&cards);
    wait_until("the recording", || !recordings.lock().unwrap().is_empty());
    let recording = recordings.lock().unwrap().remove(0);
    let record: Vec<u8> = (host.database("records.db"))
        .query_row("SELECT record FROM cards", [], |row| row.get(0))
        .unwrap();
    for secret in [
        cards[1].credentials.k(),
        cards[1].supi.bare().as_bytes(),
        &record,
    ] {
        assert!(
            !recording
                .windows(secret.len())
                .any(|window| window == secret)
        );
    }

    owner
        .run(&["subscriber", "remove", cards[1].supi.as_str()])
        .ok();
    let mut replay = TcpStream::connect(admin).unwrap();
    replay.set_read_timeout(Some(PATIENCE)).unwrap();
    let _ = replay
        .write_all(&recording)
        .and_then(|()| replay.read_to_end(&mut Vec::new()));
    assert_eq!(owner.supis(), [cards[0].supi.as_str()]);
}

#[test]
fn a_policy_whose_commit_was_denied_cannot_outrank_a_later_one() {
    let owner = Deployment::new();
    let version = || owner.json(&["policy", "show"])["version"].as_u64().unwrap();
    let (before, records) = (version(), owner.database("records.db"));
    let deny = "CREATE TRIGGER deny BEFORE INSERT ON log BEGIN SELECT RAISE(ABORT, 'denied'); END";
    records.execute_batch(deny).unwrap();
    owner
        .run(&["hnkey", "generate", "--id", "1", "--profile", "a"])
        .fails("denied");
    records.execute_batch("DROP TRIGGER deny").unwrap();
    owner.home_key(2, Profile::A);
    assert_eq!(version(), before + 2);
}

#[test]
fn mistakes_in_enrolment_and_trust_are_named() {
    let owner = Deployment::new();
    let host = owner.enrol("edge", SOFT);
    let enrol = |name: &str, out: &std::path::Path| {
        owner.run(&["host", "enrol", name, "--out", out.to_str().unwrap()])
    };
    enrol("edge", &owner.scratch().join("again")).fails("enrolled already");
    enrol("other", &host.dir).fails("host.key exists");
    enrol("other", &owner.dir).fails("owner.key exists");
    enrol("../edge", &host.dir).misused("a host's name");
    owner.run(&["host", "revoke", "nobody"]).fails("no host");
    owner
        .try_serve(&["--keyd", "https://127.0.0.1:1"])
        .fails("there is one here");
    Deployment::empty()
        .run(&["init", "--plmn", "001-01", "--store", "https://127.0.0.1:1"])
        .fails("store move");

    let key = host.dir.join("host.key");
    let text = fs::read_to_string(&key).unwrap();
    fs::write(&key, text.replace("format = 1", "format = 2")).unwrap();
    host.try_serve(&[]).fails("has format 2");

    let (sgx, long) = ("aa".repeat(32), "aa".repeat(48));
    for (entry, words) in [
        ("kind = 'sgx'".to_owned(), "needs a measurement"),
        (
            format!("kind = 'sgx', measurement = '{long}'"),
            "64 hex digits",
        ),
        (
            format!("kind = 'sgx', measurement = '{sgx}', test_root = '00'"),
            "test_root",
        ),
        (format!("kind = 'snp', measurement = '{long}'"), "min_tcb"),
        (
            format!("kind = 'tdx', measurement = '{long}', rtmr1 = '{long}', rtmr2 = '{long}'"),
            "rtmr0, rtmr1 and rtmr2",
        ),
    ] {
        owner.configure(&format!("[attestation]\ntrust = [{{ {entry} }}]"));
        owner.run(&["host", "list"]).fails(words);
    }
}
