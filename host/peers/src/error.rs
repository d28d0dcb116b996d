//! What can go wrong with a setting or a call.

use std::{fmt::Display, sync::Arc};

use http::StatusCode;

use crate::limits::MAX_EXCERPT_CHARS;

/// A setting, certificate or key that cannot be used. The message says why.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(String);

impl ConfigError {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }
}

/// Why a call brought no response.
///
/// `peer` is a scheme, host and port. No variant holds a path, because paths hold SUPIs.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "each variant's message shows its fields")]
pub enum PeerError {
    /// A limit of ours was reached, and nothing was sent.
    #[error("too many calls to {peer} are in progress")]
    Busy { peer: Arc<str> },
    /// The deadline passed. The peer may have processed the request.
    #[error("{peer} did not answer in time")]
    Timeout { peer: Arc<str> },
    /// The peer did not process the request.
    #[error("cannot reach {peer}: {cause}")]
    Unreachable { peer: Arc<str>, cause: String },
    /// The stream or the connection failed. The peer may have processed the request.
    #[error("the call to {peer} broke off: {cause}")]
    Broken { peer: Arc<str>, cause: String },
    /// The body of the response is over the limit.
    #[error("the answer from {peer} is larger than {limit} bytes")]
    TooLarge { peer: Arc<str>, limit: usize },
    /// The NRF refused a request. The status is not about any subscriber: never pass it on.
    #[error("{peer} refused {what} with status {}: \"{detail}\"", status.as_u16())]
    Refused {
        peer: Arc<str>,
        what: &'static str,
        status: StatusCode,
        detail: String,
    },
    /// The NRF's answer cannot be read.
    #[error("{peer} answered {what} with a body that does not follow TS 29.510")]
    Malformed { peer: Arc<str>, what: &'static str },
    /// Discovery worked, and found no UDM but ourselves.
    #[error(
        "the NRF at {peer} knows no other UDM that offers nudm-ueau; start one, or configure its address"
    )]
    NoUdm { peer: Arc<str> },
    /// The request cannot be sent to anyone.
    #[error("cannot send the request: {0}")]
    InvalidRequest(&'static str),
}

/// Makes text that a peer chose, in whole or in part, safe for one line of a log.
pub(crate) fn excerpt(text: impl Display) -> String {
    text.to_string()
        .escape_default()
        .take(MAX_EXCERPT_CHARS)
        .collect()
}
