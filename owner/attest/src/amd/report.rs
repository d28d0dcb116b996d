//! `ATTESTATION_REPORT`, from AMD's SEV-SNP firmware ABI specification (publication 56860).

use std::ops::RangeInclusive;

use crate::encoding::{Layout, is_zero};
use crate::refusal::{refusal, require};
use crate::{Hex, Refusal};

const REPORT_BYTES: usize = 0x4a0;
const SIGNED_BYTES: usize = 0x2a0;
const VERSIONS: RangeInclusive<u32> = 2..=5;
const ECDSA_P384_SHA384: u32 = 1;
const POLICY_MIGRATION_AGENT: u64 = 1 << 18;
const POLICY_DEBUG: u64 = 1 << 19;

pub(crate) struct Report<'a> {
    pub signed: &'a [u8],
    /// R and S, big-endian.
    pub signature: Vec<u8>,
    pub key: EndorsementKey,
    pub version: u32,
    pub guest_svn: u32,
    pub debug: bool,
    pub migratable: bool,
    pub vmpl: u32,
    pub report_data: Hex,
    pub measurement: Hex,
    /// `None` if the guest was launched without an ID block.
    pub id_key_digest: Option<Hex>,
    /// `None` if the host masks it.
    pub chip_id: Option<&'a [u8; 64]>,
    /// The TCB from which the signing key was derived.
    pub reported_tcb: &'a [u8; 8],
    pub launch_tcb: &'a [u8; 8],
    /// The processor's family and model, from version 3 on.
    pub cpu: Option<[u8; 2]>,
}

/// The key that signs reports: the chip's own, or one that AMD loaded for a cloud provider.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum EndorsementKey {
    Vcek,
    Vlek,
}

impl<'a> Report<'a> {
    pub fn parse(evidence: &'a [u8]) -> Result<Self, Refusal> {
        let length = evidence.len();
        let report = Layout::<REPORT_BYTES>(evidence.try_into().map_err(|_| {
            let fault = if length < REPORT_BYTES { "truncated" } else { "oversized" };
            refusal!(Size, "the evidence is {fault}: an SEV-SNP report has {REPORT_BYTES} bytes, and this has {length}")
        })?);
        let version = report.u32::<0x00>();
        require!(
            VERSIONS.contains(&version),
            Format,
            "this is not an SEV-SNP report of versions 2 to 5: its version is {version}"
        );
        let key = match (report.u32::<0x48>() >> 2) & 7 {
            0 => EndorsementKey::Vcek,
            1 => EndorsementKey::Vlek,
            _ => {
                return Err(refusal!(
                    Signature,
                    "the report is signed by neither a VCEK nor a VLEK"
                ));
            }
        };
        // R and S are little-endian, each padded to 72 bytes.
        let (r, r_padding) = report.bytes::<0x2a0, 72>().split_at(48);
        let (s, s_padding) = report.bytes::<0x2e8, 440>().split_at(48);
        require!(
            report.u32::<0x34>() == ECDSA_P384_SHA384 && is_zero(r_padding) && is_zero(s_padding),
            Signature,
            "the report's signature is not one of ECDSA P-384"
        );
        let policy = report.u64::<0x08>();
        Ok(Self {
            signed: report.bytes::<0, SIGNED_BYTES>(),
            signature: r.iter().rev().chain(s.iter().rev()).copied().collect(),
            key,
            version,
            guest_svn: report.u32::<0x04>(),
            debug: policy & POLICY_DEBUG != 0,
            migratable: policy & POLICY_MIGRATION_AGENT != 0,
            vmpl: report.u32::<0x30>(),
            report_data: report.hex::<0x50, 64>(),
            measurement: report.hex::<0x90, 48>(),
            id_key_digest: Some(report.hex::<0xe0, 48>()).filter(|digest| !is_zero(&digest.0)),
            chip_id: Some(report.bytes::<0x1a0, 64>()).filter(|id| !is_zero(*id)),
            reported_tcb: report.bytes::<0x180, 8>(),
            launch_tcb: report.bytes::<0x1f0, 8>(),
            cpu: (version >= 3).then(|| *report.bytes::<0x188, 2>()),
        })
    }
}

impl EndorsementKey {
    pub fn name(self) -> &'static str {
        match self {
            Self::Vcek => "VCEK",
            Self::Vlek => "VLEK",
        }
    }

    /// The stems of the files with its certificate and its issuer's.
    pub fn stems(self) -> [&'static str; 2] {
        match self {
            Self::Vcek => ["vcek", "ask"],
            Self::Vlek => ["vlek", "asvk"],
        }
    }
}
