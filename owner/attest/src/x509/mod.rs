//! Certificate chains of a known shape, and their revocation lists (RFC 5280).
//!
//! A general path builder does not fit: AMD's certificates spell out a default that DER omits, and have no
//! key usages. Signatures are checked over the bytes as they came.

mod parse;

use std::fmt::{self, Display};
use std::time::{Duration, UNIX_EPOCH};

use aws_lc_rs::signature::{UnparsedPublicKey, VerificationAlgorithm};
use der::asn1::ObjectIdentifier;

pub(crate) use parse::{Elements, Malformed};

use crate::refusal::require;
use crate::roots::Vendor;
use crate::{Refusal, Roots};

pub(crate) struct Certificate<'a> {
    pub der: &'a [u8],
    pub common_name: &'a str,
    /// An uncompressed point or a PKCS #1 key.
    pub key: &'a [u8],
    issued: Issued<'a>,
    serial: &'a [u8],
    subject: &'a [u8],
    is_authority: bool,
}

pub(crate) struct RevocationList<'a> {
    issued: Issued<'a>,
    serials: Vec<&'a [u8]>,
}

/// What certificates and revocation lists have in common.
struct Issued<'a> {
    signed: &'a [u8],
    signature: &'a [u8],
    issuer: &'a [u8],
    validity: Validity,
    extensions: Vec<Extension<'a>>,
}

struct Extension<'a> {
    id: ObjectIdentifier,
    value: &'a [u8],
}

/// The first and the last second at which something holds.
#[derive(Clone, Copy)]
pub(crate) struct Validity(pub u64, pub u64);

/// Checks a chain that runs from an end certificate to a pinned root.
pub(crate) fn verify_chain(
    chain: &[&Certificate],
    vendor: &Vendor,
    roots: Roots,
    at: u64,
) -> Result<(), Refusal> {
    let [end, .., root] = chain else {
        unreachable!("callers name two or three certificates");
    };
    roots.admit(root, vendor)?;
    require!(
        !end.is_authority,
        Chain,
        "{end} is an authority, and may not sign evidence"
    );
    for (subject, issuer) in chain.iter().zip(&chain[1..]).rev() {
        require!(
            subject.issued.is_by(issuer, vendor),
            Chain,
            "{subject} was not issued by {issuer}"
        );
    }
    chain
        .iter()
        .try_for_each(|link| link.issued.validity.check(link, at))
}

pub(crate) fn is_signed(
    algorithm: &'static dyn VerificationAlgorithm,
    key: &[u8],
    message: &[u8],
    signature: &[u8],
) -> bool {
    UnparsedPublicKey::new(algorithm, key)
        .verify(message, signature)
        .is_ok()
}

impl<'a> Certificate<'a> {
    pub fn extension(&self, id: ObjectIdentifier) -> Option<&'a [u8]> {
        let found = self
            .issued
            .extensions
            .iter()
            .find(|extension| extension.id == id);
        found.map(|extension| extension.value)
    }
}

impl Display for Certificate<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the certificate \"{:.64}\"", self.common_name)
    }
}

impl RevocationList<'_> {
    /// Checks that this is the current list of `issuer`, and that it spares what `issuer` issued.
    pub fn clear(
        &self,
        subjects: &[&Certificate],
        issuer: &Certificate,
        vendor: &Vendor,
        at: u64,
    ) -> Result<(), Refusal> {
        require!(
            self.issued.is_by(issuer, vendor),
            Collateral,
            "the revocation list was not signed by {issuer}"
        );
        for subject in subjects {
            require!(
                !self.serials.contains(&subject.serial),
                Revocation,
                "{subject} is revoked"
            );
        }
        self.issued
            .validity
            .check(format_args!("the revocation list of {issuer}"), at)
    }
}

impl Issued<'_> {
    fn is_by(&self, issuer: &Certificate, vendor: &Vendor) -> bool {
        issuer.is_authority
            && self.issuer == issuer.subject
            && is_signed(vendor.algorithm, issuer.key, self.signed, self.signature)
    }
}

impl Validity {
    pub fn check(self, what: impl Display, at: u64) -> Result<(), Refusal> {
        let Self(first, last) = self;
        require!(
            first <= at,
            Dates,
            "{what} is not yet valid: it starts at {}, and the time is {}",
            date(first),
            date(at)
        );
        require!(
            at <= last,
            Dates,
            "{what} expired at {}, and the time is {}",
            date(last),
            date(at)
        );
        Ok(())
    }
}

fn date(seconds: u64) -> String {
    const YEAR_10000: u64 = 253_402_300_800;
    if seconds >= YEAR_10000 {
        return "after the year 9999".into();
    }
    humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(seconds)).to_string()
}
