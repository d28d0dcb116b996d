//! Names of subscribers and networks, in the text forms of the service-based interfaces
//! (TS 29.571 5.3.2, TS 29.503 Annex C).

mod plmn;
mod serving_network;
mod suci;
mod supi;

pub use plmn::Plmn;
pub use serving_network::ServingNetwork;
pub use suci::Suci;
pub(crate) use suci::{Concealed, Home, Output, USER_ID_LABEL, is_routing_indicator};
pub use supi::Supi;

/// Whatever an AMF may send as `supiOrSuci`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(clippy::large_enum_variant, reason = "boxing the SUPI would allocate")]
pub enum Identity<'a> {
    /// A permanent identifier, in the clear.
    Supi(Supi),
    /// A concealed identifier.
    Suci(Suci<'a>),
}

impl<'a> Identity<'a> {
    /// Parses `suci-…`, `imsi-…`, `nai-…`, or the bare IMSI that older AMFs send.
    pub fn parse(text: &'a str) -> Result<Self, IdentityError> {
        if text.starts_with("suci-") {
            Suci::parse(text).map(Self::Suci)
        } else if is_digits(text, 1..=usize::MAX) {
            Supi::from_imsi(text).map(Self::Supi)
        } else {
            text.parse().map(Self::Supi)
        }
    }
}

/// Why a name was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum IdentityError {
    /// The text starts with no prefix that the parser knows.
    #[error("an identity starts with \"imsi-\" or \"nai-\", or with \"suci-\" if concealed")]
    Prefix,
    /// The MCC or MNC is malformed.
    #[error("a PLMN is a 3-digit MCC, a hyphen and a 2- or 3-digit MNC, such as 001-01")]
    Plmn,
    /// The IMSI has the wrong length or a character that is no digit.
    #[error("an IMSI has 6 to 15 digits and nothing else")]
    Imsi,
    /// The NAI breaks the rules of RFC 7542.
    #[error("a NAI is user@realm, without spaces or quotes, in at most 253 bytes")]
    Nai,
    /// A field of the SUCI is missing or malformed.
    #[error(
        "a SUCI is suci-0-MCC-MNC-routing-scheme-key-output or suci-1-realm-routing-scheme-key-output"
    )]
    SuciLayout,
    /// The SUCI names a wireline identifier (GCI, GLI) or a reserved type.
    #[error("only SUCIs of type 0 (IMSI) and 1 (NAI) are supported")]
    UnsupportedSupiType,
    /// The routing indicator is malformed.
    #[error("a routing indicator has 1 to 4 digits")]
    RoutingIndicator,
    /// The home network key id is malformed.
    #[error("a home network key id is a number from 0 to 255")]
    KeyId,
    /// The SUCI is well formed, but uses a reserved or operator-specific scheme.
    #[error("only the null scheme (0), Profile A (1) and Profile B (2) are supported")]
    UnsupportedScheme,
    /// The output of Profile A or B is not hex.
    #[error("the scheme output is not an even number of hex digits")]
    SchemeOutputHex,
    /// The output of Profile A or B is hex, but cannot hold what the profile puts there.
    #[error("the scheme output has the wrong length for an ephemeral key, a ciphertext and a tag")]
    SchemeOutputLength,
    /// Hyphens in the realm or the user name allow more than one reading.
    #[error("the SUCI's realm cannot be told from its user name")]
    AmbiguousSuci,
    /// The serving network name is malformed.
    #[error("a serving network name looks like 5G:mnc001.mcc001.3gppnetwork.org")]
    ServingNetwork,
}

fn is_digits(text: &str, lengths: std::ops::RangeInclusive<usize>) -> bool {
    lengths.contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_digit())
}
