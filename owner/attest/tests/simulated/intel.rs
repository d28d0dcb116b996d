//! SGX and TDX.

use corekeep_attest::TcbStatus::{self, *};
use corekeep_attest::{Check, Unchecked};
use corekeep_attest_sim::{DAY, Dcap, NOW};

use crate::{Case, filled};

/// Where the quoting enclave's report has its version.
const QE_SVN: usize = 258;

fn both(change: impl Fn(&mut Dcap)) -> [Case; 2] {
    [Dcap::sgx(), Dcap::tdx(5)].map(|platform| Case::dcap(platform, &change))
}

#[track_caller]
fn all_fail(change: impl Fn(&mut Dcap), check: Check, words: &str) {
    for case in both(change) {
        case.fails(check, words);
    }
}

/// Asserts that exactly this status must be allowed.
#[track_caller]
fn needs(mut case: Case, status: TcbStatus, advisories: &[&str]) {
    case.policy.allow_tcb = TcbStatus::ALLOWABLE
        .into_iter()
        .filter(|&other| other != status)
        .collect();
    case.fails(Check::TcbStatus, &format!("is {status} "));
    case.policy.allow_tcb = vec![status];
    assert_eq!(case.claims().advisories, advisories);
}

#[test]
fn any_revoked_certificate_is_refused() {
    for (serial, name) in [
        (Dcap::PCK_SERIAL, "PCK Certificate"),
        (Dcap::ISSUER_SERIAL, "Platform CA"),
        (Dcap::TCB_SIGNER_SERIAL, "TCB Signing"),
    ] {
        all_fail(
            |platform| platform.revoked = vec![99, serial],
            Check::Revocation,
            name,
        );
    }
    assert!(
        both(|platform| platform.revoked = vec![99])
            .iter()
            .all(|case| case.verify().is_ok())
    );
}

#[test]
fn no_policy_allows_a_revoked_or_unlisted_tcb() {
    let revoked = [
        both(|platform| platform.component_svn = 3),
        both(|platform| platform.qe_report[QE_SVN] = 4),
    ];
    for mut case in revoked.into_iter().flatten() {
        case.policy.allow_tcb = vec![Revoked, OutOfDate];
        case.fails(Check::Revocation, "TCB level");
    }
    all_fail(
        |platform| platform.component_svn = 2,
        Check::TcbStatus,
        "platform is older",
    );
    all_fail(
        |platform| platform.qe_report[QE_SVN] = 3,
        Check::TcbStatus,
        "enclave is older",
    );
}

#[test]
fn any_old_part_makes_the_platform_out_of_date() {
    let old = [
        both(|platform| platform.component_svn = 4),
        both(|platform| platform.pce_svn = 4),
    ];
    for case in old.into_iter().flatten() {
        needs(case, OutOfDate, &["SA-PLATFORM"]);
    }
    for case in both(|platform| platform.qe_report[QE_SVN] = 5) {
        needs(case, OutOfDate, &["SA-QE"]);
    }
    needs(
        Case::dcap(Dcap::tdx(4), |platform| platform.body[0] = 5),
        OutOfDate,
        &["SA-MODULE"],
    );
    needs(
        Case::dcap(Dcap::tdx(4), |platform| platform.body[2] = 4),
        OutOfDate,
        &["SA-PLATFORM"],
    );
    // A module of major version 0 has no levels of its own.
    needs(
        Case::dcap(Dcap::tdx(4), |platform| {
            platform.body[..2].copy_from_slice(&[4, 0])
        }),
        OutOfDate,
        &["SA-PLATFORM"],
    );
}

#[test]
fn the_faults_of_the_parts_add_up() {
    for (alone, with_old_qe) in [
        (SWHardeningNeeded, OutOfDate),
        (ConfigurationNeeded, OutOfDateConfigurationNeeded),
        (
            ConfigurationAndSWHardeningNeeded,
            OutOfDateConfigurationNeeded,
        ),
    ] {
        let mut platform = Dcap::sgx();
        platform.tcb_info["tcbLevels"][0]["tcbStatus"] = alone.to_string().into();
        needs(Case::dcap(platform.clone(), |_| ()), alone, &[]);
        needs(
            Case::dcap(platform, |platform| platform.qe_report[QE_SVN] = 5),
            with_old_qe,
            &["SA-QE"],
        );
    }
}

#[test]
fn a_guest_that_outlived_an_old_module_is_told_to_relaunch() {
    let launched_early = |change: fn(&mut Dcap)| {
        Case::dcap(Dcap::tdx(5), |platform| {
            platform.body[0] = 5;
            change(platform);
        })
    };
    needs(launched_early(|_| ()), TDRelaunchAdvised, &["SA-MODULE"]);
    needs(
        launched_early(|platform| platform.body[584] = 5),
        OutOfDate,
        &["SA-MODULE"],
    );
    needs(
        launched_early(|platform| platform.qe_report[QE_SVN] = 5),
        OutOfDate,
        &["SA-MODULE", "SA-QE"],
    );
}

#[test]
fn only_intels_quoting_enclave_and_module_count() {
    // MISCSELECT, the debug attribute, the signer and the product id.
    for at in [16, 48, 128, 256] {
        all_fail(
            |platform| platform.qe_report[at] ^= 2,
            Check::QuotingEnclave,
            "quoting enclave",
        );
    }
    // The module's major version, signer and attributes.
    for at in [1, 64, 112] {
        Case::dcap(Dcap::tdx(4), |platform| platform.body[at] ^= 2)
            .fails(Check::QuotingEnclave, "TDX module");
    }
}

#[test]
fn statements_are_for_this_platform_current_and_from_the_right_signer() {
    all_fail(
        |platform| platform.tcb_info["fmspc"] = "00A067110000".into(),
        Check::Collateral,
        "FMSPC",
    );
    all_fail(
        |platform| platform.tcb_info["id"] = "QE".into(),
        Check::Collateral,
        "is for QE",
    );
    all_fail(
        |platform| platform.qe_identity["id"] = "QVE".into(),
        Check::Collateral,
        "is for QVE",
    );
    all_fail(
        |platform| platform.tcb_info["tcbLevels"][0]["tcbStatus"] = "Fine".into(),
        Check::Collateral,
        "Fine",
    );
    all_fail(
        |platform| platform.qe_identity["nextUpdate"] = "2020-01-01T00:00:00Z".into(),
        Check::Dates,
        "identity expired",
    );
    all_fail(
        |platform| platform.tcb_signer = "Another\nsigner",
        Check::Chain,
        "Another?signer",
    );
    all_fail(
        |platform| platform.issuer_is_authority = false,
        Check::Chain,
        "not issued by",
    );
    for case in both(|_| ()) {
        assert!(case.with(|case| case.at = NOW + 20 * DAY).verify().is_ok());
        case.with(|case| case.at = NOW + 20 * DAY + 1)
            .fails(Check::Dates, "TCB info expired");
    }
}

#[test]
fn debugging_and_profiling_need_consent() {
    let enclave = Case::dcap(Dcap::sgx(), |platform| platform.body[48] |= 2);
    let domains =
        [0, 4, 5, 6].map(|bit| Case::dcap(Dcap::tdx(4), |platform| platform.body[120] |= 1 << bit));
    for mut case in domains.into_iter().chain([enclave]) {
        case.fails(Check::Debug, "debuggable");
        case.policy.allow_debug = true;
        assert!(case.claims().debug);
    }
}

#[test]
fn unsafe_and_unknown_guest_attributes_are_refused() {
    for (bit, words) in [
        (29, "migratable"),
        (17, "service TD"),
        (28, "SEPT_VE_DISABLE"),
        (40, "unknown"),
    ] {
        Case::dcap(Dcap::tdx(5), |platform| {
            platform.body[120 + bit / 8] ^= 1 << (bit % 8)
        })
        .fails(Check::Attributes, words);
    }
    Case::dcap(Dcap::tdx(5), |platform| platform.body[647] = 1)
        .fails(Check::Attributes, "service TD");
}

#[test]
fn each_rtmr_is_compared() {
    let mut case = Case::dcap(Dcap::tdx(4), |_| ());
    assert!(
        case.verify()
            .unwrap()
            .unchecked()
            .contains(&Unchecked::Rtmrs)
    );
    case.policy.rtmrs = [0xb0, 0xb1, 0xb2, 0xb3].map(|byte| Some(filled(byte, 48)));
    assert!(
        !case
            .verify()
            .unwrap()
            .unchecked()
            .contains(&Unchecked::Rtmrs)
    );
    for index in 0..4 {
        case.with(|case| case.policy.rtmrs[index] = Some(filled(0, 48)))
            .fails(Check::Rtmr, &format!("RTMR{index}"));
    }
}

#[test]
fn an_enclave_has_a_signer_a_product_and_a_version_in_every_quote_format() {
    for version in 3..=5 {
        let mut case = Case::dcap(Dcap::sgx(), |platform| platform.version = version);
        case.policy.signer = Some(filled(0x55, 32));
        (case.policy.product_id, case.policy.min_version) = (Some(7), Some(3));
        assert_eq!(case.claims().chip, Some(filled(0xc1, 16)));
        case.with(|case| case.policy.signer = Some(filled(0x99, 32)))
            .fails(Check::Signer, "signer is 5555");
        case.with(|case| case.policy.product_id = Some(8))
            .fails(Check::Signer, "product id is 7");
        case.with(|case| case.policy.min_version = Some(4))
            .fails(Check::Version, "is 3");
    }
}

#[test]
fn parts_of_two_sound_quotes_do_not_make_a_third() {
    let [case, other] = [(); 2].map(|()| Case::dcap(Dcap::sgx(), |_| ()));
    // Up to the end of the attestation key, and of the quoting enclave's signature.
    for (end, words) in [
        (564, "does not vouch"),
        (1012, "not signed by the platform's PCK"),
    ] {
        let mut mixed = case.clone();
        mixed.sample.evidence[436..end].copy_from_slice(&other.sample.evidence[436..end]);
        mixed.fails(Check::Signature, words);
    }
    case.with(|case| case.sample.files = other.sample.files)
        .fails(Check::Collateral, "not signed by");
}
