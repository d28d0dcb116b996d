//! SGX and TDX. Intel's root certifies the platform's key (PCK), which signs the quoting enclave's report,
//! which names the attestation key, which signs the quote.

mod bundle;
mod platform;
mod quote;
mod tcb;

use std::collections::BTreeMap;

use aws_lc_rs::digest::{SHA256, digest};
use aws_lc_rs::signature::ECDSA_P256_SHA256_FIXED;

pub(crate) use bundle::Bundle;
pub(crate) use platform::Platform;
pub(crate) use quote::Quote;

use crate::refusal::{refusal, require};
use crate::roots::INTEL;
use crate::x509::{Certificate, is_signed, verify_chain};
use crate::{Claims, Collateral, Kind, Refusal, Roots, TcbStatus};
use bundle::revocation_list;
use quote::{Body, DomainReport};
use tcb::{QeIdentity, TcbInfo};

/// In the first byte of an enclave's attributes.
const ENCLAVE_DEBUG: u8 = 1 << 1;

// A trust domain's attributes, from the TDX module's ABI specification.
/// Debugging, and three ways for the host to profile the guest.
const DOMAIN_DEBUG: u64 = 1 | 0b111 << 4;
const DOMAIN_SERVICE_EXTENSION: u64 = 1 << 17;
const DOMAIN_SEPT_VE_DISABLE: u64 = 1 << 28;
const DOMAIN_MIGRATABLE: u64 = 1 << 29;
/// Defences, and features for the guest's own use.
const DOMAIN_HARMLESS: u64 = 1 << 16 | 0b11111 << 18 | 1 << 27 | 0b11 << 30 | 0b11 << 62;

pub(crate) fn authenticate(
    kind: Kind,
    evidence: &[u8],
    collateral: &Collateral,
    roots: Roots,
    at: u64,
) -> Result<Claims, Refusal> {
    let quote = Quote::parse(kind, evidence)?;
    let [pck, issuer, root] = quote.certificates()?;
    quote.check_signatures(&pck)?;
    verify_chain(&[&pck, &issuer, &root], &INTEL, roots, at)?;
    let platform = Platform::of(&pck)?;

    let bundle = Bundle::of(collateral)?;
    let root_list = revocation_list("root_ca_crl", &bundle.root_ca_crl)?;
    root_list.clear(&[&issuer], &root, &INTEL, at)?;
    revocation_list("pck_crl", &bundle.pck_crl)?.clear(&[&pck], &issuer, &INTEL, at)?;
    let (domain, tcb_id, qe_id) = match &quote.body {
        Body::Enclave(_) => (None, "SGX", "QE"),
        Body::Domain(domain) => (Some(domain), "TDX", "TD_QE"),
    };
    let tcb_info: TcbInfo = bundle.tcb_info().open((tcb_id, 3), &root_list, roots, at)?;
    let qe: QeIdentity = bundle
        .qe_identity()
        .open((qe_id, 2), &root_list, roots, at)?;
    let verdict = tcb_info
        .judge(&platform, domain)?
        .and(qe.judge(&quote.qe_report)?);
    require!(
        verdict.status != TcbStatus::Revoked,
        Revocation,
        "the platform's TCB level is revoked"
    );

    let evaluation = tcb_info
        .tcb_evaluation_data_number
        .min(qe.tcb_evaluation_data_number);
    let mut tcb = BTreeMap::from([
        ("evaluation", evaluation),
        ("pce", platform.pce_svn.into()),
        ("qe", quote.qe_report.svn.into()),
    ]);
    let (measurement, report_data, debug, enclave) = match &quote.body {
        Body::Enclave(enclave) => {
            let debug = enclave.attributes[0] & ENCLAVE_DEBUG != 0;
            (
                &enclave.measurement,
                &enclave.report_data,
                debug,
                Some(enclave),
            )
        }
        Body::Domain(domain) => {
            check_attributes(domain)?;
            tcb.insert("module", domain.launch_svn[0].into());
            let debug = domain.attributes & DOMAIN_DEBUG != 0;
            (&domain.measurement, &domain.report_data, debug, None)
        }
    };
    Ok(Claims {
        kind,
        version: quote.version.into(),
        simulated: roots != Roots::Vendors,
        root: root.common_name.into(),
        endorsement_key: "PCK",
        measurement: measurement.clone(),
        rtmrs: domain.map_or_else(Vec::new, |domain| domain.rtmrs.to_vec()),
        signer: enclave.map(|enclave| enclave.signer.clone()),
        product_id: enclave.map(|enclave| enclave.product_id),
        security_version: enclave.map(|enclave| enclave.svn.into()),
        report_data: report_data.clone(),
        debug,
        vmpl: None,
        chip: Some(platform.ppid),
        tcb_status: Some(verdict.status),
        advisories: verdict.advisories,
        tcb,
        revocation_checked: true,
    })
}

impl Quote<'_> {
    /// The PCK certificate, its issuer and the root, none of them checked yet.
    pub fn certificates(&self) -> Result<[Certificate<'_>; 3], Refusal> {
        match self.pck_chain.each_ref().map(|der| Certificate::parse(der)) {
            [Ok(pck), Ok(issuer), Ok(root)] => Ok([pck, issuer, root]),
            _ => Err(refusal!(Format, "a certificate in the quote is malformed")),
        }
    }

    fn check_signatures(&self, pck: &Certificate) -> Result<(), Refusal> {
        let signs =
            |key, message, signature| is_signed(&ECDSA_P256_SHA256_FIXED, key, message, signature);
        let point = [&[4], &self.attestation_key[..]].concat();
        require!(
            signs(&point, self.signed, self.signature),
            Signature,
            "the quote was altered after it was signed"
        );
        let binding = digest(&SHA256, &[self.attestation_key, self.qe_auth_data].concat());
        require!(
            self.qe_report.report_data.0 == [binding.as_ref(), &[0; 32]].concat(),
            Signature,
            "the quoting enclave does not vouch for the key that signed the quote"
        );
        require!(
            signs(pck.key, self.qe_report.bytes, self.qe_report_signature),
            Signature,
            "the quoting enclave's report was not signed by the platform's PCK"
        );
        Ok(())
    }
}

fn check_attributes(domain: &DomainReport) -> Result<(), Refusal> {
    require!(
        domain.attributes & (DOMAIN_MIGRATABLE | DOMAIN_SERVICE_EXTENSION) == 0
            && !domain.has_service_domain,
        Attributes,
        "the guest is migratable or bound to a service TD, which can export its memory"
    );
    require!(
        domain.attributes & DOMAIN_SEPT_VE_DISABLE != 0,
        Attributes,
        "the guest lacks SEPT_VE_DISABLE, so its host can inject exceptions at any memory access"
    );
    let unknown = domain.attributes & !(DOMAIN_DEBUG | DOMAIN_SEPT_VE_DISABLE | DOMAIN_HARMLESS);
    require!(
        unknown == 0,
        Attributes,
        "the guest has the unknown attributes {unknown:#x}"
    );
    Ok(())
}
