//! A token's signature (RFC 7515) and its claims (TS 29.510 §6.3.5.2.4).

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use serde::{
    Deserialize,
    de::{DeserializeOwned, IgnoredAny},
};

use super::{TokenError, keys::Keys};
use crate::limits::MAX_CLOCK_SKEW;

/// Whom a token must be for, and from.
pub(super) struct Expected {
    pub audiences: Vec<String>,
    pub issuer: Option<String>,
}

/// What is left to check, on each use, of a token whose signature, issuer and audience are good.
pub(super) struct Grant {
    scopes: String,
    not_before: f64,
    expires: f64,
}

#[derive(Deserialize)]
struct Header {
    alg: String,
    /// Extensions that must be understood. We understand none.
    crit: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Claims {
    iss: Option<String>,
    aud: Option<Audience>,
    scope: Option<String>,
    nbf: Option<f64>,
    exp: f64,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Audience {
    One(String),
    Many(Vec<String>),
}

/// The claims are not parsed until the signature has passed.
pub(super) fn verify(token: &[u8], keys: &Keys, expected: &Expected) -> Result<Grant, TokenError> {
    let mut parts = token.split(|byte| *byte == b'.');
    let (Some(header), Some(claims), Some(signature), None) =
        (parts.next(), parts.next(), parts.next(), parts.next())
    else {
        return Err(TokenError::Malformed);
    };
    let signed = &token[..header.len() + 1 + claims.len()];
    let header: Header = parse(header)?;
    if header.crit.is_some() {
        return Err(TokenError::Malformed);
    }
    keys.verify(&header.alg, signed, &decode(signature)?)?;

    let claims: Claims = parse(claims)?;
    if let (Some(wanted), Some(issuer)) = (&expected.issuer, &claims.iss)
        && !issuer.is_empty()
        && !issuer.eq_ignore_ascii_case(wanted)
    {
        return Err(TokenError::Issuer);
    }
    let audiences = match &claims.aud {
        Some(Audience::One(one)) if !one.is_empty() => std::slice::from_ref(one),
        Some(Audience::Many(many)) => many,
        _ => &[],
    };
    let is_ours = |audience: &String| {
        expected
            .audiences
            .iter()
            .any(|ours| ours.eq_ignore_ascii_case(audience))
    };
    if !audiences.is_empty() && !audiences.iter().any(is_ours) {
        return Err(TokenError::Audience);
    }
    Ok(Grant {
        scopes: claims.scope.unwrap_or_default(),
        not_before: claims.nbf.unwrap_or(0.0),
        expires: claims.exp,
    })
}

impl Grant {
    /// `now` is in seconds since 1970.
    pub fn allows(&self, scope: &str, now: f64) -> Result<(), TokenError> {
        if self.has_expired(now) {
            Err(TokenError::Expired)
        } else if now + MAX_CLOCK_SKEW.as_secs_f64() < self.not_before {
            Err(TokenError::NotYetValid)
        } else if self
            .scopes
            .split(' ')
            .any(|granted| !granted.is_empty() && granted == scope)
        {
            Ok(())
        } else {
            Err(TokenError::Scope)
        }
    }

    pub fn has_expired(&self, now: f64) -> bool {
        now >= self.expires
    }
}

fn parse<T: DeserializeOwned>(part: &[u8]) -> Result<T, TokenError> {
    serde_json::from_slice(&decode(part)?).map_err(|_| TokenError::Malformed)
}

fn decode(part: &[u8]) -> Result<Vec<u8>, TokenError> {
    URL_SAFE_NO_PAD
        .decode(part)
        .map_err(|_| TokenError::Malformed)
}
