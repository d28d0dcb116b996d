//! What authentic evidence says, in the same terms for every vendor.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::Hex;

/// The hardware that made the evidence.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// An AMD SEV-SNP attestation report.
    Snp,
    /// An Intel SGX DCAP quote.
    Sgx,
    /// An Intel TDX quote.
    Tdx,
}

impl FromStr for Kind {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "snp" => Ok(Self::Snp),
            "sgx" => Ok(Self::Sgx),
            "tdx" => Ok(Self::Tdx),
            _ => Err("the kinds are snp, sgx and tdx"),
        }
    }
}

impl Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Snp => "SEV-SNP",
            Self::Sgx => "SGX",
            Self::Tdx => "TDX",
        })
    }
}

/// What the hardware and its vendor vouch for. What a kind of evidence lacks is `None` or empty.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Claims {
    /// The hardware.
    pub kind: Kind,
    /// The version of the report's or quote's format.
    pub version: u32,
    /// Whether the evidence leads to a test root, and so not to hardware.
    pub simulated: bool,
    /// The name of the root certificate.
    pub root: String,
    /// The platform's key: `PCK`, `VCEK` or `VLEK`.
    pub endorsement_key: &'static str,
    /// MRENCLAVE, MRTD or SNP's launch digest.
    pub measurement: Hex,
    /// TDX's RTMR0 to RTMR3.
    pub rtmrs: Vec<Hex>,
    /// MRSIGNER, or the digest of the key that signed an SNP guest's ID block.
    pub signer: Option<Hex>,
    /// SGX's ISVPRODID.
    pub product_id: Option<u16>,
    /// ISVSVN, or the guest SVN of an SNP guest's ID block.
    pub security_version: Option<u32>,
    /// The 64 bytes that the enclave or guest chose.
    pub report_data: Hex,
    /// Whether the host can read or profile the enclave or guest.
    pub debug: bool,
    /// The SNP privilege level that the report was made for.
    pub vmpl: Option<u32>,
    /// Intel's PPID or AMD's chip id. A provider that uses a VLEK usually hides it.
    pub chip: Option<Hex>,
    /// Intel's verdict on the platform. AMD gives none.
    pub tcb_status: Option<TcbStatus>,
    /// Intel's security advisories that apply to the platform.
    pub advisories: Vec<String>,
    /// Security versions of the platform's parts, by the names that a policy's minimum uses.
    pub tcb: BTreeMap<&'static str, u32>,
    /// Whether the vendor's revocation lists were consulted. Only AMD's can be left out.
    pub revocation_checked: bool,
}

/// Intel's verdict on a platform's firmware and microcode.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum TcbStatus {
    /// Nothing is known against it.
    UpToDate,
    /// The enclave's own code must mitigate some advisories.
    SWHardeningNeeded,
    /// The BIOS settings leave it open to some advisories.
    ConfigurationNeeded,
    /// Both of the above.
    ConfigurationAndSWHardeningNeeded,
    /// An update is missing.
    OutOfDate,
    /// An update is missing, and the BIOS settings need a change.
    OutOfDateConfigurationNeeded,
    /// The TDX module has been updated, but the guest started before that.
    TDRelaunchAdvised,
    /// The same, and the BIOS settings need a change.
    TDRelaunchAdvisedConfigurationNeeded,
    /// Its keys are compromised. No policy accepts this.
    Revoked,
}

impl TcbStatus {
    /// The statuses that a policy can allow.
    pub const ALLOWABLE: [Self; 8] = [
        Self::UpToDate,
        Self::SWHardeningNeeded,
        Self::ConfigurationNeeded,
        Self::ConfigurationAndSWHardeningNeeded,
        Self::OutOfDate,
        Self::OutOfDateConfigurationNeeded,
        Self::TDRelaunchAdvised,
        Self::TDRelaunchAdvisedConfigurationNeeded,
    ];
}

impl Display for TcbStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}
