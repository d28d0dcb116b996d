//! configfs-tsm's client, against pipes that answer in the kernel's place. The suite in
//! `interop/cvm` runs it against the kernel's own code.

use std::fs;
use std::path::PathBuf;

use corekeep_guest::tsm::Tsm;
use corekeep_wire::unlock::{Hardware, Proof};
use rustix::fs::{CWD, Mode, mkfifoat};

struct Entry {
    reports: tempfile::TempDir,
    folder: PathBuf,
}

impl Entry {
    fn new(provider: &str) -> Self {
        let reports = tempfile::tempdir().unwrap();
        let folder = reports.path().join("corekeep");
        fs::create_dir(&folder).unwrap();
        for pipe in ["inblob", "outblob"] {
            mkfifoat(CWD, folder.join(pipe), Mode::RWXU).unwrap();
        }
        let entry = Self { reports, folder };
        entry.set("provider", provider);
        entry.set("generation", "7\n");
        if provider == "sev_guest\n" {
            entry.set("privlevel_floor", "0\n");
            entry.set("auxblob", "table");
        }
        entry
    }

    fn set(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.folder.join(name), contents).unwrap();
    }

    fn open(&self) -> Result<Tsm, String> {
        Tsm::open(self.reports.path())
    }

    /// Asks for a report. `writes` has, for each try, how many writes the kernel sees during it.
    fn attest(&self, writes: &[u64], sign: fn(Vec<u8>) -> Vec<u8>) -> Result<Proof, String> {
        std::thread::scope(|scope| {
            scope.spawn(|| {
                let mut generation = 7;
                for count in writes {
                    let data = fs::read(self.folder.join("inblob")).unwrap();
                    generation += count;
                    self.set("generation", format!("{generation}\n"));
                    let signed = sign(if *count == 1 { data } else { vec![0; 64] });
                    let _ = fs::write(self.folder.join("outblob"), signed);
                }
            });
            self.open().unwrap().attest(&[9; 64])
        })
    }
}

#[test]
fn the_report_is_ours_even_after_another_process_wrote() {
    for (provider, kind, table) in [
        ("sev_guest\n", Hardware::Snp, "table"),
        ("tdx_guest\n", Hardware::Tdx, ""),
    ] {
        let expected = Proof::Hardware {
            kind,
            evidence: vec![9; 64],
            certificates: table.into(),
        };
        for writes in [&[1][..], &[2, 3, 1]] {
            let proof = Entry::new(provider).attest(writes, |data| data);
            assert_eq!(proof.as_ref(), Ok(&expected));
        }
    }
}

#[test]
fn a_guest_under_an_svsm_asks_for_its_own_level() {
    let entry = Entry::new("sev_guest\n");
    entry.set("privlevel_floor", "2\n");
    entry.set("privlevel", "");
    entry.open().unwrap();
    assert_eq!(fs::read(entry.folder.join("privlevel")).unwrap(), b"2\n");
}

#[test]
fn each_failure_is_named() {
    let tdx = || Entry::new("tdx_guest\n");
    for (error, words) in [
        (tdx().attest(&[2; 4], |data| data).err(), "another process"),
        (
            tdx().attest(&[1], |_| Vec::new()).err(),
            "quote generation service",
        ),
        (
            tdx().attest(&[1], |_| vec![0; 32769]).err(),
            "over 32768 bytes",
        ),
        (
            Entry::new("arm_cca_guest\n").open().err(),
            "\"arm_cca_guest\"",
        ),
        (Tsm::open(&tdx().folder.join("a/b")).err(), "Linux 6.7"),
    ] {
        assert!(error.as_ref().unwrap().contains(words), "{error:?}");
    }
}

#[test]
fn the_program_does_nothing_outside_a_guest() {
    let mut program = std::process::Command::new(env!("CARGO_BIN_EXE_corekeep-guest"));
    let ended = program.env("COREKEEP_HARDWARE", "none").output().unwrap();
    assert_eq!(ended.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&ended.stderr).contains("corekeep cvm build"));
}
