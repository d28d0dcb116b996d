//! Decides whether evidence comes from genuine SGX, TDX or SEV-SNP hardware that runs what the owner expects.
//!
//! [`verify`] is the one way in. It reads no file, socket or clock. [`Collateral::read`] and [`fetch`] supply
//! the vendor's certificates and lists, which are trusted only as far as they lead to a pinned root.

#![forbid(unsafe_code)]

mod amd;
mod claims;
mod collateral;
mod encoding;
pub mod fetch;
mod intel;
mod policy;
mod refusal;
mod roots;
mod x509;

pub use claims::{Claims, Kind, TcbStatus};
pub use collateral::{Collateral, FileError, read_evidence};
pub use encoding::Hex;
pub use policy::{Policy, Unchecked};
pub use refusal::{Check, Refusal};
pub use roots::Roots;

use refusal::require;

/// The most bytes of evidence. Real quotes have about 5,000, and some drivers pad them to 8,000.
pub const MAX_EVIDENCE_BYTES: usize = 32 * 1024;
/// The most bytes in one file of collateral, or in one reply of a vendor's service.
pub const MAX_COLLATERAL_BYTES: usize = 1024 * 1024;

/// Verifies `evidence` as of `at`, in seconds since 1970. Any bytes may be passed.
pub fn verify(
    kind: Kind,
    evidence: &[u8],
    collateral: &Collateral,
    policy: &Policy,
    at: u64,
) -> Result<Accepted, Refusal> {
    let claims = authenticate(kind, evidence, collateral, policy.roots, at)?;
    let unchecked = policy.judge(&claims)?;
    Ok(Accepted { claims, unchecked })
}

/// Proof that evidence passed [`verify`], which alone makes one.
#[derive(Debug)]
#[must_use]
pub struct Accepted {
    claims: Claims,
    unchecked: Vec<Unchecked>,
}

impl Accepted {
    /// What the hardware vouches for.
    pub fn claims(&self) -> &Claims {
        &self.claims
    }

    /// What the policy or the collateral left open. A caller that releases keys must look here.
    pub fn unchecked(&self) -> &[Unchecked] {
        &self.unchecked
    }
}

/// Establishes what the vendor vouches for, whether or not the owner likes it.
fn authenticate(
    kind: Kind,
    evidence: &[u8],
    collateral: &Collateral,
    roots: Roots,
    at: u64,
) -> Result<Claims, Refusal> {
    require!(
        evidence.len() <= MAX_EVIDENCE_BYTES,
        Size,
        "the evidence is oversized: the limit is {MAX_EVIDENCE_BYTES} bytes"
    );
    match kind {
        Kind::Snp => amd::authenticate(evidence, collateral, roots, at),
        Kind::Sgx | Kind::Tdx => intel::authenticate(kind, evidence, collateral, roots, at),
    }
}
