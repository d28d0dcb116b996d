//! Evidence from real hardware. It is not in the repository; without it these tests are reported as ignored.

use std::ops::Range;
use std::path::Path;

use corekeep_attest::{
    Accepted, Check, Collateral, Hex, Kind, Policy, Refusal, TcbStatus, read_evidence, verify,
};
use libtest_mimic::{Arguments, Completion, Trial};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::Value;

const DATA: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../../../shared/data/attestation"
);
const JULY_2025: u64 = 1_751_328_000;
const YEAR: u64 = 365 * 86_400;

/// Folders, with their kind, a time of validity, the format's version and the start of the measurement.
const SAMPLES: [(&str, Kind, u64, u32, &str); 6] = [
    ("snp-milan", Kind::Snp, JULY_2025, 2, "7a1e5c266c0108db"),
    ("snp-genoa", Kind::Snp, JULY_2025, 3, "f57dc09a507c6ecd"),
    ("snp-vlek", Kind::Snp, JULY_2025, 3, "8922ebbdd00ec2c5"),
    ("sgx-v3", Kind::Sgx, JULY_2025, 3, "33d8736db756ed49"),
    ("tdx-v4", Kind::Tdx, JULY_2025, 4, "91eb2b44d141d4ec"),
    ("tdx-v5", Kind::Tdx, 1_792_454_400, 5, "2a674327c50218db"),
];

#[derive(Clone)]
struct Case {
    name: &'static str,
    kind: Kind,
    evidence: Vec<u8>,
    collateral: Collateral,
    /// The strictest that accepts it.
    policy: Policy,
    at: u64,
}

fn main() {
    let absent = !Path::new(DATA).is_dir();
    let mut trials = Vec::new();
    for (name, kind, at, version, measurement) in SAMPLES {
        let mut add = |test: &str, slow: bool, run: Box<dyn FnOnce(Case) + Send>| {
            let trial = Trial::ignorable_test(format!("{name}::{test}"), move || {
                if absent {
                    return Ok(Completion::ignored_with(
                        "../shared/data/attestation is absent",
                    ));
                }
                run(Case::load(name, kind, at));
                Ok(Completion::Completed)
            });
            trials.push(trial.with_ignored_flag(slow));
        };
        add(
            "gives_its_known_result",
            false,
            Box::new(move |case| known_result(case, version, measurement)),
        );
        add(
            "holds_only_for_a_time",
            false,
            Box::new(holds_only_for_a_time),
        );
        add(
            "needs_its_own_collateral",
            false,
            Box::new(needs_its_own_collateral),
        );
        add(
            "is_refused_at_any_other_length",
            false,
            Box::new(other_lengths),
        );
        add(
            "fails_with_sampled_bits_flipped",
            false,
            Box::new(|case| flip_evidence(&case, Some(500))),
        );
        add(
            "fails_with_collateral_bits_flipped",
            false,
            Box::new(|case| flip_collateral(&case, 40)),
        );
        add(
            "every_flipped_bit_fails",
            true,
            Box::new(|case| flip_evidence(&case, None)),
        );
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}

impl Case {
    fn load(name: &'static str, kind: Kind, at: u64) -> Self {
        let folder = Path::new(DATA).join(name);
        let file = if kind == Kind::Snp {
            "report.bin"
        } else {
            "quote.bin"
        };
        let mut policy = Policy::default();
        match name {
            "snp-vlek" => policy.vmpl = 1,
            "sgx-v3" => policy.allow_tcb = vec![TcbStatus::ConfigurationAndSWHardeningNeeded],
            _ => {}
        }
        let case = Self {
            name,
            kind,
            evidence: read_evidence(&folder.join(file)).unwrap(),
            collateral: Collateral::read(kind, &folder).unwrap(),
            policy,
            at,
        };
        let _ = case.verify().unwrap();
        case
    }

    fn verify(&self) -> Result<Accepted, Refusal> {
        verify(
            self.kind,
            &self.evidence,
            &self.collateral,
            &self.policy,
            self.at,
        )
    }

    /// The check that fails after a change.
    #[track_caller]
    fn failure(&self, change: impl FnOnce(&mut Self)) -> Check {
        let mut case = self.clone();
        change(&mut case);
        case.verify().unwrap_err().check
    }
}

fn known_result(case: Case, version: u32, measurement: &str) {
    let accepted = case.verify().unwrap();
    let claims = accepted.claims();
    assert!(claims.measurement.to_string().starts_with(measurement));
    assert_eq!(
        (claims.version, claims.debug, claims.simulated),
        (version, false, false)
    );
    assert_eq!(claims.revocation_checked, case.kind != Kind::Snp);
    let strictly = |case: &mut Case| case.policy = Policy::default();
    match case.name {
        "snp-vlek" => assert_eq!(
            (claims.endorsement_key, case.failure(strictly)),
            ("VLEK", Check::Vmpl)
        ),
        "sgx-v3" => {
            assert_eq!(claims.advisories, ["INTEL-SA-00289", "INTEL-SA-00615"]);
            assert_eq!(case.failure(strictly), Check::TcbStatus);
        }
        _ => assert_eq!(
            claims.tcb_status,
            (case.kind == Kind::Tdx).then_some(TcbStatus::UpToDate)
        ),
    }
    let wrong = Hex(vec![0; claims.measurement.0.len()]);
    assert_eq!(
        case.failure(|case| case.policy.measurements = vec![wrong]),
        Check::Measurement
    );
    assert_eq!(
        case.failure(|case| case.policy.report_data = Some([0x5a; 64])),
        Check::ReportData
    );
}

fn holds_only_for_a_time(case: Case) {
    let lifetime = if case.kind == Kind::Snp && case.name != "snp-vlek" {
        8 * YEAR
    } else {
        YEAR / 2
    };
    for at in [0, case.at - 4 * YEAR, case.at + lifetime, u64::MAX] {
        assert_eq!(case.failure(|case| case.at = at), Check::Dates, "at {at}");
    }
}

fn needs_its_own_collateral(case: Case) {
    for (name, kind, at, ..) in SAMPLES.into_iter().filter(|sample| sample.0 != case.name) {
        let check = case.failure(|case| case.collateral = Case::load(name, kind, at).collateral);
        assert!(
            matches!(check, Check::Collateral | Check::Signature | Check::Dates),
            "{name}: {check}"
        );
    }
}

fn other_lengths(case: Case) {
    // One quote comes with zeros after its end.
    let whole = if case.name == "tdx-v4" {
        4936
    } else {
        case.evidence.len()
    };
    for length in 0..whole {
        let outcome = verify(
            case.kind,
            &case.evidence[..length],
            &case.collateral,
            &case.policy,
            case.at,
        );
        assert_eq!(outcome.unwrap_err().check, Check::Size, "{length} bytes");
    }
    assert_eq!(case.failure(|case| case.evidence.push(1)), Check::Size);
    assert_eq!(
        case.failure(|case| case.evidence.resize(1 << 20, 0)),
        Check::Size
    );
}

/// The bits outside the signatures' reach are included. No policy check may be what catches a flip.
fn flip_evidence(case: &Case, count: Option<usize>) {
    let mut case = case.clone();
    for bit in choose(0..case.evidence.len() * 8, count) {
        flip(&mut case.evidence, bit);
        let check = case
            .verify()
            .map(drop)
            .expect_err(&format!("bit {bit} does not matter"))
            .check;
        assert!(
            matches!(
                check,
                Check::Size
                    | Check::Format
                    | Check::Signature
                    | Check::Chain
                    | Check::Root
                    | Check::Collateral
            ),
            "bit {bit} got as far as the {check} check"
        );
        flip(&mut case.evidence, bit);
    }
}

fn flip_collateral(case: &Case, count: usize) {
    let refused =
        |name: &str, contents: Vec<u8>| case.failure(|case| case.collateral.insert(name, contents));
    for name in Collateral::file_names(case.kind) {
        let Some(contents) = case.collateral.get(&name) else {
            continue;
        };
        if case.kind == Kind::Snp {
            // PEM's last line end is free to vary.
            for bit in choose(0..(contents.len() - 1) * 8, Some(count)) {
                let mut damaged = contents.to_vec();
                flip(&mut damaged, bit);
                refused(&name, damaged);
            }
            continue;
        }
        let bundle: Value = serde_json::from_slice(contents).unwrap();
        let statements = ["tcb_info", "qe_identity"]
            .map(|name| ["", "_signature", "_issuer_chain"].map(|part| format!("{name}{part}")));
        for field in statements
            .as_flattened()
            .iter()
            .map(String::as_str)
            .chain(["root_ca_crl", "pck_crl"])
        {
            let text = bundle[field].as_str().unwrap();
            let binary = text.parse::<Hex>().ok();
            let bytes = binary.as_ref().map_or(text.as_bytes(), |hex| &hex.0);
            for bit in choose(0..bytes.len() * 8, Some(count)) {
                let (mut damaged, mut bundle) = (bytes.to_vec(), bundle.clone());
                flip(&mut damaged, bit);
                bundle[field] = match binary {
                    Some(_) => Hex(damaged).to_string().into(),
                    None => String::from_utf8_lossy(&damaged).into(),
                };
                refused(&name, bundle.to_string().into());
            }
        }
    }
}

/// A seeded sample of `range`, or all of it.
fn choose(range: Range<usize>, count: Option<usize>) -> Vec<usize> {
    let mut random = StdRng::seed_from_u64(5);
    match count {
        Some(count) => (0..count)
            .map(|_| random.random_range(range.clone()))
            .collect(),
        None => range.collect(),
    }
}

fn flip(bytes: &mut [u8], bit: usize) {
    bytes[bit / 8] ^= 1 << (bit % 8);
}
