//! What the home network knows of one subscription.

use std::fmt;
use std::str::FromStr;

use crate::{Credentials, Supi};

/// A subscription's authentication data, apart from its SQN. Keys are compared in constant time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Subscriber {
    /// Who it is.
    pub supi: Supi,
    /// How it authenticates.
    pub method: Method,
    /// The keys that its card holds.
    pub credentials: Credentials,
    /// The authentication management field (TS 33.102 Annex H). Vectors always carry it with the
    /// separation bit set.
    pub amf: [u8; 2],
}

impl Subscriber {
    /// The separation bit alone.
    pub const DEFAULT_AMF: [u8; 2] = [0x80, 0x00];
}

/// A primary authentication method (TS 33.501 6.1.3).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Method {
    /// `5g-aka`.
    #[default]
    FiveGAka,
    /// `eap-aka-prime`.
    EapAkaPrime,
}

impl Method {
    /// The name that [`FromStr`] takes.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::FiveGAka => "5g-aka",
            Self::EapAkaPrime => "eap-aka-prime",
        }
    }
}

impl FromStr for Method {
    type Err = UnknownMethod;

    fn from_str(text: &str) -> Result<Self, UnknownMethod> {
        [Self::FiveGAka, Self::EapAkaPrime]
            .into_iter()
            .find(|method| method.as_str() == text)
            .ok_or(UnknownMethod)
    }
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// The text names no [`Method`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("an authentication method is \"5g-aka\" or \"eap-aka-prime\"")]
pub struct UnknownMethod;
