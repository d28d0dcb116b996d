//! The names by which a core knows a network function.

use std::{fmt, str::FromStr};

use aws_lc_rs::digest;
use serde::Serialize;

use crate::ConfigError;

/// The network functions that Corekeep can stand in for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum NfType {
    /// Offers `nausf-auth`.
    Ausf,
    /// Offers `nudm-ueau`.
    Udm,
}

impl NfType {
    /// The `NFType` of TS 29.510 §6.1.6.3.3.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Ausf => "AUSF",
            Self::Udm => "UDM",
        }
    }

    /// The name of the service that we offer in this role, which is also its OAuth2 scope.
    pub fn service(self) -> &'static str {
        match self {
            Self::Ausf => "nausf-auth",
            Self::Udm => "nudm-ueau",
        }
    }
}

impl fmt::Display for NfType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// An `NfInstanceId`: a version 4 UUID (TS 29.571 §5.3.2), displayed in lower case.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct InstanceId(u128);

impl InstanceId {
    /// The version and variant fields of RFC 9562 §4, and their values in version 4.
    const FIXED_MASK: u128 = 0xf << 76 | 0b11 << 62;
    const FIXED_BITS: u128 = 0x4 << 76 | 0b10 << 62;

    /// The same id for the same seed, always. Each role and each replica needs its own seed.
    pub fn from_seed(seed: &[u8]) -> Self {
        let mut hash = digest::Context::new(&digest::SHA256);
        hash.update(b"corekeep nf instance id\0");
        hash.update(seed);
        let hash = hash.finish();
        let bits = hash
            .as_ref()
            .iter()
            .take(16)
            .fold(0, |bits, byte| bits << 8 | u128::from(*byte));
        Self(bits & !Self::FIXED_MASK | Self::FIXED_BITS)
    }
}

impl FromStr for InstanceId {
    type Err = ConfigError;

    fn from_str(text: &str) -> Result<Self, ConfigError> {
        u128::from_str_radix(&text.replace('-', ""), 16)
            .ok()
            .map(Self)
            .filter(|id| id.0 & Self::FIXED_MASK == Self::FIXED_BITS)
            .filter(|id| id.to_string().eq_ignore_ascii_case(text))
            .ok_or_else(|| {
                ConfigError::new(
                    "an NF instance id must be a version 4 UUID; make one with \"uuidgen -r\"",
                )
            })
    }
}

impl fmt::Display for InstanceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hex = format!("{:032x}", self.0);
        write!(
            f,
            "{}-{}-{}-{}-{}",
            &hex[..8],
            &hex[8..12],
            &hex[12..16],
            &hex[16..20],
            &hex[20..]
        )
    }
}

impl fmt::Debug for InstanceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A network in a profile, parsed from `MCC-MNC`. It serialises as a `PlmnId`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Plmn {
    mcc: String,
    mnc: String,
}

impl FromStr for Plmn {
    type Err = ConfigError;

    fn from_str(text: &str) -> Result<Self, ConfigError> {
        text.split_once('-')
            .filter(|(mcc, mnc)| mcc.len() == 3 && matches!(mnc.len(), 2 | 3))
            .filter(|(mcc, mnc)| {
                mcc.bytes()
                    .chain(mnc.bytes())
                    .all(|byte| byte.is_ascii_digit())
            })
            .map(|(mcc, mnc)| Self {
                mcc: mcc.into(),
                mnc: mnc.into(),
            })
            .ok_or_else(|| {
                ConfigError::new(
                    "a PLMN is three digits, a hyphen and two or three digits, such as 001-01",
                )
            })
    }
}
