//! `attest verify`. The command trusts no test root, so only real evidence can show it accepting.

use std::fs;
use std::path::{Path, PathBuf};

use corekeep_attest_sim::{Dcap, Mock, NOW, Response, Snp};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Run, corekeep, run};

const DATA: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../shared/data/attestation");
const SGX_STATUS: &str = "--allow-tcb OutOfDate,ConfigurationAndSWHardeningNeeded";

struct Evidence {
    kind: &'static str,
    file: PathBuf,
    collateral: PathBuf,
    at: u64,
}

impl Evidence {
    fn simulated(kind: &'static str, folder: &Path) -> Self {
        let sample = match kind {
            "snp" => Snp::default().sample(),
            "sgx" => Dcap::sgx().sample(),
            _ => Dcap::tdx(5).sample(),
        };
        Self {
            kind,
            file: sample.write(folder),
            collateral: folder.into(),
            at: NOW,
        }
    }

    fn real(name: &'static str) -> Self {
        let (kind, collateral) = (&name[..3], Path::new(DATA).join(name));
        let file = collateral.join(if kind == "snp" {
            "report.bin"
        } else {
            "quote.bin"
        });
        let at = if name == "tdx-v5" {
            1_792_454_400
        } else {
            1_751_328_000
        };
        Self {
            kind,
            file,
            collateral,
            at,
        }
    }

    #[track_caller]
    fn verify(&self, flags: &str) -> Run {
        let mut command = corekeep();
        command
            .args([
                "--dir",
                "no-such-deployment",
                "attest",
                "verify",
                "--kind",
                self.kind,
            ])
            .args(["--at", &self.at.to_string()])
            .args(["--evidence".as_ref(), self.file.as_path()])
            .args(["--collateral".as_ref(), self.collateral.as_path()])
            .args(flags.split_whitespace());
        run(&mut command, "")
    }

    #[track_caller]
    fn fails(&self, flags: &str, check: &str) {
        let run = self
            .verify(&format!("{flags} --json"))
            .fails(&format!("the {check} check failed"));
        let report: Value = serde_json::from_str(&run.stdout).unwrap();
        assert_eq!(
            (&report["accepted"], &report["check"]),
            (&json!(false), &json!(check))
        );
    }
}

#[test]
fn simulated_evidence_is_refused_whatever_is_allowed() {
    for kind in ["snp", "sgx", "tdx"] {
        let folder = TempDir::new().unwrap();
        let evidence = Evidence::simulated(kind, folder.path());
        evidence.fails("--allow-debug --allow-tcb OutOfDate", "root");
        assert_eq!(evidence.verify("").fails("may be simulated").stdout, "");
    }
}

#[test]
fn unusable_files_are_named() {
    let folder = TempDir::new().unwrap();
    let mut evidence = Evidence::simulated("snp", folder.path());
    fs::remove_file(folder.path().join("vcek.der")).unwrap();
    evidence.verify("").fails("has no vcek.der");
    fs::create_dir(folder.path().join("crl.pem")).unwrap();
    evidence.verify("").fails("crl.pem: it is not a plain file");
    fs::remove_dir(folder.path().join("crl.pem")).unwrap();

    for length in [0, 1183, 1185, 1 << 30] {
        fs::File::create(&evidence.file)
            .unwrap()
            .set_len(length)
            .unwrap();
        evidence.fails("", "size");
    }
    evidence.collateral = evidence.file.clone();
    evidence
        .verify("")
        .fails("cannot read the collateral folder");
    fs::remove_file(&evidence.file).unwrap();
    evidence.verify("").fails("cannot read the evidence");
}

#[test]
fn malformed_demands_are_wrong_usage() {
    let folder = TempDir::new().unwrap();
    let mut evidence = Evidence::simulated("tdx", folder.path());
    for (flags, words) in [
        ("--measurement abc", "pairs of hex digits"),
        ("--measurement=", "pairs of hex digits"),
        (
            &format!("--report-data {}", "00".repeat(65)),
            "at most 64 bytes",
        ),
        ("--allow-tcb Revoked", "can be allowed are"),
        ("--min-tcb 7", "such as snp=24"),
        ("--vmpl 4", "0..=3"),
        ("--fetch-from pccs", "expected http"),
        ("--refresh", "--fetch"),
    ] {
        evidence.verify(flags).misused(words);
    }
    evidence.kind = "sev";
    evidence.verify("").misused("snp, sgx and tdx");
}

#[test]
fn fetched_collateral_under_a_foreign_root_is_not_stored() {
    let (folder, mock) = (TempDir::new().unwrap(), Mock::start(None));
    let mut evidence = Evidence::simulated("sgx", folder.path());
    evidence.collateral = folder.path().join("cache");
    let flags = format!("--fetch-from {}", mock.url());
    evidence.verify(&flags).fails("404 Not Found");
    mock.serve_intel(
        &fs::read(folder.path().join("collateral.json")).unwrap(),
        "platform",
    );
    evidence.fails(&flags, "root");
    assert!(!evidence.collateral.exists());
}

#[test]
#[ignore = "needs ../shared/data/attestation"]
fn real_evidence_is_accepted_with_what_was_left_open() {
    for (name, flags, measurement) in [
        ("snp-milan", "", "7a1e5c266c0108db"),
        ("snp-genoa", "", "f57dc09a507c6ecd"),
        ("snp-vlek", "--vmpl 1", "8922ebbdd00ec2c5"),
        ("sgx-v3", SGX_STATUS, "33d8736db756ed49"),
        ("tdx-v4", "", "91eb2b44d141d4ec"),
        ("tdx-v5", "", "2a674327c50218db"),
    ] {
        let mut evidence = Evidence::real(name);
        let text = evidence.verify(flags).ok().stdout;
        assert!(
            text.contains(measurement) && text.contains("measurement was not compared"),
            "{text}"
        );
        assert_eq!(
            text.contains("No revocation list was given"),
            evidence.kind == "snp"
        );

        let report = evidence.verify(&format!("{flags} --json")).json();
        let [measurement, data] =
            ["measurement", "report_data"].map(|field| report[field].as_str().unwrap());
        let exact =
            format!("{flags} --measurement 00 --measurement {measurement} --report-data {data}");
        let text = evidence.verify(&exact).ok().stdout;
        assert!(
            !text.contains("not compared") && !text.contains("replay"),
            "{text}"
        );
        evidence.fails(
            &format!("{flags} --measurement {}", &measurement[..16]),
            "measurement",
        );
        evidence.fails(&format!("{flags} --report-data 5a5a"), "report-data");
        evidence.at *= 2;
        evidence.fails(flags, "dates");
    }
}

#[test]
#[ignore = "needs ../shared/data/attestation"]
fn real_evidence_meets_each_flag() {
    let [sgx, tdx, snp] = ["sgx-v3", "tdx-v4", "snp-genoa"].map(Evidence::real);
    sgx.verify("")
        .fails("ConfigurationAndSWHardeningNeeded (advisories: INTEL-SA-00289, INTEL-SA-00615)");
    Evidence::real("snp-vlek").fails("", "vmpl");
    snp.fails("--require-crl", "collateral");
    snp.verify("--min-tcb snp=23,microcode=84").ok();
    snp.fails("--min-tcb snp=24 --min-tcb snp=1", "tcb-minimum");

    let report = sgx.verify(&format!("{SGX_STATUS} --json")).json();
    for (flag, field, wrong, check) in [
        ("signer", "signer", "00", "signer"),
        ("product-id", "product_id", "999", "signer"),
        ("min-version", "security_version", "999", "version"),
        ("chip", "chip", "00", "chip"),
    ] {
        let right = report[field].to_string().replace('"', "");
        sgx.verify(&format!("{SGX_STATUS} --{flag} {right}")).ok();
        sgx.fails(&format!("{SGX_STATUS} --{flag} {wrong}"), check);
    }
    let report = tdx.verify("--json").json();
    for index in 0..4 {
        tdx.verify(&format!(
            "--rtmr{index} {}",
            report["rtmrs"][index].as_str().unwrap()
        ))
        .ok();
        tdx.verify(&format!("--rtmr{index} 00"))
            .fails(&format!("the RTMR{index} is"));
    }
}

#[test]
#[ignore = "needs ../shared/data/attestation"]
fn real_evidence_is_verified_through_a_pccs_and_then_without() {
    for (name, authority) in [("sgx-v3", "processor"), ("tdx-v5", "platform")] {
        let (folder, mock) = (TempDir::new().unwrap(), Mock::start(None));
        let mut evidence = Evidence::real(name);
        mock.serve_intel(
            &fs::read(evidence.collateral.join("collateral.json")).unwrap(),
            authority,
        );
        evidence.collateral = folder.path().join("new/cache");
        let flags = format!("{SGX_STATUS} --fetch-from {}", mock.url());
        for requests in [4, 0] {
            evidence.verify(&flags).ok();
            assert_eq!(mock.requests().len(), requests);
        }
        mock.route("/sgx/certification/v4/rootcacrl", Response::Stall);
        let warning = evidence
            .verify(&format!("{flags} --refresh --fetch-timeout 1"))
            .ok()
            .stderr;
        assert!(
            warning.contains("no whole reply within 1s; using the collateral"),
            "{warning}"
        );
        evidence.verify(SGX_STATUS).ok();
    }
}
