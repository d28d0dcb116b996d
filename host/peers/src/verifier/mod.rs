//! Checking the access tokens that callers show us (TS 33.501 §13.4.1.1).

mod jwt;
mod keys;
mod refusal;

use std::{
    collections::HashMap,
    fmt,
    sync::{Arc, RwLock},
    time::{SystemTime, UNIX_EPOCH},
};

pub use self::refusal::TokenError;
use self::{
    jwt::{Expected, Grant},
    keys::Keys,
};
use crate::{
    ConfigError, InstanceId, NfType,
    limits::{MAX_TOKEN_BYTES, MAX_VERIFIED_TOKENS},
    sync::{read, write},
};

/// The end of a token's signature. It tells tokens apart, and is far quicker to hash than a token.
type Tail = [u8; 32];

/// Checks bearer tokens against the NRF's public keys. Clones share the keys and the cache.
#[derive(Clone)]
pub struct TokenVerifier(Arc<Shared>);

struct Shared {
    expected: Expected,
    trust: RwLock<Trust>,
}

/// Keys, and the tokens that passed under them.
struct Trust {
    keys: Arc<Keys>,
    verified: HashMap<Tail, (Box<[u8]>, Grant)>,
}

impl TokenVerifier {
    /// Trusts the public keys and certificates in `pem`. A certificate only carries its key: its
    /// dates and issuer are not looked at.
    ///
    /// A token's `aud`, unless empty, must name one of `nf_types` or `instance_ids`. If `issuer` is
    /// given, a token's `iss`, unless empty, must equal it. free5GC leaves both empty.
    pub fn new(
        pem: &[u8],
        nf_types: &[NfType],
        instance_ids: &[InstanceId],
        issuer: Option<&str>,
    ) -> Result<Self, ConfigError> {
        let audiences = nf_types
            .iter()
            .map(NfType::to_string)
            .chain(instance_ids.iter().map(InstanceId::to_string));
        let expected = Expected {
            audiences: audiences.collect(),
            issuer: issuer.map(str::to_owned),
        };
        Ok(Self(Arc::new(Shared {
            expected,
            trust: RwLock::new(Trust::new(pem)?),
        })))
    }

    /// Trusts the keys in `pem` alone from now on, or refuses them and keeps the old ones.
    pub fn replace_keys(&self, pem: &[u8]) -> Result<(), ConfigError> {
        let trust = Trust::new(pem)?;
        *write(&self.0.trust) = trust;
        Ok(())
    }

    /// Checks that the value of an Authorization header grants `scope`, such as `nausf-auth`.
    pub fn verify(
        &self,
        authorization_header: Option<&[u8]>,
        scope: &str,
    ) -> Result<(), TokenError> {
        let token = bearer_token(authorization_header.ok_or(TokenError::Missing)?)?;
        let tail: &Tail = token.last_chunk().ok_or(TokenError::Malformed)?;
        // A clock before 1970 cannot show that a token is still good.
        let now = SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .map_or(f64::INFINITY, |time| time.as_secs_f64());
        let keys = {
            let trust = read(&self.0.trust);
            match trust.verified.get(tail) {
                Some((known, grant)) if **known == *token => return grant.allows(scope, now),
                _ => trust.keys.clone(),
            }
        };
        let grant = jwt::verify(token, &keys, &self.0.expected)?;
        let verdict = grant.allows(scope, now);
        let mut trust = write(&self.0.trust);
        if !grant.has_expired(now) && Arc::ptr_eq(&trust.keys, &keys) {
            trust.make_room(now);
            trust.verified.insert(*tail, (token.into(), grant));
        }
        verdict
    }
}

impl Trust {
    fn new(pem: &[u8]) -> Result<Self, ConfigError> {
        Ok(Self {
            keys: Arc::new(Keys::from_pem(pem)?),
            verified: HashMap::new(),
        })
    }

    fn make_room(&mut self, now: f64) {
        if self.verified.len() >= MAX_VERIFIED_TOKENS {
            self.verified
                .retain(|_, (_, grant)| !grant.has_expired(now));
        }
        if self.verified.len() >= MAX_VERIFIED_TOKENS
            && let Some(any) = self.verified.keys().next().copied()
        {
            self.verified.remove(&any);
        }
    }
}

/// The token in `Bearer <token>` (RFC 6750 §2.1).
fn bearer_token(header: &[u8]) -> Result<&[u8], TokenError> {
    match header.split_at_checked(b"Bearer ".len()) {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case(b"Bearer ") => {
            if token.len() > MAX_TOKEN_BYTES {
                Err(TokenError::TooLarge)
            } else {
                Ok(token.trim_ascii())
            }
        }
        _ => Err(TokenError::Missing),
    }
}

impl fmt::Debug for TokenVerifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TokenVerifier").finish_non_exhaustive()
    }
}
