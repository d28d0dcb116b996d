//! EAP-AKA' (RFC 9048, on RFC 4187) as 5G uses it (TS 33.501 6.1.3.1, Annex F).
//!
//! The SUPI is known before EAP begins, so an exchange is one [`Challenge`], one response for
//! [`check_response`], and [`success`] or [`failure`]. There are no identity rounds, pseudonyms,
//! fast re-authentication or notifications.

mod keys;
pub(crate) mod packet;
mod server;

pub use keys::{KAut, MasterKey};
pub use packet::Packet;
pub use server::{Challenge, Outcome, check_response, failure, success};

/// Why an EAP packet ends its exchange.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EapError {
    /// A length is wrong, or the packet is cut short.
    #[error("the EAP packet is malformed")]
    Malformed,
    /// The packet has a code, type or subtype that has no place here.
    #[error("the EAP packet is not of a kind that this exchange expects")]
    Unexpected,
    /// The packet answers another request.
    #[error("the EAP response has another identifier than the challenge")]
    WrongIdentifier,
    /// The phone does not do EAP-AKA'.
    #[error("the phone declined EAP-AKA' with a Nak")]
    Nak,
    /// The phone found AUTN or the network's name wrong.
    #[error(
        "the phone rejected the network's challenge; its keys or the serving network name differ"
    )]
    AuthenticationReject,
    /// The phone could not process the challenge, and gave this code (RFC 4187 10.20).
    #[error("the phone could not process the challenge (client error {0})")]
    ClientError(u16),
    /// The other end asks for a key derivation function that RFC 9048 does not define.
    #[error("the EAP packet asks for an unsupported key derivation function")]
    UnsupportedKdf,
    /// An attribute of this type may not be skipped, and has no place in the packet.
    #[error("the EAP packet has an unknown or misplaced attribute of type {0}")]
    UnknownAttribute(u8),
    /// An attribute of this type appears twice.
    #[error("the EAP packet repeats the attribute of type {0}")]
    DuplicateAttribute(u8),
    /// The packet needs an attribute of this type.
    #[error("the EAP packet lacks the attribute of type {0}")]
    MissingAttribute(u8),
    /// AT_MAC does not match.
    #[error("the EAP packet has a wrong MAC")]
    WrongMac,
    /// AT_MAC matches, but AT_RES does not.
    #[error("the EAP response has a wrong RES")]
    WrongRes,
}
