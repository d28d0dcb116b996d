//! Diffie-Hellman for one secret scalar and many public points, which is the shape of SUCI
//! deconcealment: [`x25519`] serves ECIES Profile A and [`p256`] Profile B (3GPP TS 33.501, C.3.4).
//!
//! Nothing here allocates or does I/O. An agreement takes less than 24 KiB of stack and wipes what
//! it used. In X25519 no branch or address depends on the secret key, which a test checks under
//! valgrind; P-256 relies on the `p256` crate for the same.

mod backend;
pub mod p256;
mod shared_secret;
pub mod x25519;

pub use backend::Backend;
pub use shared_secret::SharedSecret;
