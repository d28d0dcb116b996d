//! The AUSF's side of an exchange.

use subtle::ConstantTimeEq;

use super::packet::{
    AT_AUTN, AT_AUTS, AT_CLIENT_ERROR_CODE, AT_KDF, AT_KDF_INPUT, AT_MAC, AT_RAND, AT_RES,
    AUTHENTICATION_REJECT, Attribute, CHALLENGE, CLIENT_ERROR, FAILURE, KDF_AKA_PRIME, REQUEST,
    RESERVED, RESPONSE, Received, SUCCESS, SYNCHRONIZATION_FAILURE, length_field,
};
use super::{EapError, KAut, MasterKey, Packet};
use crate::{Auts, EapVector, Kausf, Res, ServingNetwork, Supi};

/// An EAP-Request/AKA'-Challenge, and the keys to keep until its response comes.
#[derive(Debug)]
pub struct Challenge {
    /// What to send.
    pub packet: Packet,
    /// For [`check_response`], with the identifier and the vector's XRES.
    pub k_aut: KAut,
    /// For use once the response has been checked.
    pub kausf: Kausf,
}

impl Challenge {
    /// `network` is the one for which `vector` was made. A challenge that follows a
    /// synchronisation failure needs a new `identifier` (RFC 3748 4.1).
    pub fn new(
        identifier: u8,
        vector: &EapVector,
        supi: &Supi,
        network: &ServingNetwork<'_>,
    ) -> Self {
        let master = MasterKey::derive(&vector.ck_prime, &vector.ik_prime, supi.bare().as_bytes());
        let (k_aut, name) = (master.k_aut(), network.as_bytes());
        let packet = Packet::new(REQUEST, identifier, CHALLENGE)
            .with(AT_RAND, RESERVED, &vector.rand)
            .with(AT_AUTN, RESERVED, &vector.autn)
            .with(AT_KDF, KDF_AKA_PRIME, &[])
            .with(AT_KDF_INPUT, length_field(name.len()), name)
            .signed(&k_aut);
        Self {
            packet,
            k_aut,
            kausf: master.kausf(),
        }
    }
}

/// A response that lets the exchange go on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use = "a synchronisation failure authenticates nobody"]
pub enum Outcome {
    /// AT_MAC and AT_RES are right.
    Authenticated,
    /// The card wants a newer SQN. Nothing has been proved yet: this packet carries no AT_MAC.
    SyncFailure {
        /// For [`verify_auts`](crate::verify_auts), with the challenge's RAND.
        auts: Auts,
    },
}

/// Checks the response to the challenge that had this `identifier`.
///
/// It keeps no state, so the caller must see that each challenge is checked only once.
pub fn check_response(
    packet: &[u8],
    identifier: u8,
    k_aut: &KAut,
    xres: &Res,
) -> Result<Outcome, EapError> {
    let response = Received::parse(packet, RESPONSE, Some(identifier))?;
    match response.subtype {
        CHALLENGE => {
            let [res, mac, kdf] = response.attributes([AT_RES, AT_MAC, AT_KDF])?;
            check_kdf(&kdf)?;
            response.verify(&mac, k_aut)?;
            check_res(&res, xres)?;
            Ok(Outcome::Authenticated)
        }
        SYNCHRONIZATION_FAILURE => {
            let [auts, kdf] = response.attributes([AT_AUTS, AT_KDF])?;
            check_kdf(&kdf)?;
            Ok(Outcome::SyncFailure {
                auts: *auts.exact()?,
            })
        }
        AUTHENTICATION_REJECT => Err(EapError::AuthenticationReject),
        CLIENT_ERROR => {
            let [code] = response.attributes([AT_CLIENT_ERROR_CODE])?;
            Err(EapError::ClientError(u16::from_be_bytes(*code.exact()?)))
        }
        _ => Err(EapError::Unexpected),
    }
}

/// EAP-Success, for the response that had this identifier (RFC 3748 4.2).
pub fn success(identifier: u8) -> [u8; 4] {
    [SUCCESS, identifier, 0, 4]
}

/// EAP-Failure, for the response that had this identifier (RFC 3748 4.2).
pub fn failure(identifier: u8) -> [u8; 4] {
    [FAILURE, identifier, 0, 4]
}

/// RFC 9048 3.2 has a peer echo AT_KDF in a synchronisation failure, and not beside AT_RES.
/// UERANSIM does the opposite. With one function on offer there is nothing to bid down to, so an
/// echo is allowed in both and required in neither.
fn check_kdf(kdf: &Attribute<'_>) -> Result<(), EapError> {
    if kdf.is_present() && *kdf.exact()? != KDF_AKA_PRIME {
        return Err(EapError::UnsupportedKdf);
    }
    Ok(())
}

/// AT_RES states its length in bits (RFC 4187 10.8).
fn check_res(attribute: &Attribute<'_>, xres: &Res) -> Result<(), EapError> {
    let (bits, res) = attribute.counted()?;
    let xres = xres.as_bytes();
    let matches = bits == 8 * xres.len() && bool::from(res.ct_eq(xres));
    matches.then_some(()).ok_or(EapError::WrongRes)
}
