//! The file in which a host keeps its enclave's sealed grant.

use anyhow::{Context, Result, ensure};
use corekeep_attest::Hex;
use corekeep_wire::protection::Protection;
use serde::{Deserialize, Serialize};

/// The format that this release writes.
const FORMAT: u32 = 1;

/// A sealed grant, and what the host needs in order to serve with it again.
#[derive(Serialize, Deserialize)]
pub struct SealedGrant {
    format: u32,
    pub sealed: Hex,
    /// The signed policy that came with it.
    pub policy: Hex,
    /// What the owner found to protect the enclave.
    pub protection: Protection,
}

impl SealedGrant {
    pub fn new(sealed: &[u8], policy: &[u8], protection: Protection) -> Self {
        Self {
            format: FORMAT,
            sealed: sealed.into(),
            policy: policy.into(),
            protection,
        }
    }

    pub fn parse(json: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }
        let Versioned { format } = serde_json::from_slice(json).context("it is damaged")?;
        ensure!(
            format == FORMAT,
            "it has format {format}, and this release reads format {FORMAT}"
        );
        serde_json::from_slice(json).context("it is damaged")
    }
}
