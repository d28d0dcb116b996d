//! A host and its owner on different machines.

mod address;
pub mod owner;
pub mod relay;
pub mod sealed;
mod seats;
pub mod tls;

pub use address::Address;
pub use seats::Seats;
