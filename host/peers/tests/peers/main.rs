//! The crate's behaviour against mock peers on loopback.

mod client;
mod mock;
mod nrf;
mod pki;
mod settings;
mod tls;
mod udm;
mod verifier;
