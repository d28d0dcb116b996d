//! SEV-SNP. AMD's root (ARK) certifies a signing key (ASK or ASVK), which certifies the platform's key
//! (VCEK or VLEK), which signs the report.

mod product;
mod report;
mod table;

use std::collections::BTreeMap;

use aws_lc_rs::signature::ECDSA_P384_SHA384_FIXED;
use der::asn1::ObjectIdentifier;

pub(crate) use product::Product;
pub(crate) use report::{EndorsementKey, Report};

pub(crate) use table::certificates;

use crate::refusal::{refusal, require};
use crate::roots::AMD;
use crate::x509::{Certificate, Elements, RevocationList, is_signed, verify_chain};
use crate::{Claims, Collateral, Hex, Kind, Refusal, Roots};

const HARDWARE_ID: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.3.6.1.4.1.3704.1.4");

pub(crate) fn authenticate(
    evidence: &[u8],
    collateral: &Collateral,
    roots: Roots,
    at: u64,
) -> Result<Claims, Refusal> {
    let report = Report::parse(evidence)?;
    let [key_stem, issuer_stem] = report.key.stems();
    let ders = [key_stem, issuer_stem, "ark"].map(|stem| (stem, collateral.certificate(stem)));
    let [key, issuer, root] = ders.each_ref().map(|(stem, der)| {
        Certificate::parse(der.as_ref().map_err(Refusal::clone)?).map_err(|_| {
            refusal!(
                Collateral,
                "the {stem} file does not hold one well-formed certificate"
            )
        })
    });
    let (key, issuer, root) = (key?, issuer?, root?);

    verify_chain(&[&key, &issuer, &root], &AMD, roots, at)?;
    let product = Product::of_root(root.common_name)
        .ok_or_else(|| refusal!(Root, "{root} is of an unknown processor line"))?;
    let issuer_name = match report.key {
        EndorsementKey::Vcek => format!("SEV-{}", product.name),
        EndorsementKey::Vlek => format!("SEV-VLEK-{}", product.name),
    };
    require!(
        issuer.common_name == issuer_name,
        Chain,
        "{issuer} may not issue a {}",
        report.key.name()
    );
    let crl = collateral.der("crl", "X509 CRL")?;
    if let Some(der) = &crl {
        // The root's list names signing keys. AMD retires a platform's key by raising the TCB.
        RevocationList::parse(der)
            .map_err(|_| {
                refusal!(
                    Collateral,
                    "the crl file does not hold a well-formed revocation list"
                )
            })?
            .clear(&[&issuer], &root, &AMD, at)?;
    }

    require!(
        is_signed(
            &ECDSA_P384_SHA384_FIXED,
            key.key,
            report.signed,
            &report.signature
        ),
        Signature,
        "the report was altered, or this {} is for another chip or TCB",
        report.key.name()
    );
    let chip = chip(&report, &key, product)?;
    let tcb = tcb(&report, &key, product)?;
    require!(
        !report.migratable,
        Attributes,
        "the guest's policy admits a migration agent, which can export its memory"
    );
    Ok(Claims {
        kind: Kind::Snp,
        version: report.version,
        simulated: roots != Roots::Vendors,
        root: root.common_name.into(),
        endorsement_key: report.key.name(),
        measurement: report.measurement,
        rtmrs: Vec::new(),
        security_version: report.id_key_digest.is_some().then_some(report.guest_svn),
        signer: report.id_key_digest,
        product_id: None,
        report_data: report.report_data,
        debug: report.debug,
        vmpl: Some(report.vmpl),
        chip,
        tcb_status: None,
        advisories: Vec::new(),
        tcb,
        revocation_checked: crl.is_some(),
    })
}

/// The chip's id. A VCEK's certificate names it even where the report does not.
fn chip(report: &Report, key: &Certificate, product: &Product) -> Result<Option<Hex>, Refusal> {
    let reported = report.chip_id.map(|id| &id[..product.chip_id_bytes]);
    if report.key == EndorsementKey::Vlek {
        return Ok(reported.map(Hex::from));
    }
    let certified = key.extension(HARDWARE_ID);
    require!(
        certified.is_some() && (reported.is_none() || reported == certified),
        Chain,
        "{key} was not issued for the chip that the report names"
    );
    Ok(certified.map(Hex::from))
}

/// The oldest firmware that the guest depends on.
///
/// Broken firmware can write any version into a report, but cannot derive a newer version's key. So the
/// report must agree with the certificate.
fn tcb(
    report: &Report,
    key: &Certificate,
    product: &Product,
) -> Result<BTreeMap<&'static str, u32>, Refusal> {
    let mut tcb = BTreeMap::new();
    for part in product.tcb {
        let reported = report.reported_tcb[part.byte];
        let certified = key
            .extension(part.extension)
            .and_then(|value| Elements(value).decode().ok());
        require!(
            certified == Some(reported),
            Chain,
            "{key} was not issued for the TCB that the report names ({}={reported})",
            part.name
        );
        tcb.insert(part.name, reported.min(report.launch_tcb[part.byte]).into());
    }
    Ok(tcb)
}
