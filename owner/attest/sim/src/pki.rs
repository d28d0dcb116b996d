//! Keys, certificates and revocation lists.

use aws_lc_rs::digest::{SHA256, digest};
use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::rsa::KeySize;
use aws_lc_rs::signature::{
    ECDSA_P256_SHA256_ASN1_SIGNING, EcdsaKeyPair, EcdsaSigningAlgorithm, KeyPair, RSA_PSS_SHA384,
    RsaKeyPair,
};
use base64::prelude::{BASE64_STANDARD, Engine};

use crate::{DAY, NOW, rfc3339};

pub enum Key {
    Ecdsa(EcdsaKeyPair),
    Rsa(RsaKeyPair),
}

impl Key {
    /// Of one of Intel's authorities.
    pub fn p256() -> Self {
        Self::ecdsa(&ECDSA_P256_SHA256_ASN1_SIGNING)
    }

    /// Of one of AMD's, whose real keys are longer.
    pub fn rsa() -> Self {
        Self::Rsa(RsaKeyPair::generate(KeySize::Rsa2048).unwrap())
    }

    pub fn ecdsa(algorithm: &'static EcdsaSigningAlgorithm) -> Self {
        Self::Ecdsa(EcdsaKeyPair::generate(algorithm).unwrap())
    }

    pub fn sign(&self, message: &[u8]) -> Vec<u8> {
        let random = SystemRandom::new();
        match self {
            Self::Ecdsa(key) => key.sign(&random, message).unwrap().as_ref().to_vec(),
            Self::Rsa(key) => {
                let mut signature = vec![0; key.public_modulus_len()];
                key.sign(&RSA_PSS_SHA384, &random, message, &mut signature)
                    .unwrap();
                signature
            }
        }
    }

    /// Its `SubjectPublicKeyInfo`.
    pub fn info(&self) -> Vec<u8> {
        match self {
            Self::Ecdsa(key) => key.public_key().as_der().unwrap().as_ref().to_vec(),
            Self::Rsa(key) => key.public_key().as_der().unwrap().as_ref().to_vec(),
        }
    }

    fn algorithm(&self) -> Vec<u8> {
        if matches!(self, Self::Ecdsa(_)) {
            return sequence([oid("1.2.840.10045.4.3.2")]);
        }
        let sha384 = sequence([oid("2.16.840.1.101.3.4.2.2"), tagged(0x05, &[])]);
        let mask = sequence([oid("1.2.840.113549.1.1.8"), sha384.clone()]);
        let parameters = [
            tagged(0xa0, &sha384),
            tagged(0xa1, &mask),
            tagged(0xa2, &integer(48)),
        ];
        sequence([oid("1.2.840.113549.1.1.10"), sequence(parameters)])
    }
}

/// A name with its key.
pub struct Party<'a>(pub &'a str, pub &'a Key);

impl Party<'_> {
    pub fn certify(&self, subject: &Party, serial: u16, extensions: Vec<Vec<u8>>) -> Vec<u8> {
        self.seal(sequence([
            tagged(0xa0, &integer(2)),
            integer(serial),
            self.1.algorithm(),
            self.name(),
            sequence([time(NOW - 365 * DAY), time(NOW + 365 * DAY)]),
            subject.name(),
            subject.1.info(),
            tagged(0xa3, &sequence(extensions)),
        ]))
    }

    pub fn revoke(&self, serials: &[u16]) -> Vec<u8> {
        let issued = time(NOW - DAY);
        let mut fields = vec![
            integer(1),
            self.1.algorithm(),
            self.name(),
            issued.clone(),
            time(NOW + 30 * DAY),
        ];
        if !serials.is_empty() {
            fields.push(sequence(
                serials
                    .iter()
                    .map(|&serial| sequence([integer(serial), issued.clone()])),
            ));
        }
        self.seal(sequence(fields))
    }

    fn seal(&self, contents: Vec<u8>) -> Vec<u8> {
        let signature = tagged(0x03, &[vec![0], self.1.sign(&contents)].concat());
        sequence([contents, self.1.algorithm(), signature])
    }

    fn name(&self) -> Vec<u8> {
        sequence([tagged(
            0x31,
            &sequence([oid("2.5.4.3"), tagged(0x0c, self.0.as_bytes())]),
        )])
    }
}

/// The extensions of a certificate that is, or is not, an authority's.
pub fn role(is_authority: bool) -> Vec<Vec<u8>> {
    vec![extension(
        "2.5.29.19",
        &sequence(is_authority.then(|| tagged(0x01, &[0xff]))),
    )]
}

pub fn extension(id: &str, value: &[u8]) -> Vec<u8> {
    sequence([oid(id), octets(value)])
}

pub fn pem(chain: &[&[u8]]) -> String {
    let mut text = String::new();
    for der in chain {
        text += "-----BEGIN CERTIFICATE-----\n";
        text.extend(
            der.chunks(48)
                .map(|line| BASE64_STANDARD.encode(line) + "\n"),
        );
        text += "-----END CERTIFICATE-----\n";
    }
    text
}

pub fn sha256(bytes: &[u8]) -> [u8; 32] {
    digest(&SHA256, bytes).as_ref().try_into().unwrap()
}

pub fn sequence(elements: impl IntoIterator<Item = Vec<u8>>) -> Vec<u8> {
    tagged(0x30, &elements.into_iter().flatten().collect::<Vec<_>>())
}

pub fn octets(bytes: &[u8]) -> Vec<u8> {
    tagged(0x04, bytes)
}

pub fn integer(value: u16) -> Vec<u8> {
    let length = (u16::BITS - value.leading_zeros()) as usize / 8 + 1;
    tagged(0x02, &u32::from(value).to_be_bytes()[4 - length..])
}

pub fn oid(dotted: &str) -> Vec<u8> {
    let mut arcs: Vec<u32> = dotted.split('.').map(|arc| arc.parse().unwrap()).collect();
    arcs[1] += 40 * arcs[0];
    let mut bytes = Vec::new();
    for arc in &arcs[1..] {
        let leading = [21, 14, 7]
            .map(|shift| arc >> shift)
            .into_iter()
            .filter(|&rest| rest > 0);
        bytes.extend(leading.map(|rest| rest.to_le_bytes()[0] | 0x80));
        bytes.push(arc.to_le_bytes()[0] & 0x7f);
    }
    tagged(0x06, &bytes)
}

fn time(seconds: u64) -> Vec<u8> {
    tagged(
        0x17,
        &rfc3339(seconds).replace(['-', ':', 'T'], "").as_bytes()[2..],
    )
}

fn tagged(tag: u8, contents: &[u8]) -> Vec<u8> {
    let length = match u16::try_from(contents.len()).unwrap().to_be_bytes() {
        [0, low @ ..0x80] => vec![low],
        [0, low] => vec![0x81, low],
        [high, low] => vec![0x82, high, low],
    };
    [&[tag], &length[..], contents].concat()
}
