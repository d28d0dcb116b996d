//! `collateral.json`: Intel's revocation lists and signed statements for one type of platform.

use std::time::UNIX_EPOCH;

use aws_lc_rs::signature::ECDSA_P256_SHA256_FIXED;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::collateral::INTEL_FILE;
use crate::encoding::pem_blocks;
use crate::refusal::{refusal, require};
use crate::roots::INTEL;
use crate::x509::{Certificate, RevocationList, Validity, is_signed, verify_chain};
use crate::{Collateral, Hex, Refusal, Roots};

const TCB_SIGNER: &str = "Intel SGX TCB Signing";

#[derive(Serialize, Deserialize)]
pub(crate) struct Bundle {
    pub root_ca_crl: Hex,
    pub pck_crl: Hex,
    /// Kept for other verifiers. The list is checked against the PCK certificate's own issuer.
    #[serde(default)]
    pub pck_crl_issuer_chain: String,
    pub tcb_info: String,
    pub tcb_info_signature: Hex,
    pub tcb_info_issuer_chain: String,
    pub qe_identity: String,
    pub qe_identity_signature: Hex,
    pub qe_identity_issuer_chain: String,
}

/// JSON that Intel's TCB signing key has signed.
pub(super) struct Statement<'a> {
    name: &'static str,
    json: &'a str,
    signature: &'a Hex,
    chain: &'a str,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Heading {
    id: String,
    version: u32,
    issue_date: String,
    next_update: String,
}

impl Bundle {
    pub(super) fn of(collateral: &Collateral) -> Result<Self, Refusal> {
        let json = collateral
            .bounded(INTEL_FILE)?
            .ok_or_else(|| refusal!(Collateral, "the collateral has no {INTEL_FILE}"))?;
        serde_json::from_slice(json)
            .map_err(|error| refusal!(Collateral, "{INTEL_FILE} is malformed: {error}"))
    }

    pub(super) fn tcb_info(&self) -> Statement<'_> {
        Statement {
            name: "the TCB info",
            json: &self.tcb_info,
            signature: &self.tcb_info_signature,
            chain: &self.tcb_info_issuer_chain,
        }
    }

    pub(super) fn qe_identity(&self) -> Statement<'_> {
        Statement {
            name: "the quoting enclave's identity",
            json: &self.qe_identity,
            signature: &self.qe_identity_signature,
            chain: &self.qe_identity_issuer_chain,
        }
    }
}

pub(super) fn revocation_list<'a>(name: &str, der: &'a Hex) -> Result<RevocationList<'a>, Refusal> {
    RevocationList::parse(&der.0).map_err(|_| {
        refusal!(
            Collateral,
            "{name} in {INTEL_FILE} is not a well-formed revocation list"
        )
    })
}

impl Statement<'_> {
    /// The contents, if they are authentic, current, and of this id and version.
    pub fn open<T: DeserializeOwned>(
        self,
        (id, version): (&str, u32),
        root_list: &RevocationList,
        roots: Roots,
        at: u64,
    ) -> Result<T, Refusal> {
        let name = self.name;
        let bad_chain = || {
            refusal!(
                Collateral,
                "the issuer chain of {name} is not two PEM certificates"
            )
        };
        let ders = pem_blocks::<2>(self.chain.as_bytes(), "CERTIFICATE").ok_or_else(bad_chain)?;
        let [Ok(signer), Ok(root)] = ders.each_ref().map(|der| Certificate::parse(der)) else {
            return Err(bad_chain());
        };
        verify_chain(&[&signer, &root], &INTEL, roots, at)?;
        require!(
            signer.common_name == TCB_SIGNER,
            Chain,
            "{signer} may not sign {name}"
        );
        root_list.clear(&[&signer], &root, &INTEL, at)?;
        require!(
            is_signed(
                &ECDSA_P256_SHA256_FIXED,
                signer.key,
                self.json.as_bytes(),
                &self.signature.0
            ),
            Collateral,
            "the signature of {name} does not match it"
        );

        let malformed = |error| refusal!(Collateral, "{name} is malformed: {error}");
        let heading: Heading = serde_json::from_str(self.json).map_err(malformed)?;
        require!(
            heading.id == id && heading.version == version,
            Collateral,
            "{name} is for {} in version {}, and this quote needs {id} in version {version}",
            heading.id,
            heading.version
        );
        let (Some(first), Some(last)) =
            (seconds(&heading.issue_date), seconds(&heading.next_update))
        else {
            return Err(refusal!(Collateral, "{name} has malformed dates"));
        };
        Validity(first, last).check(name, at)?;
        serde_json::from_str(self.json).map_err(malformed)
    }
}

fn seconds(date: &str) -> Option<u64> {
    let time = humantime::parse_rfc3339(date).ok()?;
    Some(time.duration_since(UNIX_EPOCH).ok()?.as_secs())
}
