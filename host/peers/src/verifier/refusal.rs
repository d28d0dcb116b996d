//! Why a token was refused, and how to tell the caller (RFC 6750 §3).

use http::{HeaderValue, StatusCode};

/// Why a request's access token was refused. The message repeats nothing from the token.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "each variant's message describes it")]
pub enum TokenError {
    #[error("the request has no bearer token")]
    Missing,
    #[error("the access token is too large")]
    TooLarge,
    #[error("the access token is not a signed JWT with an expiry")]
    Malformed,
    #[error("the access token's algorithm is not RS256/384/512, PS256/384/512 or ES256/384")]
    Algorithm,
    #[error("the access token is not signed by a trusted NRF")]
    Signature,
    #[error("the access token has expired")]
    Expired,
    #[error("the access token is not valid yet")]
    NotYetValid,
    #[error("the access token is from another issuer")]
    Issuer,
    #[error("the access token is for another network function")]
    Audience,
    #[error("the access token's scope does not include this service")]
    Scope,
}

impl TokenError {
    /// 403 for a good token that lacks the scope, and 401 otherwise.
    pub fn status(self) -> StatusCode {
        match self {
            Self::Scope => StatusCode::FORBIDDEN,
            _ => StatusCode::UNAUTHORIZED,
        }
    }

    /// The value of the response's WWW-Authenticate header.
    pub fn www_authenticate(self) -> HeaderValue {
        HeaderValue::from_static(match self {
            Self::Missing => r#"Bearer realm="corekeep""#,
            Self::Scope => r#"Bearer realm="corekeep", error="insufficient_scope""#,
            _ => r#"Bearer realm="corekeep", error="invalid_token""#,
        })
    }

    /// A `cause` for the response's ProblemDetails, and a label for metrics. The names are our own.
    pub fn cause(self) -> &'static str {
        match self {
            Self::Missing => "ACCESS_TOKEN_MISSING",
            Self::Expired => "ACCESS_TOKEN_EXPIRED",
            Self::Scope => "INSUFFICIENT_SCOPE",
            _ => "ACCESS_TOKEN_INVALID",
        }
    }
}
