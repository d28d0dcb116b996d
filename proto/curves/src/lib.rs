//! Diffie-Hellman for one secret scalar and many public points, which is the shape of SUCI
//! deconcealment: [`x25519`] serves ECIES Profile A and [`p256`] Profile B (3GPP TS 33.501, C.3.4).
//!
//! Nothing here allocates or does I/O, and no branch or address depends on a secret key.

mod backend;
pub mod p256;
mod shared_secret;
pub mod x25519;

pub use backend::Backend;
pub use shared_secret::SharedSecret;
