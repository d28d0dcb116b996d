//! How Corekeep talks to, and trusts, the rest of a 5G core.
//!
//! | Type | Job |
//! |---|---|
//! | [`Tls`] | Our certificate and the authorities that we trust, replaceable while serving. |
//! | [`Client`] | Pooled HTTP/2 calls, each with a deadline. |
//! | [`Nrf`] | One network function's view of the NRF: its [`Registration`] and its access tokens. |
//! | [`Udm`] | Nudm_UEAuthentication calls to a fixed, discovered or SCP-chosen UDM. |
//! | [`TokenVerifier`] | Checks the access tokens that callers show us. |
//!
//! Everything takes bytes, never paths. Only a peer given by name touches the file system, through
//! the C library's resolver. Every ceiling is in [`limits`] or [`ClientConfig`]. Only a
//! [`Registration`] keeps a timer running while no call is in progress.

#![forbid(unsafe_code)]

mod api_root;
mod cached;
mod client;
mod error;
mod identity;
pub mod limits;
mod nrf;
mod route;
mod sync;
mod tls;
mod udm;
mod verifier;

pub use api_root::{ApiRoot, Host};
pub use client::{Client, ClientConfig};
pub use error::{ConfigError, PeerError};
pub use identity::{InstanceId, NfType, Plmn};
pub use nrf::{
    Nrf, NrfConfig, OAuth2, Profile, Registration, RegistrationState, RegistrationStatus,
};
pub use route::Route;
pub use tls::{Tls, TlsMaterial};
pub use udm::{Udm, UdmConfig, UdmLocation};
pub use verifier::{TokenError, TokenVerifier};
