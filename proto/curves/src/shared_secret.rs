//! The result of a key agreement.

use core::fmt;

use zeroize::ZeroizeOnDrop;

/// A raw Diffie-Hellman secret, to be fed to a key derivation function. Wiped on drop.
#[derive(ZeroizeOnDrop)]
pub struct SharedSecret(pub(crate) [u8; 32]);

impl SharedSecret {
    /// The shared point's first coordinate: little-endian for X25519, big-endian for P-256.
    pub fn as_bytes(&self) -> &[u8; 32] {
        &self.0
    }
}

impl fmt::Debug for SharedSecret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SharedSecret").finish_non_exhaustive()
    }
}
