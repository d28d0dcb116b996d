//! The owner's commands under `kill -9`, power cuts, a full disk and each other, while phones attach.
//!
//! The moments come from `COREKEEP_FAULT_SEED`, and `COREKEEP_FAULT_ROUNDS` sets how many there are.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

use corekeep_aka::Subscriber;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rustix::process::{Pid, Signal, kill_process};

use crate::support::{
    AUTHENTICATIONS, Caller, Challenge, Deployment, PATIENCE, Phone, cards, csv, wait_until,
};

/// Cards that are there from the start, and how many of them keep attaching.
const STORED: usize = 3000;
const ATTACHING: usize = 4;
/// Cards in each further import.
const BATCH: usize = 3000;

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

/// Every SQN that has left a server, and what else phones were told.
struct Witness {
    cards: Vec<Subscriber>,
    seen: Mutex<HashSet<(usize, u64)>>,
    refusals: Mutex<Vec<u16>>,
}

impl Witness {
    fn new(cards: &[Subscriber]) -> Self {
        Self {
            cards: cards[..ATTACHING].to_vec(),
            seen: Mutex::default(),
            refusals: Mutex::default(),
        }
    }

    /// Asks for one challenge, and says whether it came.
    fn ask(&self, ausf: &Caller, number: usize) -> bool {
        let request = Phone::new(&self.cards[number]).request().to_string();
        let Ok(reply) = ausf.try_send("POST", AUTHENTICATIONS, request) else {
            return false;
        };
        if reply.status != 201 {
            assert!(
                reply.status >= 500,
                "a passing fault was answered with {}",
                reply.text
            );
            self.refusals.lock().unwrap().push(reply.status);
            return false;
        }
        let sqn = Challenge::of(&reply).sqn(&self.cards[number]);
        assert!(
            self.seen.lock().unwrap().insert((number, sqn)),
            "SQN {sqn:#x} was issued twice"
        );
        true
    }

    /// Keeps asking while `work` runs.
    fn during<T>(&self, ausf: &Caller, work: impl FnOnce() -> T) -> T {
        struct Stop<'a>(&'a AtomicBool);
        impl Drop for Stop<'_> {
            fn drop(&mut self) {
                self.0.store(true, Ordering::Relaxed);
            }
        }
        let (done, started) = (&AtomicBool::new(false), Instant::now());
        scope(|threads| {
            for number in 0..ATTACHING {
                threads.spawn(move || {
                    while !done.load(Ordering::Relaxed) && started.elapsed() < 10 * PATIENCE {
                        self.ask(ausf, number);
                        sleep(Duration::from_millis(2));
                    }
                });
            }
            let _stop = Stop(done);
            work()
        })
    }

    fn all_attach(&self, ausf: &Caller) {
        (0..ATTACHING)
            .for_each(|number| wait_until("a phone is challenged", || self.ask(ausf, number)));
    }
}

/// The owner's long commands, each started afresh and checked after whatever befell it.
struct Chores<'a> {
    deployment: &'a Deployment,
    random: StdRng,
    /// How many cards the store is known to hold.
    stored: usize,
    /// How long each command takes undisturbed.
    durations: [Duration; 4],
}

const IMPORT: usize = 0;
const ROTATE: usize = 1;
const BACKUP: usize = 2;
const RESTORE: usize = 3;

impl<'a> Chores<'a> {
    fn new(deployment: &'a Deployment) -> Self {
        let seed = setting("COREKEEP_FAULT_SEED", 1);
        let mut chores = Self {
            deployment,
            random: StdRng::seed_from_u64(seed),
            stored: STORED,
            durations: Default::default(),
        };
        for chore in [IMPORT, ROTATE, BACKUP, RESTORE] {
            let (mut child, started) = (chores.start(chore), Instant::now());
            let finished = child.wait().unwrap().success();
            assert!(finished);
            chores.durations[chore] = started.elapsed();
            chores.check(chore, finished);
        }
        chores
    }

    fn backup(&self) -> String {
        self.deployment.dir.join("backup").display().to_string()
    }

    fn start(&mut self, chore: usize) -> Child {
        let (deployment, backup) = (self.deployment, self.backup());
        let mut command = match chore {
            IMPORT => {
                let file = deployment.file(
                    "batch.csv",
                    csv(&cards(1, self.stored + BATCH)[self.stored..]),
                );
                deployment.command(&["subscriber", "import", &file])
            }
            ROTATE => deployment.command(&["rotate"]),
            BACKUP => deployment.command(&["backup", "--force", &backup]),
            _ => {
                deployment.run(&["backup", "--force", &backup]).ok();
                deployment.command(&["restore", "--yes", &backup])
            }
        };
        command
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap()
    }

    /// Starts a command, and returns at a random moment of its run or soon after.
    fn start_and_wait(&mut self, chore: usize) -> Child {
        let child = self.start(chore);
        sleep(self.durations[chore].mul_f64(self.random.random_range(0.0..1.5)));
        child
    }

    /// Nothing is lost, half done or unrecorded, and what reported success has happened.
    fn check(&mut self, chore: usize, finished: bool) {
        let report = self.deployment.json(&["verify"]);
        let sound = usize::try_from(report["sound"].as_u64().unwrap()).unwrap();
        let grown = chore == IMPORT && (finished || sound != self.stored);
        self.stored += if grown { BATCH } else { 0 };
        assert_eq!(sound, self.stored);
        assert_eq!(self.deployment.json(&["audit", "log"])["intact"], true);
        if chore == ROTATE && !finished {
            self.deployment.run(&["rotate"]).ok();
        }
        if chore >= BACKUP {
            self.deployment
                .run(&["restore", "--dry-run", &self.backup()])
                .ok();
        }
    }
}

fn rounds() -> impl Iterator<Item = usize> {
    [IMPORT, ROTATE, BACKUP, RESTORE]
        .into_iter()
        .cycle()
        .take(4 * usize::try_from(setting("COREKEEP_FAULT_ROUNDS", 3)).unwrap())
}

#[test]
fn killing_the_owners_commands_loses_no_card_and_refuses_no_phone() {
    let cards = cards(1, STORED);
    let (deployment, witness) = (Deployment::with(&cards), Witness::new(&cards));
    deployment.configure("[limits]\nrequest_seconds = 60\npending = 2000000");
    let server = deployment.serve();
    witness.during(&server.sbi, || {
        let mut chores = Chores::new(&deployment);
        for chore in rounds() {
            let mut child = chores.start_and_wait(chore);
            child.kill().unwrap();
            chores.check(chore, child.wait().unwrap().success());
        }
    });
    witness.all_attach(&server.sbi);
    assert_eq!(*witness.refusals.lock().unwrap(), [0; 0]);
}

#[test]
fn killing_the_server_during_rotations_repeats_no_sqn() {
    let cards = cards(1, STORED);
    let (deployment, witness) = (Deployment::with(&cards), Witness::new(&cards));
    let (server, mut chores) = (deployment.serve(), Chores::new(&deployment));
    witness.during(&server.sbi, || {
        for (round, _) in rounds().enumerate().step_by(2) {
            let victim = if round % 4 == 0 {
                server.enclave()
            } else {
                server.host()
            };
            let mut child = chores.start_and_wait(ROTATE);
            server.signal(victim, Signal::KILL);
            assert!(child.wait().unwrap().success());
            wait_until("the process is replaced", || {
                server.enclave() != victim && server.host() != victim
            });
            witness.all_attach(&server.sbi);
        }
    });
    chores.check(ROTATE, true);
}

#[test]
fn two_owners_at_once_take_turns_or_are_told_to_try_again() {
    let all = cards(1, STORED + 4 * 500);
    let deployment = Deployment::with(&all[..STORED]);
    let files: Vec<_> = all[STORED..]
        .chunks(500)
        .enumerate()
        .map(|(n, cards)| deployment.file(&format!("{n}.csv"), csv(cards)))
        .collect();
    let mut commands: Vec<Vec<&str>> = files
        .iter()
        .map(|file| vec!["subscriber", "import", file])
        .collect();
    commands.extend([
        vec!["rotate"],
        vec!["rotate"],
        vec!["hnkey", "generate", "--id", "1", "--profile", "a"],
    ]);
    scope(|threads| {
        for command in &commands {
            let deployment = &deployment;
            threads.spawn(move || {
                wait_until("the command has its turn", || {
                    let run = deployment.run(command);
                    assert!(
                        run.status == Some(0) || run.stderr.contains("again"),
                        "{run:?}"
                    );
                    run.status == Some(0)
                });
            });
        }
    });
    let report = deployment.json(&["verify"]);
    assert_eq!(
        (&report["sound"], &report["home_keys"]),
        (&all.len().into(), &1.into())
    );
    assert_eq!(
        deployment.json(&["audit", "log"])["entries"]
            .as_array()
            .unwrap()
            .len(),
        2 + commands.len()
    );
}

/// A small ext4 file system of its own under a deployment's directory.
struct Disk {
    image: PathBuf,
    at: PathBuf,
}

fn system(program: &str, arguments: &[&str], path: &Path) {
    let output = Command::new(program)
        .args(arguments)
        .arg(path)
        .output()
        .unwrap();
    assert!(output.status.success(), "{program}: {output:?}");
}

impl Disk {
    fn under(deployment: &Deployment, cards: &[Subscriber]) -> Self {
        let disk = Self {
            image: deployment.scratch().join("disk.img"),
            at: deployment.dir.clone(),
        };
        File::create(&disk.image)
            .unwrap()
            .set_len(256 << 20)
            .unwrap();
        system("mkfs.ext4", &["-q", "-m", "0", "-b", "4096"], &disk.image);
        fs::create_dir_all(&disk.at).unwrap();
        disk.mount();
        deployment.run(&["init", "--plmn", "001-01"]).ok();
        deployment.import(cards);
        disk
    }

    fn mount(&self) {
        system(
            "mount",
            &["-o", "loop", self.image.to_str().unwrap()],
            &self.at,
        );
    }

    /// Stops the file system without flushing its journal, so that all that is not synced is lost.
    fn cut_power(&self) {
        let shutdown = "import fcntl, os, struct, sys; fcntl.ioctl(os.open(sys.argv[1], 0), 0x8004587D, struct.pack('I', 2))";
        system("python3", &["-c", shutdown], &self.at);
    }

    fn reboot(&self) {
        wait_until("the disk is free", || {
            Command::new("umount")
                .arg(&self.at)
                .output()
                .unwrap()
                .status
                .success()
        });
        self.mount();
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg("--lazy").arg(&self.at).status();
    }
}

#[test]
#[ignore = "needs root, loop devices and python3"]
fn as_root_a_power_cut_loses_no_card_and_repeats_no_sqn() {
    let (cards, deployment) = (cards(1, STORED), Deployment::empty());
    let (disk, witness) = (Disk::under(&deployment, &cards), Witness::new(&cards));
    let (mut chores, unsynced, mut writes_lost) =
        (Chores::new(&deployment), deployment.dir.join("unsynced"), 0);
    for chore in rounds() {
        let server = deployment.serve();
        witness.all_attach(&server.sbi);
        let finished = witness.during(&server.sbi, || {
            let mut child = chores.start_and_wait(chore);
            File::create_new(&unsynced)
                .unwrap()
                .write_all(b"never synced")
                .unwrap();
            // The programs lose power with the disk. Left running, they would see an fsync that
            // raced with the shutdown, which ext4 may report as a success.
            let host = server.host();
            server.signal(host, Signal::STOP);
            kill_process(Pid::from_child(&child), Signal::STOP).unwrap();
            disk.cut_power();
            server.signal(server.supervisor(), Signal::KILL);
            server.signal(host, Signal::KILL);
            child.kill().unwrap();
            child.wait().unwrap().success()
        });
        drop(server);
        disk.reboot();
        writes_lost += usize::from(fs::read(&unsynced).unwrap_or_default() != b"never synced");
        let _ = fs::remove_file(&unsynced);
        chores.check(chore, finished);
    }
    witness.all_attach(&deployment.serve().sbi);
    assert!(
        writes_lost > 0,
        "the cuts lost nothing, so they showed nothing"
    );
}

#[test]
#[ignore = "needs root and loop devices"]
fn as_root_a_full_disk_stops_changes_and_the_server_recovers_by_itself() {
    let (cards, deployment) = (cards(1, STORED), Deployment::empty());
    let (_disk, witness) = (Disk::under(&deployment, &cards), Witness::new(&cards));
    let (mut chores, server) = (Chores::new(&deployment), deployment.serve());
    witness.all_attach(&server.sbi);
    let ballast = deployment.dir.join("ballast");
    let mut file = File::create(&ballast).unwrap();
    for size in [1 << 20, 1 << 12] {
        while file
            .write_all(&vec![1; size])
            .and_then(|()| file.sync_data())
            .is_ok()
        {}
    }
    drop(file);

    wait_until("the store fails", || {
        !witness.ask(&server.sbi, 0) && server.admin.get("/readyz").status == 503
    });
    assert!(server.failures("store_unavailable") > 0.0);
    for chore in [IMPORT, ROTATE, BACKUP] {
        assert_eq!(chores.start(chore).wait().unwrap().code(), Some(1));
    }
    fs::remove_file(ballast).unwrap();
    witness.all_attach(&server.sbi);
    server.wait_ready();
    for chore in [IMPORT, ROTATE, BACKUP] {
        chores.check(chore, false);
    }
}
