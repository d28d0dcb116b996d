//! The random keys that a migration leaves in another core's database.
//!
//! Their OP is a hash of their K. That makes them no easier to guess, and lets any deployment
//! recognise them in any copy, with no mark that an edit could lose. So they are never taken for
//! a card's real keys.

use corekeep_aka::{Credentials, Milenage};
use sha2::{Digest, Sha256};

/// The OP that makes a random `k` a decoy.
pub fn decoy_op(k: &[u8; 16]) -> [u8; 16] {
    let hash = Sha256::new_with_prefix("corekeep decoy")
        .chain_update(k)
        .finalize();
    std::array::from_fn(|i| hash[i])
}

/// Whether a migration made these keys up.
pub fn is_decoy(credentials: &Credentials) -> bool {
    match credentials {
        Credentials::Milenage(keys) => *keys == Milenage::from_op(keys.k(), &decoy_op(keys.k())),
        Credentials::Tuak(_) => false,
    }
}
