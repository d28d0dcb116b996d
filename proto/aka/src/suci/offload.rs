//! What comes before and after ECIES, for a caller that runs it on another device.

use super::{DeconcealError, msin};
use crate::identity::{Home, Suci, Supi};

impl<'a> Suci<'a> {
    /// The ephemeral key, the ciphertext and the tag, or `None` for the null scheme. Each is valid
    /// hex of a length that the profile allows.
    pub fn scheme_output(&self) -> Option<[&'a str; 3]> {
        let concealed = self.concealed()?;
        Some([concealed.ephemeral, concealed.ciphertext, concealed.tag])
    }

    /// The SUPI, given what the ciphertext decrypts to.
    pub fn supi_from(&self, plaintext: &[u8]) -> Result<Supi, DeconcealError> {
        let mut digits = [0; msin::MAX_DIGITS];
        let part = match self.home {
            Home::Plmn(_) => msin::decode(plaintext, &mut digits),
            Home::Realm(_) => str::from_utf8(plaintext).ok(),
        };
        part.and_then(|part| self.home.supi(part).ok())
            .ok_or(DeconcealError::BadPlaintext)
    }
}
