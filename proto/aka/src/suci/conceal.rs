//! The phone's side (TS 33.501 C.3.2).

use base16ct::HexDisplay;
use corekeep_curves::{p256, x25519};

use super::ecies::Keys;
use super::home_key::Point;
use super::{HomePublicKey, msin};
use crate::identity::{Plmn, Supi, USER_ID_LABEL, is_routing_indicator};

/// Why no SUCI could be made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ConcealError {
    /// The IMSI is of another network.
    #[error("the IMSI does not begin with the home network's MCC and MNC")]
    ForeignImsi,
    /// The routing indicator is malformed.
    #[error("a routing indicator has 1 to 4 digits")]
    RoutingIndicator,
    /// The home network public key is off the curve, or of small order.
    #[error("the home network public key is not a usable point")]
    BadPublicKey,
    /// The random bytes are no P-256 scalar, which happens once in 2³² draws.
    #[error("the ephemeral secret is not a P-256 private key; draw another")]
    BadEphemeralSecret,
}

/// Makes the text of a SUCI: under the null scheme without a `key`, else under the key's profile.
///
/// `home` tells where an IMSI's MSIN begins, and is ignored for a NAI. `ephemeral_secret` is 32
/// fresh random bytes, and is ignored under the null scheme.
pub fn conceal(
    supi: &Supi,
    home: &Plmn,
    routing_indicator: &str,
    key: Option<&HomePublicKey>,
    ephemeral_secret: &[u8; 32],
) -> Result<String, ConcealError> {
    if !is_routing_indicator(routing_indicator) {
        return Err(ConcealError::RoutingIndicator);
    }
    let (head, clear, plaintext) = match supi.nai() {
        Some((user, realm)) => {
            // Without its label, such a name would lose its first letters or shift the fields.
            let needs_label = user.starts_with(USER_ID_LABEL) || user.contains('-');
            let label = if needs_label { USER_ID_LABEL } else { "" };
            (
                format!("suci-1-{realm}"),
                format!("{label}{user}"),
                user.into(),
            )
        }
        None => {
            let digits = home.msin(supi).ok_or(ConcealError::ForeignImsi)?;
            (
                format!("suci-0-{home}"),
                digits.into(),
                msin::encode(digits),
            )
        }
    };
    let Some(key) = key else {
        return Ok(format!("{head}-{routing_indicator}-0-0-{clear}"));
    };
    let output = encrypt(key, ephemeral_secret, plaintext)?;
    let (scheme, id) = (key.profile().scheme_id(), key.id());
    Ok(format!(
        "{head}-{routing_indicator}-{scheme}-{id}-{:x}",
        HexDisplay(&output)
    ))
}

/// Returns ephemeral public key ‖ ciphertext ‖ tag.
fn encrypt(
    key: &HomePublicKey,
    secret: &[u8; 32],
    mut text: Vec<u8>,
) -> Result<Vec<u8>, ConcealError> {
    let (ephemeral, shared) = match &key.point {
        Point::A(point) => {
            let secret = x25519::SecretKey::from_bytes(secret);
            (secret.public_key().to_vec(), secret.agree(point))
        }
        Point::B(point) => {
            let secret =
                p256::SecretKey::from_bytes(secret).ok_or(ConcealError::BadEphemeralSecret)?;
            (secret.public_key_compressed().to_vec(), secret.agree(point))
        }
    };
    let keys = Keys::derive(&shared.ok_or(ConcealError::BadPublicKey)?, &ephemeral);
    keys.apply_keystream(&mut text);
    Ok([&ephemeral[..], &text, &keys.tag(&text)].concat())
}
