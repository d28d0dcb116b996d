//! `doctor`, and Corekeep whole inside a confidential VM or pod, with stand-ins for both.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use corekeep_attest_sim::{Dcap, NOW, Sample, Snp};
use rustix::fs::{CWD, Mode, mkfifoat};
use serde_json::{Value, json};

use crate::support::{Deployment, Phone, Run, cards, corekeep, hex, run};

/// Signs report data, and keeps these folders of collateral current.
#[derive(Clone)]
struct Chip {
    sign: fn(&[u8]) -> Sample,
    collateral: Vec<PathBuf>,
}

fn snp(data: &[u8]) -> Sample {
    let patches = vec![(0x50, data.into())];
    Snp {
        patches,
        ..Snp::default()
    }
    .sample()
}

fn tdx(data: &[u8]) -> Sample {
    let mut domain = Dcap::tdx(4);
    domain.body[520..584].copy_from_slice(data);
    domain.sample()
}

impl Chip {
    fn evidence(&self, data: &[u8]) -> Vec<u8> {
        let sample = (self.sign)(data);
        for folder in &self.collateral {
            fs::create_dir_all(folder).unwrap();
            sample.write(folder);
        }
        sample.evidence
    }

    /// Runs a command that takes this chip's vendor for the real one.
    fn run(&self, deployment: &Deployment, arguments: &[&str]) -> Run {
        let mut command = deployment.command(arguments);
        command.env("COREKEEP_TEST_ROOT", hex(&(self.sign)(&[0; 64]).root));
        run(command.env("COREKEEP_TEST_TIME", NOW.to_string()), "")
    }

    /// Answers as configfs-tsm does on SEV-SNP, through pipes. Gives the settings.
    fn behind_tsm(self, reports: &Path) -> String {
        let folder = reports.join("corekeep");
        fs::create_dir_all(&folder).unwrap();
        for pipe in ["inblob", "outblob"] {
            mkfifoat(CWD, folder.join(pipe), Mode::RWXU).unwrap();
        }
        let files = [
            ("provider", "sev_guest"),
            ("generation", "0"),
            ("privlevel_floor", "0"),
            ("auxblob", ""),
        ];
        for (name, contents) in files {
            fs::write(folder.join(name), contents).unwrap();
        }
        std::thread::spawn(move || {
            for generation in 1_u32.. {
                let data = fs::read(folder.join("inblob"))?;
                fs::write(folder.join("generation"), generation.to_string())?;
                let report = self.evidence(&data);
                fs::File::options()
                    .write(true)
                    .open(folder.join("outblob"))?
                    .write_all(&report)?;
            }
            std::io::Result::Ok(())
        });
        format!(
            "enclave.attest_machine = 'tsm'\ncvm.tsm = '{}'",
            reports.display()
        )
    }

    /// Answers as the agent does on TDX. Gives the settings.
    fn behind_agent(self) -> String {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map(Result::unwrap);
                let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                let data = URL_SAFE_NO_PAD.decode(head[0].split(['=', '&']).nth(1).unwrap());
                let reply = json!({"quote": STANDARD.encode(self.evidence(&data.unwrap()))});
                write!(stream, "HTTP/1.0 200 OK\r\n\r\n{reply}").unwrap();
            }
        });
        format!("enclave.attest_machine = 'agent'\ncvm.agent = '{address}'")
    }
}

fn outcomes(report: &Value) -> String {
    let steps = report["steps"].as_array().unwrap().iter();
    let steps: Vec<_> = steps
        .map(|step| format!("{} {}", step["name"], step["outcome"]))
        .collect();
    steps.join(", ").replace('"', "")
}

/// From `doctor` on the host to a phone, as the guide has it.
fn the_machine_vouches(sign: fn(&[u8]) -> Sample, install: fn(Chip, &Deployment) -> String) {
    let cards = cards(300, 1);
    let owner = Deployment::with(&cards);
    let host = owner.enrol("rented", &[]).sharing_the_store_of(&owner);
    let collateral = vec![
        owner.dir.join("collateral/rented"),
        host.dir.join("collateral/local"),
    ];
    let chip = Chip { sign, collateral };
    host.configure(&install(chip.clone(), &host));
    assert_eq!(backend(&host.json(&["doctor"]), "in-cvm")["ready"], true);

    let refused = host
        .run(&["doctor", "--check"])
        .fails("\"evidence\" failed");
    assert!(refused.stdout.contains("not a pinned root"), "{refused:?}");
    let report = chip.run(&host, &["doctor", "--check", "--json"]).json();
    assert_eq!(
        outcomes(&report),
        "start passed, evidence passed, measurement skipped, trust skipped, unlock passed, sealing skipped"
    );
    let entry = report["trust"].as_str().unwrap();
    assert!(entry.contains("whole_machine = true"), "{entry}");
    let other = entry.replace("\"aaaa", "\"bbbb");
    host.configure(&other);
    chip.run(&host, &["doctor", "--check"])
        .fails("\"trust\" failed");

    let server = host.serve_locked(&["--backend", "process"]);
    let unlock = ["unlock", "--to", &server.admin.root];
    owner.configure(&other);
    chip.run(&owner, &unlock).fails("measurement");
    owner.configure(entry);
    chip.run(&owner, &unlock).ok();
    server.wait_ready();
    Phone::new(&cards[0]).authenticate(&server.sbi);
    assert!(server.log().contains(r#""backend":"simulated""#));
}

#[test]
fn a_rented_vm_vouches_through_configfs() {
    the_machine_vouches(snp, |chip, host| {
        chip.behind_tsm(&host.scratch().join("report"))
    });
}

#[test]
fn a_pod_vouches_through_its_agent() {
    the_machine_vouches(tdx, |chip, _| chip.behind_agent());
}

#[test]
fn a_machine_that_cannot_vouch_never_serves() {
    let owner = Deployment::new();
    let host = owner.enrol("rented", &["--allow-without-hardware"]);
    for deployment in [&owner, &host] {
        deployment.configure("enclave.attest_machine = 'tsm'\ncvm.tsm = 'absent/report'");
    }
    let process = ["--backend", "process"];
    host.try_serve(&process).fails("sev-guest or tdx-guest");
    owner.try_serve(&process).fails("without owner.key");
    host.try_serve(&["--backend", "cvm"])
        .fails("only for the process back end");
}

fn backend<'a>(report: &'a Value, name: &str) -> &'a Value {
    let mut backends = report["backends"].as_array().unwrap().iter();
    backends.find(|backend| backend["name"] == name).unwrap()
}

#[test]
fn doctor_needs_no_deployment_and_says_what_to_install() {
    let empty = tempfile::tempdir().unwrap();
    let mut command = corekeep();
    command
        .current_dir(&empty)
        .env_clear()
        .env("PATH", empty.path());
    let report = run(command.args(["doctor", "--json"]), "").json();
    assert_eq!(backend(&report, "process")["pieces"][3]["name"], "seccomp");
    for (name, remedy) in [
        ("cvm (snp)", "install qemu-system-x86"),
        ("gramine", "install Gramine"),
    ] {
        let backend = backend(&report, name);
        assert_eq!(backend["ready"], false);
        assert!(backend["pieces"].to_string().contains(remedy), "{backend}");
    }
    assert_eq!(fs::read_dir(&empty).unwrap().count(), 0);
}

#[test]
fn a_check_needs_no_owner_key_and_names_what_it_skipped() {
    let deployment = Deployment::new();
    fs::remove_file(deployment.dir.join("owner.key")).unwrap();
    assert_eq!(
        outcomes(&deployment.json(&["doctor", "--check"])),
        "start passed, evidence skipped, unlock passed, sealing skipped"
    );
    let failed = deployment.run(&["doctor", "--check", "--backend", "cvm"]);
    assert!(
        failed
            .fails("\"start\" failed")
            .stdout
            .contains("corekeep cvm build")
    );
}
