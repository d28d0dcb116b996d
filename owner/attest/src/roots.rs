//! The root certificates that are trusted, by the SHA-256 of their DER.

use aws_lc_rs::digest::{SHA256, digest};
use aws_lc_rs::signature::{
    ECDSA_P256_SHA256_ASN1, RSA_PSS_2048_8192_SHA384, VerificationAlgorithm,
};

use crate::refusal::require;
use crate::x509::Certificate;
use crate::{Hex, Refusal};

/// Whose evidence counts. It has no textual form, so no file or flag can add a root.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Roots {
    /// Intel's and AMD's.
    #[default]
    Vendors,
    /// Only the root with this fingerprint. What it vouches for is marked as simulated.
    Test([u8; 32]),
}

/// A maker of processors.
pub(crate) struct Vendor {
    name: &'static str,
    pins: &'static [&'static str],
    /// How its authorities sign. A certificate has no say in that.
    pub algorithm: &'static dyn VerificationAlgorithm,
}

pub(crate) static INTEL: Vendor = Vendor {
    name: "Intel",
    // Intel SGX Root CA, which also serves TDX.
    pins: &["44a0196b2b99f889b8e149e95b807a350e7424964399e885a7cbb8ccfab674d3"],
    algorithm: &ECDSA_P256_SHA256_ASN1,
};

pub(crate) static AMD: Vendor = Vendor {
    name: "AMD",
    // ARK-Milan, ARK-Genoa and ARK-Turin.
    pins: &[
        "69d063b45344d26a2e94e1f4210de49ef555308287d4c174445c95639a540bcd",
        "4c6598d19c18719c5dfd4a7d335f674e5bfe1d8f800cea2cf270c10d103db2f1",
        "1f084161a44bb6d93778a904877d4819cafa5d05ef4193b2ded9dd9c73dd3f6a",
    ],
    algorithm: &RSA_PSS_2048_8192_SHA384,
};

impl Roots {
    pub(crate) fn admit(self, root: &Certificate, vendor: &Vendor) -> Result<(), Refusal> {
        let fingerprint = Hex::from(digest(&SHA256, root.der).as_ref());
        let pinned = match self {
            Self::Vendors => vendor.pins.contains(&fingerprint.to_string().as_str()),
            Self::Test(pin) => fingerprint.0 == pin,
        };
        require!(
            pinned,
            Root,
            "{root} (SHA-256 {fingerprint}) is not a pinned root of {}, so the evidence may be simulated or forged",
            vendor.name
        );
        Ok(())
    }
}
