//! Why the authentication enclave refused a call.

use corekeep_aka::DeconcealError;
use serde::{Deserialize, Serialize};

use crate::seal::OpenError;

/// A refused call. It names no subscriber and affects no other call in its batch.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Refusal {
    #[error("the enclave could not read the call")]
    Malformed,
    #[error("the owner did not give this enclave the role that the call needs")]
    WrongRole,
    #[error("the identity is neither a SUPI nor a SUCI")]
    MalformedIdentity,
    #[error("the subscriber is not of a home network")]
    ForeignSubscriber,
    #[error("the serving network is not allowed")]
    ServingNetwork,
    #[error("there is no home network key with the SUCI's key id")]
    UnknownHomeKey,
    #[error("the home network key with the SUCI's key id has the other profile")]
    WrongProfile,
    #[error("the SUCI's ephemeral key is not a usable point")]
    BadPoint,
    #[error("the SUCI's tag is wrong")]
    BadTag,
    #[error("the SUCI does not conceal an identity")]
    BadPlaintext,
    #[error("the subscriber's record does not open: {0}")]
    Record(OpenError),
    #[error("the subscriber's record is from before the last resealing")]
    StaleRecord,
    #[error("the owner has revoked the subscriber's record")]
    Revoked,
    #[error("the subscriber is suspended")]
    Suspended,
    #[error("the AUTS is not from the subscriber's card")]
    BadAuts,
    #[error("the owner does not allow vectors to leave the enclave")]
    ExportForbidden,
    #[error("the owner does not allow KSEAF to leave the enclaves")]
    KseafForbidden,
    #[error("the peer is not an enclave that this owner certified for its role")]
    Stranger,
    #[error("the sealed secret was altered, is for another enclave, or has been used")]
    BadParcel,
    #[error("this run of the enclave did not seal the context")]
    ForeignContext,
    #[error("the context has been used")]
    UsedContext,
    #[error("the context has been overtaken by too many newer ones")]
    ExpiredContext,
    #[error("the sealed KAMF does not open")]
    BadKamf,
}

impl From<DeconcealError> for Refusal {
    fn from(error: DeconcealError) -> Self {
        match error {
            DeconcealError::UnknownKeyId => Self::UnknownHomeKey,
            DeconcealError::WrongProfile => Self::WrongProfile,
            DeconcealError::BadPoint => Self::BadPoint,
            DeconcealError::BadTag => Self::BadTag,
            DeconcealError::BadPlaintext => Self::BadPlaintext,
        }
    }
}
