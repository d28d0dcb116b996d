use std::fmt;
use std::str::FromStr;

use super::{IdentityError, Supi, is_digits};

/// A mobile network's country and network codes (TS 23.003 2.2), written `001-01`.
///
/// `001-01` and `001-001` are different networks.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Plmn {
    digits: [u8; 6],
    len: usize,
}

impl Plmn {
    /// From a three-digit MCC and a two- or three-digit MNC.
    pub fn new(mcc: &str, mnc: &str) -> Result<Self, IdentityError> {
        if !is_digits(mcc, 3..=3) || !is_digits(mnc, 2..=3) {
            return Err(IdentityError::Plmn);
        }
        let (mut digits, len) = ([0; 6], 3 + mnc.len());
        digits[..3].copy_from_slice(mcc.as_bytes());
        digits[3..len].copy_from_slice(mnc.as_bytes());
        Ok(Self { digits, len })
    }

    /// The mobile country code.
    pub fn mcc(&self) -> &str {
        &self.digits()[..3]
    }

    /// The mobile network code, with as many digits as it was given.
    pub fn mnc(&self) -> &str {
        &self.digits()[3..]
    }

    /// The MCC and MNC together, as an IMSI of this network begins.
    pub fn digits(&self) -> &str {
        str::from_utf8(&self.digits[..self.len]).unwrap_or_default()
    }

    /// Whether `supi` is an IMSI of this network. A NAI belongs to no PLMN.
    pub fn contains(&self, supi: &Supi) -> bool {
        self.msin(supi).is_some()
    }

    /// The digits of `supi` that follow the MCC and MNC, if it is an IMSI of this network.
    pub fn msin<'a>(&self, supi: &'a Supi) -> Option<&'a str> {
        supi.imsi()?
            .strip_prefix(self.digits())
            .filter(|msin| !msin.is_empty())
    }

    /// This network's serving network name (TS 24.501 9.12.1).
    pub fn serving_network_name(&self) -> String {
        format!("5G:mnc{:0>3}.mcc{}.3gppnetwork.org", self.mnc(), self.mcc())
    }
}

impl FromStr for Plmn {
    type Err = IdentityError;

    fn from_str(text: &str) -> Result<Self, IdentityError> {
        let (mcc, mnc) = text.split_once('-').ok_or(IdentityError::Plmn)?;
        Self::new(mcc, mnc)
    }
}

impl fmt::Display for Plmn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.mcc(), self.mnc())
    }
}

impl fmt::Debug for Plmn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Plmn({self})")
    }
}
