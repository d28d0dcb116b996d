//! A stand-in for an SGX machine with Gramine. Its loader runs the real enclave program as an
//! ordinary process, on files that behave as `/dev/attestation` does: `quote` is made when it is
//! opened, from the last `user_report_data`, and the sealing key depends on the chip and the bundle.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::Command;

use aws_lc_rs::digest::{SHA256, digest};
use corekeep_attest_sim::{Dcap, NOW};
use rustix::fs::{CWD, Mode, mkfifoat};
use serde_json::json;
use tempfile::TempDir;

use super::gramine::program;
use super::{Deployment, hex, unhex};

const VERSION: &str = "Gramine (a stand-in)";
const LOADER: &str = include_str!("gramine-sgx.sh");

/// One chip.
pub struct SgxMachine(TempDir);

impl SgxMachine {
    pub fn new() -> Self {
        let prefix = tempfile::tempdir().unwrap();
        let at = |name| prefix.path().join(name);
        fs::create_dir(at("bin")).unwrap();
        fs::write(at("version"), VERSION).unwrap();
        fs::write(at("chip"), rand::random::<[u8; 16]>()).unwrap();
        for (tool, script) in [
            ("bin/gramine-sgx", LOADER),
            ("bin/is-sgx-available", "#!/bin/sh\n"),
        ] {
            fs::write(at(tool), script).unwrap();
            fs::set_permissions(at(tool), fs::Permissions::from_mode(0o755)).unwrap();
        }
        mkfifoat(CWD, at("loaded"), Mode::RWXU).unwrap();
        // Open for writing too, so that it does not end with each loader.
        let loaded = File::options().read(true).write(true).open(at("loaded"));
        let lines = BufReader::new(loaded.unwrap()).lines();
        std::thread::spawn(move || {
            for line in lines
                .map(Result::unwrap)
                .take_while(|line| !line.is_empty())
            {
                let (measurement, folder) = line.split_once(' ').unwrap();
                let (measurement, folder) = (unhex(measurement), Path::new(folder).to_owned());
                std::thread::spawn(move || while quote(&measurement, &folder).is_ok() {});
            }
        });
        Self(prefix)
    }

    /// Puts `host` on this machine, with a bundle that `release` tells from others.
    pub fn install(&self, host: &Deployment, release: &str) {
        let bundle = host.dir.join(release);
        if fs::create_dir(&bundle).is_ok() {
            symlink(program(), bundle.join("corekeep-gramine")).unwrap();
            fs::write(bundle.join("corekeep-gramine.manifest.sgx"), release).unwrap();
            let record = json!({
                "format": 1, "gramine": VERSION, "mrenclave": mrenclave(release),
                "size_mib": 256, "trusted_files": [],
            });
            fs::write(bundle.join("bundle.json"), record.to_string()).unwrap();
        }
        host.configure(&format!(
            "enclave.backend = 'gramine'\ngramine = {{ prefix = {:?}, bundle = {release:?} }}",
            self.0.path()
        ));
    }

    /// From now on Gramine's `is-sgx-available` finds no SGX here.
    pub fn lose_sgx(&self) {
        fs::write(
            self.0.path().join("bin/is-sgx-available"),
            "#!/bin/sh\nexit 1\n",
        )
        .unwrap();
    }
}

impl Drop for SgxMachine {
    fn drop(&mut self) {
        let loaded = File::options()
            .write(true)
            .open(self.0.path().join("loaded"));
        let _ = loaded.and_then(|mut file| file.write_all(b"\n"));
    }
}

fn platform() -> Dcap {
    Dcap {
        issuer_lasts: true,
        ..Dcap::sgx()
    }
}

/// Waits for report data, and answers the next read of `quote`.
fn quote(measurement: &[u8], folder: &Path) -> std::io::Result<()> {
    let mut report_data = fs::read(folder.join("user_report_data"))?;
    report_data.resize(64, 0);
    let mut enclave = platform();
    enclave.body[64..96].copy_from_slice(measurement);
    enclave.body[320..].copy_from_slice(&report_data);
    let mut file = File::options().write(true).open(folder.join("quote"))?;
    file.write_all(&enclave.sample().evidence)
}

/// What the stand-in measures for a release.
pub fn mrenclave(release: &str) -> String {
    hex(digest(&SHA256, release.as_bytes()).as_ref())
}

impl Deployment {
    /// Has this owner trust these releases and no other.
    pub fn trust_releases(&self, releases: &[&str]) {
        let entry =
            |release: &&str| format!("{{ kind = 'sgx', measurement = '{}' }}", mrenclave(release));
        let entries: Vec<_> = releases.iter().map(entry).collect();
        self.configure(&format!("attestation.trust = [{}]", entries.join(", ")));
    }

    /// Gives this owner the collateral for the quotes of the host `name`.
    pub fn hold_sgx_collateral(&self, name: &str) {
        let folder = self.dir.join("collateral").join(name);
        fs::create_dir_all(&folder).unwrap();
        platform().sample().write(&folder);
    }

    /// An owner's command that accepts the stand-in's root.
    pub fn under_test_root(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(arguments);
        command
            .env("COREKEEP_TEST_ROOT", hex(&platform().sample().root))
            .env("COREKEEP_TEST_TIME", NOW.to_string());
        command
    }
}
