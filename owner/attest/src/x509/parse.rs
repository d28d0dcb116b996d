//! The DER of certificates (RFC 5280, 4.1) and revocation lists (5.1).

use der::asn1::{AnyRef, BitStringRef, GeneralizedTime, ObjectIdentifier, UtcTime};
use der::{Decode, Reader, SliceReader};

use super::{Certificate, Extension, Issued, RevocationList, Validity};

const COMMON_NAME: ObjectIdentifier = ObjectIdentifier::new_unwrap("2.5.4.3");
const KEY_USAGE: ObjectIdentifier = ObjectIdentifier::new_unwrap("2.5.29.15");
const BASIC_CONSTRAINTS: ObjectIdentifier = ObjectIdentifier::new_unwrap("2.5.29.19");
/// `keyCertSign`, in the first byte of a key usage.
const SIGNS_CERTIFICATES: u8 = 0x04;

const BOOLEAN: u8 = 0x01;
const INTEGER: u8 = 0x02;
const OCTET_STRING: u8 = 0x04;
const UTC_TIME: u8 = 0x17;
const SEQUENCE: u8 = 0x30;
const SET: u8 = 0x31;
const EXPLICIT_0: u8 = 0xa0;
const EXPLICIT_3: u8 = 0xa3;

/// Not the structure that was expected.
pub(crate) struct Malformed;

impl From<der::Error> for Malformed {
    fn from(_: der::Error) -> Self {
        Self
    }
}

/// DER elements that follow each other.
#[derive(Clone, Copy)]
pub(crate) struct Elements<'a>(pub &'a [u8]);

impl<'a> Elements<'a> {
    pub fn is_empty(self) -> bool {
        self.0.is_empty()
    }

    pub fn sequence(&mut self) -> Result<Self, Malformed> {
        self.inside(SEQUENCE)
    }

    pub fn octets(&mut self) -> Result<&'a [u8], Malformed> {
        Ok(self.inside(OCTET_STRING)?.0)
    }

    pub fn decode<T: Decode<'a>>(&mut self) -> Result<T, Malformed> {
        T::from_der(self.whole()?).map_err(|_| Malformed)
    }

    /// The next element, with its tag and length.
    fn whole(&mut self) -> Result<&'a [u8], Malformed> {
        let element = SliceReader::new(self.0)?.tlv_bytes()?;
        self.0 = &self.0[element.len()..];
        Ok(element)
    }

    fn comes(self, tag: u8) -> bool {
        self.0.first() == Some(&tag)
    }

    fn inside(&mut self, tag: u8) -> Result<Self, Malformed> {
        expect(self.comes(tag))?;
        Ok(Self(self.decode::<AnyRef>()?.value()))
    }

    fn bits(&mut self) -> Result<&'a [u8], Malformed> {
        self.decode::<BitStringRef>()?.as_bytes().ok_or(Malformed)
    }

    /// A boolean that is false if left out.
    fn flag(&mut self) -> Result<bool, Malformed> {
        Ok(self.comes(BOOLEAN) && self.decode()?)
    }

    fn time(&mut self) -> Result<u64, Malformed> {
        let since_1970 = if self.comes(UTC_TIME) {
            self.decode::<UtcTime>()?.to_unix_duration()
        } else {
            self.decode::<GeneralizedTime>()?.to_unix_duration()
        };
        Ok(since_1970.as_secs())
    }

    /// The extensions that may end a structure. A critical one that is not understood is an error.
    fn extensions(mut self, tag: u8) -> Result<Vec<Extension<'a>>, Malformed> {
        let mut extensions = Vec::new();
        if self.is_empty() {
            return Ok(extensions);
        }
        let mut list = self.inside(tag)?.sequence()?;
        while !list.is_empty() {
            let mut fields = list.sequence()?;
            let (id, critical, value) = (fields.decode()?, fields.flag()?, fields.octets()?);
            expect(!critical || [KEY_USAGE, BASIC_CONSTRAINTS].contains(&id))?;
            extensions.push(Extension { id, value });
        }
        expect(self.is_empty())?;
        Ok(extensions)
    }
}

/// The outer layer of a certificate or list.
struct Envelope<'a> {
    signed: &'a [u8],
    algorithm: &'a [u8],
    signature: &'a [u8],
}

impl<'a> Envelope<'a> {
    fn open(der: &'a [u8]) -> Result<(Self, Elements<'a>), Malformed> {
        let mut outside = Elements(der);
        let mut parts = outside.sequence()?;
        let envelope = Self {
            signed: parts.whole()?,
            algorithm: parts.whole()?,
            signature: parts.bits()?,
        };
        expect(outside.is_empty() && parts.is_empty())?;
        let fields = Elements(envelope.signed).sequence()?;
        Ok((envelope, fields))
    }

    fn issued(
        self,
        issuer: &'a [u8],
        validity: Validity,
        extensions: Vec<Extension<'a>>,
    ) -> Issued<'a> {
        Issued {
            signed: self.signed,
            signature: self.signature,
            issuer,
            validity,
            extensions,
        }
    }
}

impl<'a> Certificate<'a> {
    pub fn parse(der: &'a [u8]) -> Result<Self, Malformed> {
        let (envelope, mut fields) = Envelope::open(der)?;
        let _version = fields.inside(EXPLICIT_0)?;
        let serial = fields.inside(INTEGER)?.0;
        expect(fields.whole()? == envelope.algorithm)?;
        let issuer = fields.whole()?;
        let mut dates = fields.sequence()?;
        let validity = Validity(dates.time()?, dates.time()?);
        let subject = fields.whole()?;
        let mut key_info = fields.sequence()?;
        let _key_algorithm = key_info.sequence()?;
        let extensions = fields.extensions(EXPLICIT_3)?;
        Ok(Self {
            der,
            common_name: common_name(subject)?,
            key: key_info.bits()?,
            serial,
            subject,
            is_authority: is_authority(&extensions)?,
            issued: envelope.issued(issuer, validity, extensions),
        })
    }
}

impl<'a> RevocationList<'a> {
    pub fn parse(der: &'a [u8]) -> Result<Self, Malformed> {
        let (envelope, mut fields) = Envelope::open(der)?;
        let _version = fields.inside(INTEGER)?;
        expect(fields.whole()? == envelope.algorithm)?;
        let issuer = fields.whole()?;
        let validity = Validity(fields.time()?, fields.time()?);
        let mut serials = Vec::new();
        if fields.comes(SEQUENCE) {
            let mut entries = fields.sequence()?;
            while !entries.is_empty() {
                serials.push(entries.sequence()?.inside(INTEGER)?.0);
            }
        }
        let issued = envelope.issued(issuer, validity, fields.extensions(EXPLICIT_0)?);
        Ok(Self { issued, serials })
    }
}

fn common_name(name: &[u8]) -> Result<&str, Malformed> {
    let mut parts = Elements(name).sequence()?;
    loop {
        let mut attribute = parts.inside(SET)?.sequence()?;
        if attribute.decode::<ObjectIdentifier>()? == COMMON_NAME {
            return str::from_utf8(attribute.decode::<AnyRef>()?.value()).map_err(|_| Malformed);
        }
    }
}

fn is_authority(extensions: &[Extension]) -> Result<bool, Malformed> {
    let (mut is_ca, mut may_sign) = (false, true);
    for extension in extensions {
        let mut value = Elements(extension.value);
        if extension.id == BASIC_CONSTRAINTS {
            is_ca = value.sequence()?.flag()?;
        } else if extension.id == KEY_USAGE {
            let usage = value.decode::<BitStringRef>()?.raw_bytes();
            may_sign = usage
                .first()
                .is_some_and(|bits| bits & SIGNS_CERTIFICATES != 0);
        }
    }
    Ok(is_ca && may_sign)
}

fn expect(holds: bool) -> Result<(), Malformed> {
    if holds { Ok(()) } else { Err(Malformed) }
}
