//! ECDH on NIST P-256. The RustCrypto `p256` crate does the arithmetic, a point at a time.

use core::fmt;

use ::p256::elliptic_curve::sec1::ToSec1Point;
use zeroize::Zeroizing;

use crate::{Backend, SharedSecret};

/// More than the stack that an agreement uses.
const WIPED_STACK: usize = 14 * 1024;

/// A P-256 private key. Wiped on drop.
#[derive(Clone)]
pub struct SecretKey(::p256::SecretKey);

impl SecretKey {
    /// Reads a big-endian scalar, or `None` if it is zero or not below the group's order.
    pub fn from_bytes(bytes: &[u8; 32]) -> Option<Self> {
        ::p256::SecretKey::from_bytes(bytes.into()).ok().map(Self)
    }

    /// The big-endian scalar.
    pub fn to_bytes(&self) -> Zeroizing<[u8; 32]> {
        let scalar = Zeroizing::new(self.0.to_bytes());
        let mut bytes = Zeroizing::new([0; 32]);
        bytes.copy_from_slice(&scalar);
        bytes
    }

    /// The public key in compressed form (SEC 1, 2.3.3).
    pub fn public_key_compressed(&self) -> [u8; 33] {
        let mut bytes = [0; 33];
        bytes.copy_from_slice(self.0.public_key().to_sec1_point(true).as_bytes());
        bytes
    }

    /// The public key in uncompressed form (SEC 1, 2.3.3).
    pub fn public_key_uncompressed(&self) -> [u8; 65] {
        let mut bytes = [0; 65];
        bytes.copy_from_slice(self.0.public_key().to_sec1_point(false).as_bytes());
        bytes
    }

    /// The secret shared with a peer, or `None` unless `sec1_point` is a point of the curve in
    /// compressed or uncompressed form.
    pub fn agree(&self, sec1_point: &[u8]) -> Option<SharedSecret> {
        let mut secret = SharedSecret([0; 32]);
        self.multiply(sec1_point, &mut secret)?;
        Some(secret)
    }

    /// Calls `each` with the index of every point, in order, and what [`agree`](Self::agree) gives
    /// for it. All back ends run the same code for this curve.
    pub fn agree_batch(
        &self,
        _backend: Backend,
        points: &[&[u8]],
        mut each: impl FnMut(usize, Option<&SharedSecret>),
    ) {
        let mut secret = SharedSecret([0; 32]);
        for (index, point) in points.iter().enumerate() {
            each(index, self.multiply(point, &mut secret).map(|()| &secret));
        }
    }

    /// Writes in place, because moving a secret leaves a copy behind.
    fn multiply(&self, sec1_point: &[u8], secret: &mut SharedSecret) -> Option<()> {
        let outcome = self.multiply_unwiped(sec1_point, secret);
        zeroize::zeroize_stack::<WIPED_STACK>();
        outcome
    }

    #[inline(never)]
    fn multiply_unwiped(&self, sec1_point: &[u8], secret: &mut SharedSecret) -> Option<()> {
        // The parser would also take the "compact" form, tag 5, which SEC 1 does not define.
        if !matches!(sec1_point, [2..=4, ..]) {
            return None;
        }
        let peer = ::p256::PublicKey::from_sec1_bytes(sec1_point).ok()?;
        let scalar = Zeroizing::new(self.0.to_nonzero_scalar());
        let shared = ::p256::ecdh::diffie_hellman(&*scalar, peer.as_affine());
        secret.0.copy_from_slice(shared.raw_secret_bytes());
        Some(())
    }
}

impl fmt::Debug for SecretKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SecretKey").finish_non_exhaustive()
    }
}
