//! A simulated card and phone, for tests, demonstrations and load.

mod phone;
mod usim;

pub use phone::{AkaAnswer, EapAnswer, Phone};
pub use usim::{Usim, UsimError};
