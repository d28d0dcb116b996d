//! X25519 (RFC 7748).

mod field;

use zeroize::{ZeroizeOnDrop, Zeroizing};

use crate::{Backend, SharedSecret};
use field::Fe;

/// How many points share one inversion.
pub const BATCH: usize = 64;

/// An X25519 private key. Wiped on drop.
#[derive(Clone, ZeroizeOnDrop)]
pub struct SecretKey([u8; 32]);

impl core::fmt::Debug for SecretKey {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_struct("SecretKey").finish_non_exhaustive()
    }
}

impl SecretKey {
    /// Takes any 32 bytes as a key.
    pub fn from_bytes(bytes: &[u8; 32]) -> Self {
        Self(*bytes)
    }

    /// The bytes as they were given, unclamped.
    pub fn to_bytes(&self) -> Zeroizing<[u8; 32]> {
        Zeroizing::new(self.0)
    }

    /// The public key.
    pub fn public_key(&self) -> [u8; 32] {
        let mut base = [0; 32];
        base[0] = 9;
        self.multiply(&base)
    }

    /// The secret shared with a peer, or `None` if it is all zero.
    pub fn agree(&self, point: &[u8; 32]) -> Option<SharedSecret> {
        let secret = SharedSecret(self.multiply(point));
        (secret.0.iter().fold(0, |any, byte| any | byte) != 0).then_some(secret)
    }

    /// Calls `each` with the index of every point, in order, and its shared secret.
    pub fn agree_batch(
        &self,
        _backend: Backend,
        points: &[[u8; 32]],
        mut each: impl FnMut(usize, Option<&SharedSecret>),
    ) {
        for (index, point) in points.iter().enumerate() {
            each(index, self.agree(point).as_ref());
        }
    }

    fn multiply(&self, point: &[u8; 32]) -> [u8; 32] {
        let mut k = self.to_bytes();
        k[0] &= 248;
        k[31] = k[31] & 127 | 64;
        let u = Fe::from_bytes(point);
        let (mut x2, mut z2, mut x3, mut z3) = (Fe::ONE, Fe::ZERO, u, Fe::ONE);
        let mut previous = 0;
        for i in (0..255).rev() {
            let bit = k[i / 8] >> (i % 8) & 1;
            let swap = subtle::Choice::from(bit ^ previous);
            previous = bit;
            (x2, x3) = (x2.select(x3, swap), x3.select(x2, swap));
            (z2, z3) = (z2.select(z3, swap), z3.select(z2, swap));
            let (a, b) = (x2.add(z2), x2.sub(z2));
            let (da, cb) = (x3.sub(z3).mul(a), x3.add(z3).mul(b));
            let (aa, bb) = (a.square(), b.square());
            let e = aa.sub(bb);
            (x3, z3) = (da.add(cb).square(), da.sub(cb).square().mul(u));
            (x2, z2) = (aa.mul(bb), e.mul(aa.add(e.mul(Fe([121665, 0, 0, 0, 0])))));
        }
        x2.mul(z2.invert()).to_bytes()
    }
}
