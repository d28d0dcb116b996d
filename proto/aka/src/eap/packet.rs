//! Reading and writing packets (RFC 3748 4, RFC 4187 8.1).

use subtle::ConstantTimeEq;

use super::{EapError, KAut};

pub(crate) const REQUEST: u8 = 1;
pub(crate) const RESPONSE: u8 = 2;
pub(crate) const SUCCESS: u8 = 3;
pub(crate) const FAILURE: u8 = 4;

const TYPE_NAK: u8 = 3;
const TYPE_AKA_PRIME: u8 = 50;

/// Subtypes and attributes (RFC 4187 11, RFC 9048 8.2).
pub(crate) const CHALLENGE: u8 = 1;
pub(crate) const AUTHENTICATION_REJECT: u8 = 2;
pub(crate) const SYNCHRONIZATION_FAILURE: u8 = 4;
pub(crate) const CLIENT_ERROR: u8 = 14;

pub(crate) const AT_RAND: u8 = 1;
pub(crate) const AT_AUTN: u8 = 2;
pub(crate) const AT_RES: u8 = 3;
pub(crate) const AT_AUTS: u8 = 4;
pub(crate) const AT_MAC: u8 = 11;
pub(crate) const AT_CLIENT_ERROR_CODE: u8 = 22;
pub(crate) const AT_KDF_INPUT: u8 = 23;
pub(crate) const AT_KDF: u8 = 24;
const FIRST_SKIPPABLE: u8 = 128;

/// The value of AT_KDF for the one function that RFC 9048 defines.
pub(crate) const KDF_AKA_PRIME: [u8; 2] = [0, 1];
pub(crate) const RESERVED: [u8; 2] = [0, 0];

const HEADER_LEN: usize = 8;
const MAC_LEN: usize = 16;

/// An EAP-AKA' packet to send, held inline.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Packet {
    bytes: [u8; Self::MAX_LEN],
    len: usize,
}

impl Packet {
    /// The longest packet made here: a challenge with the longest serving network name.
    pub const MAX_LEN: usize = 120;

    /// The whole packet, from its code on.
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.len]
    }

    pub(crate) fn new(code: u8, identifier: u8, subtype: u8) -> Self {
        let mut packet = Self {
            bytes: [0; Self::MAX_LEN],
            len: 0,
        };
        packet.bytes[..6].copy_from_slice(&[code, identifier, 0, 0, TYPE_AKA_PRIME, subtype]);
        packet.set_len(HEADER_LEN);
        packet
    }

    /// Appends an attribute whose value is two bytes of `head`, then `body` and any padding.
    pub(crate) fn with(mut self, kind: u8, head: [u8; 2], body: &[u8]) -> Self {
        let words = 1 + body.len().div_ceil(4);
        let attribute = &mut self.bytes[self.len..];
        attribute[..4].copy_from_slice(&[kind, words.to_le_bytes()[0], head[0], head[1]]);
        attribute[4..4 + body.len()].copy_from_slice(body);
        self.set_len(self.len + 4 * words);
        self
    }

    /// Appends AT_MAC, which covers everything before it.
    pub(crate) fn signed(self, key: &KAut) -> Self {
        let mut packet = self.with(AT_MAC, RESERVED, &[0; MAC_LEN]);
        let (before, mac) = packet.bytes[..packet.len].split_at_mut(packet.len - MAC_LEN);
        mac.copy_from_slice(&key.mac(before, &[]));
        packet
    }

    fn set_len(&mut self, len: usize) {
        self.len = len;
        self.bytes[2..4].copy_from_slice(&length_field(len));
    }
}

/// The two-byte form of a length that is known to be small.
pub(crate) fn length_field(len: usize) -> [u8; 2] {
    let [.., high, low] = len.to_be_bytes();
    [high, low]
}

/// A received EAP-AKA' packet whose header has been checked.
pub(crate) struct Received<'a> {
    pub(crate) identifier: u8,
    pub(crate) subtype: u8,
    bytes: &'a [u8],
}

impl<'a> Received<'a> {
    /// A response must carry the `expected` identifier; a request sets its own.
    pub(crate) fn parse(bytes: &'a [u8], code: u8, expected: Option<u8>) -> Result<Self, EapError> {
        let &[actual_code, identifier, high, low] =
            bytes.first_chunk().ok_or(EapError::Malformed)?;
        // Whatever follows the stated length is the link's padding (RFC 3748 4).
        let bytes = bytes
            .get(..usize::from(u16::from_be_bytes([high, low])))
            .ok_or(EapError::Malformed)?;
        if actual_code != code {
            return Err(EapError::Unexpected);
        }
        if expected.is_some_and(|expected| expected != identifier) {
            return Err(EapError::WrongIdentifier);
        }
        match bytes.get(4..) {
            Some(&[TYPE_AKA_PRIME, subtype, _, _, ..]) => Ok(Self {
                identifier,
                subtype,
                bytes,
            }),
            None | Some([] | [TYPE_AKA_PRIME, ..]) => Err(EapError::Malformed),
            Some([TYPE_NAK, ..]) => Err(EapError::Nak),
            Some(_) => Err(EapError::Unexpected),
        }
    }

    /// Finds the attributes of these types, each at most once. Any other must be skippable.
    pub(crate) fn attributes<const N: usize>(
        &self,
        kinds: [u8; N],
    ) -> Result<[Attribute<'a>; N], EapError> {
        let mut found = kinds.map(|kind| Attribute {
            kind,
            value: None,
            end: 0,
        });
        let mut at = HEADER_LEN;
        while at < self.bytes.len() {
            let &[kind, words] = self.bytes[at..].first_chunk().ok_or(EapError::Malformed)?;
            let end = at + 4 * usize::from(words);
            // A length of zero gives a backward range, and is refused here too.
            let value = self.bytes.get(at + 2..end).ok_or(EapError::Malformed)?;
            match found.iter_mut().find(|slot| slot.kind == kind) {
                Some(slot) if slot.value.is_some() => {
                    return Err(EapError::DuplicateAttribute(kind));
                }
                Some(slot) => {
                    *slot = Attribute {
                        kind,
                        value: Some(value),
                        end,
                    }
                }
                None if kind < FIRST_SKIPPABLE => return Err(EapError::UnknownAttribute(kind)),
                None => {}
            }
            at = end;
        }
        Ok(found)
    }

    /// Checks the packet against its own AT_MAC.
    pub(crate) fn verify(&self, mac: &Attribute<'_>, key: &KAut) -> Result<(), EapError> {
        let received = mac.block()?;
        let expected = key.mac(&self.bytes[..mac.end - MAC_LEN], &self.bytes[mac.end..]);
        bool::from(expected.ct_eq(received))
            .then_some(())
            .ok_or(EapError::WrongMac)
    }
}

/// An attribute that a packet may have held.
pub(crate) struct Attribute<'a> {
    kind: u8,
    value: Option<&'a [u8]>,
    /// The offset in the packet just after the value.
    end: usize,
}

impl<'a> Attribute<'a> {
    pub(crate) fn is_present(&self) -> bool {
        self.value.is_some()
    }

    /// A value of exactly `N` bytes.
    pub(crate) fn exact<const N: usize>(&self) -> Result<&'a [u8; N], EapError> {
        self.value()?.try_into().or(Err(EapError::Malformed))
    }

    /// Sixteen bytes after two reserved ones.
    pub(crate) fn block(&self) -> Result<&'a [u8; 16], EapError> {
        self.exact::<18>()?.last_chunk().ok_or(EapError::Malformed)
    }

    /// The number that opens the value, and the rest with its padding.
    pub(crate) fn counted(&self) -> Result<(usize, &'a [u8]), EapError> {
        let (count, rest) = self
            .value()?
            .split_first_chunk()
            .ok_or(EapError::Malformed)?;
        Ok((usize::from(u16::from_be_bytes(*count)), rest))
    }

    fn value(&self) -> Result<&'a [u8], EapError> {
        self.value.ok_or(EapError::MissingAttribute(self.kind))
    }
}
