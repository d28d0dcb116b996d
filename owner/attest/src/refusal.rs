//! Why evidence was refused.

use std::fmt::{self, Display};

/// A reason may quote hostile input, so it is cut to this many characters.
const MAX_REASON_CHARS: usize = 1000;

/// The check that failed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Check {
    /// The evidence is truncated or oversized.
    Size,
    /// The evidence is malformed, or of another kind or an unknown version.
    Format,
    /// Collateral is missing, malformed, altered or for another platform.
    Collateral,
    /// A chain does not end in a pinned root.
    Root,
    /// A certificate was not issued by the next in its chain, or not for this use.
    Chain,
    /// A certificate, list or statement has expired or is not yet valid.
    Dates,
    /// The vendor has revoked a certificate or the platform's TCB.
    Revocation,
    /// The evidence is not as the hardware signed it.
    Signature,
    /// The quote was not made by Intel's quoting enclave or TDX module.
    QuotingEnclave,
    /// Intel's verdict on the platform is not among those allowed.
    TcbStatus,
    /// A firmware version is below the policy's minimum.
    TcbMinimum,
    /// The host can look inside.
    Debug,
    /// The guest can be migrated, or has another unsafe or unknown attribute.
    Attributes,
    /// The report was asked for at another privilege level.
    Vmpl,
    /// Other code was launched.
    Measurement,
    /// A TDX run-time measurement register differs.
    Rtmr,
    /// The code has another signer or product id.
    Signer,
    /// The code's security version is too low.
    Version,
    /// The evidence comes from another processor.
    Chip,
    /// The evidence answers another challenge.
    ReportData,
}

impl Check {
    /// The name in messages and JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Size => "size",
            Self::Format => "format",
            Self::Collateral => "collateral",
            Self::Root => "root",
            Self::Chain => "chain",
            Self::Dates => "dates",
            Self::Revocation => "revocation",
            Self::Signature => "signature",
            Self::QuotingEnclave => "quoting-enclave",
            Self::TcbStatus => "tcb-status",
            Self::TcbMinimum => "tcb-minimum",
            Self::Debug => "debug",
            Self::Attributes => "attributes",
            Self::Vmpl => "vmpl",
            Self::Measurement => "measurement",
            Self::Rtmr => "rtmr",
            Self::Signer => "signer",
            Self::Version => "version",
            Self::Chip => "chip",
            Self::ReportData => "report-data",
        }
    }
}

impl Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// Evidence that must not be trusted.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("the {check} check failed: {reason}")]
pub struct Refusal {
    /// The first check that failed.
    pub check: Check,
    /// What it found, on one line that is safe to print.
    pub reason: String,
}

impl Refusal {
    pub(crate) fn new(check: Check, reason: impl Display) -> Self {
        let reason = reason
            .to_string()
            .chars()
            .take(MAX_REASON_CHARS)
            .map(|c| if matches!(c, ' '..='~') { c } else { '?' })
            .collect();
        Self { check, reason }
    }
}

/// A [`Refusal`] by the named [`Check`], with a formatted reason.
macro_rules! refusal {
    ($check:ident, $($reason:tt)+) => {
        $crate::Refusal::new($crate::Check::$check, format_args!($($reason)+))
    };
}

/// Returns a [`refusal!`] unless the condition holds.
macro_rules! require {
    ($holds:expr, $($refusal:tt)+) => {
        if !$holds {
            return Err($crate::refusal::refusal!($($refusal)+));
        }
    };
}

pub(crate) use {refusal, require};
