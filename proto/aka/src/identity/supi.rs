use std::fmt;
use std::str::FromStr;

use super::{IdentityError, Plmn, is_digits};

const IMSI_PREFIX: &str = "imsi-";
const NAI_PREFIX: &str = "nai-";

/// A subscription permanent identifier (TS 23.003 2.2A): `imsi-` and 6 to 15 digits, or
/// `nai-user@realm`. It is held inline, and ordered as its text is.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Supi {
    /// UTF-8, then zeros.
    text: [u8; Self::MAX_LEN],
    len: usize,
}

impl Supi {
    /// The longest NAI, in bytes (RFC 7542 2.3).
    pub const MAX_NAI_LEN: usize = 253;
    /// The longest that [`as_str`](Self::as_str) gets, in bytes.
    pub const MAX_LEN: usize = NAI_PREFIX.len() + Self::MAX_NAI_LEN;

    /// From an IMSI's digits, without a prefix.
    pub fn from_imsi(digits: &str) -> Result<Self, IdentityError> {
        if !is_digits(digits, 6..=15) {
            return Err(IdentityError::Imsi);
        }
        Ok(Self::join(&[IMSI_PREFIX, digits]))
    }

    /// From a network and the digits that follow its codes in an IMSI.
    pub fn from_msin(home: &Plmn, msin: &str) -> Result<Self, IdentityError> {
        let home = home.digits();
        if !is_digits(msin, 1..=15 - home.len()) {
            return Err(IdentityError::Imsi);
        }
        Ok(Self::join(&[IMSI_PREFIX, home, msin]))
    }

    /// From the two halves of a NAI.
    pub fn from_nai(user: &str, realm: &str) -> Result<Self, IdentityError> {
        if user.len() + 1 + realm.len() > Self::MAX_NAI_LEN || !is_user(user) || !is_realm(realm) {
            return Err(IdentityError::Nai);
        }
        Ok(Self::join(&[NAI_PREFIX, user, "@", realm]))
    }

    /// The text with its prefix, as the service-based interfaces carry it.
    pub fn as_str(&self) -> &str {
        str::from_utf8(&self.text[..self.len]).unwrap_or_default()
    }

    /// The IMSI's digits or the NAI, as key derivations take it (TS 33.501 A.7.0).
    pub fn bare(&self) -> &str {
        self.as_str().split_once('-').map_or("", |(_, bare)| bare)
    }

    /// The digits, if this is an IMSI.
    pub fn imsi(&self) -> Option<&str> {
        self.as_str().strip_prefix(IMSI_PREFIX)
    }

    /// The user name and the realm, if this is a NAI.
    pub fn nai(&self) -> Option<(&str, &str)> {
        self.as_str().strip_prefix(NAI_PREFIX)?.split_once('@')
    }

    /// The parts have been checked, their total length included.
    fn join(parts: &[&str]) -> Self {
        let mut supi = Self {
            text: [0; Self::MAX_LEN],
            len: 0,
        };
        for part in parts {
            supi.text[supi.len..supi.len + part.len()].copy_from_slice(part.as_bytes());
            supi.len += part.len();
        }
        supi
    }
}

impl FromStr for Supi {
    type Err = IdentityError;

    fn from_str(text: &str) -> Result<Self, IdentityError> {
        if let Some(digits) = text.strip_prefix(IMSI_PREFIX) {
            return Self::from_imsi(digits);
        }
        let nai = text.strip_prefix(NAI_PREFIX).ok_or(IdentityError::Prefix)?;
        let (user, realm) = nai.split_once('@').ok_or(IdentityError::Nai)?;
        Self::from_nai(user, realm)
    }
}

impl fmt::Display for Supi {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl fmt::Debug for Supi {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Supi({})", self.as_str())
    }
}

/// The characters of `utf8-username` (RFC 7542 2.2). None needs escaping in JSON or ends a line.
fn is_user(text: &str) -> bool {
    !text.is_empty()
        && text
            .chars()
            .all(|c| is_letter(c) || ".!#$%&'*+-/=?^_`{|}~".contains(c))
}

/// `utf8-realm` (RFC 7542 2.2), except that one label is enough.
pub(super) fn is_realm(text: &str) -> bool {
    text.len() < Supi::MAX_NAI_LEN
        && text.split('.').all(|label| {
            label.starts_with(is_letter)
                && label.ends_with(is_letter)
                && label.chars().all(|c| is_letter(c) || c == '-')
        })
}

fn is_letter(c: char) -> bool {
    c.is_ascii_alphanumeric() || !(c.is_ascii() || c.is_control() || c.is_whitespace())
}
