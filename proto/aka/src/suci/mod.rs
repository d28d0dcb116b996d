//! Concealing a SUPI and getting it back (TS 33.501 6.12 and Annex C).

mod conceal;
mod deconceal;
mod ecies;
mod home_key;
mod msin;
mod offload;

pub use conceal::{ConcealError, conceal};
pub use deconceal::{DeconcealError, deconceal, deconceal_batch};
pub(crate) use ecies::TAG_LEN;
pub use home_key::{HomeKey, HomeKeyError, HomePublicKey, Profile};
