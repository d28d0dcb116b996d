//! What real evidence cannot show, with evidence in the real formats under a test root.

mod amd;
mod fetch;
mod intel;

use corekeep_attest::{
    Accepted, Check, Collateral, Hex, Kind, MAX_COLLATERAL_BYTES, Policy, Refusal, Roots,
    Unchecked, verify,
};
use corekeep_attest_sim::{DAY, Dcap, NOW, Sample, Snp};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

#[derive(Clone)]
struct Case {
    kind: Kind,
    sample: Sample,
    policy: Policy,
    at: u64,
}

impl Case {
    fn new(kind: Kind, sample: Sample) -> Self {
        let policy = Policy {
            roots: Roots::Test(sample.root),
            ..Policy::default()
        };
        Self {
            kind,
            sample,
            policy,
            at: NOW,
        }
    }

    fn snp(change: impl FnOnce(&mut Snp)) -> Self {
        let mut guest = Snp::default();
        change(&mut guest);
        Self::new(Kind::Snp, guest.sample())
    }

    fn dcap(mut platform: Dcap, change: impl FnOnce(&mut Dcap)) -> Self {
        change(&mut platform);
        let kind = if platform.body.len() == 384 {
            Kind::Sgx
        } else {
            Kind::Tdx
        };
        Self::new(kind, platform.sample())
    }

    /// A sound sample of each format.
    fn all() -> Vec<Self> {
        let intel =
            [Dcap::sgx(), Dcap::tdx(4), Dcap::tdx(5)].map(|platform| Self::dcap(platform, |_| ()));
        let amd = [false, true].map(|vlek| Self::snp(|guest| guest.vlek = vlek));
        intel.into_iter().chain(amd).collect()
    }

    fn with(&self, change: impl FnOnce(&mut Self)) -> Self {
        let mut case = self.clone();
        change(&mut case);
        case
    }

    fn verify(&self) -> Result<Accepted, Refusal> {
        let collateral = Collateral::from_iter(self.sample.files.clone());
        verify(
            self.kind,
            &self.sample.evidence,
            &collateral,
            &self.policy,
            self.at,
        )
    }

    #[track_caller]
    fn claims(&self) -> corekeep_attest::Claims {
        self.verify().unwrap().claims().clone()
    }

    #[track_caller]
    fn fails(&self, check: Check, words: &str) {
        let refusal = self.verify().unwrap_err();
        assert!(
            refusal.check == check && refusal.reason.contains(words),
            "{refusal}"
        );
    }
}

fn filled(byte: u8, length: usize) -> Hex {
    Hex(vec![byte; length])
}

#[test]
fn a_test_root_is_named_and_never_passes_the_default_policy() {
    for case in Case::all() {
        assert!(case.claims().simulated);
        case.with(|case| case.policy = Policy::default())
            .fails(Check::Root, "simulated");
        case.with(|case| case.policy.roots = Roots::Test([0; 32]))
            .fails(Check::Root, "not a pinned root");
    }
}

#[test]
fn the_measurement_is_one_of_those_expected_or_said_to_be_unchecked() {
    for case in Case::all() {
        let length = if case.kind == Kind::Sgx { 32 } else { 48 };
        let (right, wrong) = (filled(0xaa, length), filled(0xab, length));
        assert!(
            case.verify()
                .unwrap()
                .unchecked()
                .contains(&Unchecked::Measurement)
        );
        let either = case.with(|case| case.policy.measurements = vec![wrong.clone(), right]);
        assert!(
            !either
                .verify()
                .unwrap()
                .unchecked()
                .contains(&Unchecked::Measurement)
        );
        for expected in [wrong, filled(0xaa, 8), filled(0xaa, 0)] {
            case.with(|case| case.policy.measurements = vec![expected])
                .fails(Check::Measurement, "is aaaa");
        }
    }
}

#[test]
fn the_answer_to_another_challenge_is_refused() {
    for mut case in Case::all() {
        assert!(
            case.verify()
                .unwrap()
                .unchecked()
                .contains(&Unchecked::ReportData)
        );
        let mut challenge = [0xdd; 64];
        case.policy.report_data = Some(challenge);
        assert!(
            !case
                .verify()
                .unwrap()
                .unchecked()
                .contains(&Unchecked::ReportData)
        );
        challenge[63] = 0;
        case.policy.report_data = Some(challenge);
        case.fails(Check::ReportData, "dd00");
    }
}

#[test]
fn each_part_of_the_tcb_has_a_minimum() {
    for case in Case::all() {
        let at_least = |part: &str, least| {
            case.with(|case| case.policy.min_tcb = [(part.into(), least)].into())
        };
        let tcb = case.claims().tcb;
        assert!(tcb.len() >= 3);
        for (part, found) in tcb {
            assert!(at_least(part, found).verify().is_ok());
            at_least(part, found + 1).fails(Check::TcbMinimum, part);
        }
        at_least("micro\u{1b}code", 0).fails(Check::TcbMinimum, "it has:");
    }
}

#[test]
fn a_demand_that_the_evidence_cannot_answer_fails() {
    let (snp, tdx) = (
        Case::snp(|guest| guest.vlek = true),
        Case::dcap(Dcap::tdx(4), |_| ()),
    );
    snp.with(|case| case.policy.rtmrs[0] = Some(filled(0, 48)))
        .fails(Check::Rtmr, "has no");
    snp.with(|case| case.policy.chip = Some(filled(0, 64)))
        .fails(Check::Chip, "has no");
    for case in [snp, tdx] {
        case.with(|case| case.policy.signer = Some(filled(0, 48)))
            .fails(Check::Signer, "has no");
        case.with(|case| case.policy.product_id = Some(0))
            .fails(Check::Signer, "has no");
        case.with(|case| case.policy.min_version = Some(0))
            .fails(Check::Version, "has no");
    }
}

#[test]
fn lists_and_certificates_hold_only_between_their_dates() {
    for case in Case::all() {
        let at = |at| case.with(|case| case.at = at);
        assert!(at(NOW - DAY).verify().is_ok());
        at(NOW - DAY - 1).fails(Check::Dates, "not yet valid");
        at(NOW + 30 * DAY + 1).fails(Check::Dates, "the revocation list of");
        at(NOW + 366 * DAY).fails(Check::Dates, "\" expired");
        at(u64::MAX).fails(Check::Dates, "after the year 9999");
    }
}

#[test]
fn evidence_of_another_kind_or_size_is_refused() {
    for case in Case::all() {
        for kind in [Kind::Snp, Kind::Sgx, Kind::Tdx]
            .into_iter()
            .filter(|&kind| kind != case.kind)
        {
            let check = if kind == Kind::Snp {
                Check::Size
            } else {
                Check::Format
            };
            case.with(|case| case.kind = kind).fails(check, "");
        }
        case.with(|case| case.sample.evidence.clear())
            .fails(Check::Size, "truncated");
        case.with(|case| _ = case.sample.evidence.pop())
            .fails(Check::Size, "truncated");
        case.with(|case| case.sample.evidence.push(1))
            .fails(Check::Size, "oversized");
        case.with(|case| case.sample.evidence.resize(40_000, 0))
            .fails(Check::Size, "oversized");
    }
}

#[test]
fn missing_empty_and_oversized_collateral_is_named() {
    for mut case in Case::all() {
        case.policy.require_crl = true;
        for name in case.sample.files.keys() {
            let stem = name.split('.').next().unwrap();
            case.with(|case| _ = case.sample.files.remove(name))
                .fails(Check::Collateral, name);
            for (length, words) in [(0, stem), (MAX_COLLATERAL_BYTES + 1, "oversized")] {
                case.with(|case| _ = case.sample.files.insert(name.clone(), vec![b' '; length]))
                    .fails(Check::Collateral, words);
            }
        }
    }
}

#[test]
fn damage_causes_no_panic_and_no_unprintable_reason() {
    let mut random = StdRng::seed_from_u64(5);
    for sound in Case::all() {
        for round in 0..400 {
            let mut case = sound.clone();
            let files = case.sample.files.values_mut();
            let mut parts: Vec<_> = files.chain([&mut case.sample.evidence]).collect();
            let bytes = parts.swap_remove(round % parts.len());
            let start = random.random_range(0..bytes.len());
            let end = bytes.len().min(start + random.random_range(1..5));
            let length = if random.random() {
                end - start
            } else {
                random.random_range(0..5)
            };
            bytes.splice(start..end, (0..length).map(|_| random.random::<u8>()));
            match case.verify() {
                Ok(_) => assert_eq!(case.sample.evidence.len(), sound.sample.evidence.len()),
                Err(refusal) => assert!(!refusal.reason.contains(char::is_control), "{refusal:?}"),
            }
        }
    }
}
