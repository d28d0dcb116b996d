//! SEV-SNP.

use corekeep_attest::{Check, Unchecked};

use crate::{Case, filled};

fn patched(at: usize, bytes: &[u8]) -> Case {
    Case::snp(|guest| guest.patches.push((at, bytes.into())))
}

#[test]
fn each_processor_line_has_its_own_tcb_layout() {
    for (product, fmc, chip_bytes) in [
        ("Milan", None, 64),
        ("Genoa", None, 64),
        ("Turin", Some(&1), 8),
    ] {
        let claims = Case::snp(|guest| guest.product = product).claims();
        assert_eq!(
            ["bootloader", "tee", "snp", "microcode"].map(|part| claims.tcb[part]),
            [3, 2, 20, 200]
        );
        assert_eq!(
            (claims.tcb.get("fmc"), claims.chip),
            (fmc, Some(filled(0xc1, chip_bytes)))
        );
    }
}

#[test]
fn a_revoked_signing_key_is_refused() {
    for vlek in [false, true] {
        Case::snp(|guest| (guest.vlek, guest.revoked) = (vlek, true))
            .fails(Check::Revocation, "is revoked");
    }
}

#[test]
fn a_missing_revocation_list_is_reported_and_a_foreign_one_refused() {
    let mut case = Case::snp(|_| ());
    assert!(
        !case
            .verify()
            .unwrap()
            .unchecked()
            .contains(&Unchecked::Revocation)
    );
    case.sample.files.remove("crl.der");
    assert!(
        case.verify()
            .unwrap()
            .unchecked()
            .contains(&Unchecked::Revocation)
    );

    let foreign = Case::snp(|guest| guest.product = "Milan").sample.files["crl.der"].clone();
    case.sample.files.insert("crl.der".into(), foreign);
    case.fails(Check::Collateral, "not signed by");
}

#[test]
fn debugging_needs_consent_and_migration_is_never_allowed() {
    let mut case = Case::snp(|guest| guest.policy |= 1 << 19);
    case.fails(Check::Debug, "debuggable");
    case.policy.allow_debug = true;
    assert!(case.claims().debug);
    Case::snp(|guest| guest.policy |= 1 << 18).fails(Check::Attributes, "migration");
}

#[test]
fn the_vmpl_is_exactly_the_one_expected() {
    let mut case = patched(0x30, &[2]);
    case.fails(Check::Vmpl, "is 2");
    case.policy.vmpl = 2;
    assert_eq!(case.claims().vmpl, Some(2));
    case.policy.vmpl = 3;
    case.fails(Check::Vmpl, "is 2");
    // A report that the host asked for.
    patched(0x30, &[0xff; 4]).fails(Check::Vmpl, "4294967295");
}

#[test]
fn a_report_cannot_claim_more_than_its_certificate() {
    patched(0x186, &[21]).fails(Check::Chain, "snp=21");
    patched(0x1df, &[0]).fails(Check::Chain, "chip");
    Case::snp(|guest| guest.issuer = Some("SEV-VLEK-Genoa"))
        .fails(Check::Chain, "may not issue a VCEK");
}

#[test]
fn the_tcb_is_no_newer_than_at_launch() {
    assert_eq!(patched(0x1f6, &[19]).claims().tcb["snp"], 19);
    assert_eq!(patched(0x1f6, &[21]).claims().tcb["snp"], 20);
}

#[test]
fn a_masked_chip_id_comes_from_the_certificate() {
    let mut case = patched(0x1a0, &[0; 64]);
    case.policy.chip = Some(filled(0xc1, 64));
    assert!(case.verify().is_ok());
    case.policy.chip = Some(filled(0xc2, 64));
    case.fails(Check::Chip, "c1c1");
}

#[test]
fn an_id_block_gives_a_signer_and_a_version() {
    let mut case = Case::snp(|guest| guest.patches = vec![(0x04, vec![9]), (0xe0, vec![0x55; 48])]);
    (case.policy.signer, case.policy.min_version) = (Some(filled(0x55, 48)), Some(9));
    assert!(case.verify().is_ok());
    case.policy.min_version = Some(10);
    case.fails(Check::Version, "is 9");
}

#[test]
fn unknown_versions_and_unsigned_reports_are_refused() {
    for version in [1, 6] {
        Case::snp(|guest| guest.version = version).fails(Check::Format, "version");
    }
    patched(0x48, &[7 << 2]).fails(Check::Signature, "neither");
    Case::snp(|_| ())
        .with(|case| case.sample.evidence[0x29f] = 1)
        .fails(Check::Signature, "altered");
}

#[test]
fn pem_may_have_windows_line_ends() {
    let mut case = Case::snp(|_| ());
    let root = case.sample.files.get_mut("ark.pem").unwrap();
    *root = str::from_utf8(root).unwrap().replace('\n', "\r\n").into();
    assert_eq!(case.claims().root, "ARK-Genoa");
}
