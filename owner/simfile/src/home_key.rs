//! Home network private keys: PEM, DER or hex.

use base64ct::{Base64, Encoding};
use corekeep_aka::{HomeKey, HomePublicKey, Profile};
use pkcs8::der::asn1::{AnyRef, OctetStringRef};
use pkcs8::der::{Decode, Reader};
use pkcs8::{AlgorithmIdentifierRef, ObjectIdentifier, PrivateKeyInfoRef, SubjectPublicKeyInfoRef};
use sec1::EcPrivateKey;
use zeroize::Zeroizing;

use crate::{hex, text};

/// RFC 8410 3, and RFC 5480 2.1.1.
const X25519: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.3.101.110");
const EC_PUBLIC_KEY: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.10045.2.1");
const P256: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.10045.3.1.7");

type Secret = Zeroizing<[u8; 32]>;

/// Why a home network key's file was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum KeyFileError {
    /// The file is in none of the formats.
    #[error("the file holds no private key as PEM, as DER or as 64 hex digits")]
    Unrecognised,
    /// The file is hex, with this many digits.
    #[error("the file has {0} hex digits; a private key has 64")]
    HexLength(usize),
    /// The file holds only the public half.
    #[error(
        "the file holds a public key or a certificate; give the private key that belongs to it"
    )]
    PublicKey,
    /// The key is under a passphrase.
    #[error(
        "the key is encrypted; decrypt it with \"openssl pkey -in FILE\" and import the result"
    )]
    Encrypted,
    /// The key serves this profile, not the one that was asked for.
    #[error("the file holds a Profile {0} key; import it as that profile, or choose another file")]
    OtherProfile(Profile),
    /// The key is RSA, Ed25519, or of another curve.
    #[error(
        "the key is of another algorithm or curve; Profile A needs X25519, and Profile B needs P-256 (prime256v1) as a named curve"
    )]
    OtherAlgorithm,
    /// There is no telling which key is meant.
    #[error("the file holds several private keys; put each in a file of its own")]
    SeveralKeys,
    /// The encoding is broken, or the key's halves do not match.
    #[error("the key is damaged or cut short; copy the file again")]
    Damaged,
    /// The number is no P-256 private key.
    #[error(
        "the value is zero or too large for a P-256 private key; check that this is the right file"
    )]
    OutOfRange,
}

/// Reads a private key for `profile`, as [`HomeKey::new`] takes it.
///
/// The file is PKCS#8 or SEC1, in PEM or DER, or 64 hex digits. Hex says nothing of its curve, and
/// a Profile A public key in hex cannot be told from a private one.
pub fn read_home_key(profile: Profile, bytes: &[u8]) -> Result<Zeroizing<[u8; 32]>, KeyFileError> {
    let text = text::decode_all(bytes);
    let secret = if let Some(pem) = text.as_ref().filter(|text| text.contains(PEM_BEGIN)) {
        from_pem(profile, pem)?
    } else if let Some(hex) = text.as_ref().and_then(|text| hex::parse_file(text)) {
        from_hex(&hex)?
    } else {
        from_der(profile, bytes)?
    };
    HomeKey::new(0, profile, &secret).or(Err(KeyFileError::OutOfRange))?;
    Ok(secret)
}

/// The key as OpenSSL writes it, which is the only form that Open5GS reads: PKCS#8 for Profile A,
/// and SEC1 with the curve and the public key for Profile B.
pub fn home_key_pem(key: &HomeKey) -> Zeroizing<String> {
    // Every field has a fixed length, so the DER around the key is constant.
    const PKCS8: &[u8] = b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x6e\x04\x22\x04\x20";
    const SEC1: &[u8] = b"\x30\x77\x02\x01\x01\x04\x20";
    const SEC1_CURVE: &[u8] =
        b"\xa0\x0a\x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07\xa1\x44\x03\x42\x00";
    let secret = key.secret_bytes();
    let (label, der) = match key.public_key_uncompressed() {
        None => ("PRIVATE KEY", [PKCS8, &secret[..]].concat()),
        Some(point) => (
            "EC PRIVATE KEY",
            [SEC1, &secret[..], SEC1_CURVE, &point].concat(),
        ),
    };
    let mut pem = Zeroizing::new(String::with_capacity(256));
    pem.extend([PEM_BEGIN, label, "-----\n"]);
    let mut line = Zeroizing::new([0; 64]);
    for part in Zeroizing::new(der).chunks(48) {
        pem.extend([
            Base64::encode(part, &mut line[..]).expect("48 bytes fill a line"),
            "\n",
        ]);
    }
    pem.extend(["-----END ", label, "-----\n"]);
    pem
}

fn from_hex(hex: &hex::Hex) -> Result<Secret, KeyFileError> {
    match (hex.exact::<32>(), hex.exact::<33>(), hex.exact::<65>()) {
        // OpenSSL prints a zero byte before a number whose top bit is set.
        (Some(secret), ..) | (_, Some([0, secret @ ..]), _) => Ok(Zeroizing::new(*secret)),
        (_, Some([2 | 3, ..]), _) | (.., Some([4, ..])) => Err(KeyFileError::PublicKey),
        _ if hex.digits() == 0 => Err(KeyFileError::Unrecognised),
        _ => Err(KeyFileError::HexLength(hex.digits())),
    }
}

const PEM_BEGIN: &str = "-----BEGIN ";

/// Takes the lax form of RFC 7468 3, since a key pasted from YAML or mail is indented or rewrapped.
fn from_pem(profile: Profile, text: &str) -> Result<Secret, KeyFileError> {
    let mut outcome = Err(KeyFileError::Unrecognised);
    let mut has_private_key = false;
    for block in text.split(PEM_BEGIN).skip(1) {
        let (label, rest) = block.split_once("-----").ok_or(KeyFileError::Damaged)?;
        let (body, _) = rest.split_once("-----END ").ok_or(KeyFileError::Damaged)?;
        if label.ends_with("PRIVATE KEY") {
            if std::mem::replace(&mut has_private_key, true) {
                return Err(KeyFileError::SeveralKeys);
            }
            outcome = from_private_block(profile, label, body);
        } else if !has_private_key && (label.ends_with("PUBLIC KEY") || label == "CERTIFICATE") {
            outcome = Err(KeyFileError::PublicKey);
        }
    }
    outcome
}

fn from_private_block(profile: Profile, label: &str, body: &str) -> Result<Secret, KeyFileError> {
    if label.starts_with("ENCRYPTED") || body.contains("Proc-Type:") {
        return Err(KeyFileError::Encrypted);
    }
    if !matches!(label, "PRIVATE KEY" | "EC PRIVATE KEY") {
        return Err(KeyFileError::OtherAlgorithm);
    }
    let mut base64 = Zeroizing::new(String::with_capacity(body.len()));
    base64.extend(body.split(text::is_blank));
    let mut der = Zeroizing::new(vec![0; base64.len()]);
    let der = Base64::decode(base64.as_bytes(), &mut der).or(Err(KeyFileError::Damaged))?;
    from_der(profile, der).map_err(|error| match error {
        KeyFileError::Unrecognised => KeyFileError::Damaged,
        other => other,
    })
}

fn from_der(profile: Profile, der: &[u8]) -> Result<Secret, KeyFileError> {
    let (found, secret) = if let Ok(info) = PrivateKeyInfoRef::from_der(der) {
        from_pkcs8(&info)?
    } else if let Ok(key) = EcPrivateKey::from_der(der) {
        (Profile::B, from_sec1(&key)?)
    } else {
        return Err(name_other_der(der));
    };
    if found != profile {
        return Err(KeyFileError::OtherProfile(found));
    }
    Ok(secret)
}

fn from_pkcs8(info: &PrivateKeyInfoRef<'_>) -> Result<(Profile, Secret), KeyFileError> {
    let inner = info.private_key.as_bytes();
    match info.algorithm.oids() {
        Ok((X25519, None)) => {
            let octets = <&OctetStringRef>::from_der(inner).or(Err(KeyFileError::Damaged))?;
            let secret = octets
                .as_bytes()
                .try_into()
                .or(Err(KeyFileError::Damaged))?;
            Ok((Profile::A, Zeroizing::new(secret)))
        }
        Ok((EC_PUBLIC_KEY, Some(P256))) => {
            let key = EcPrivateKey::from_der(inner).or(Err(KeyFileError::Damaged))?;
            Ok((Profile::B, from_sec1(&key)?))
        }
        _ => Err(KeyFileError::OtherAlgorithm),
    }
}

fn from_sec1(key: &EcPrivateKey<'_>) -> Result<Secret, KeyFileError> {
    let is_other_curve = key
        .parameters
        .is_some_and(|curve| curve.named_curve() != Some(P256));
    // Old encoders drop the scalar's leading zero bytes.
    let zeros = 32usize
        .checked_sub(key.private_key.len())
        .filter(|_| !is_other_curve);
    let mut secret = Zeroizing::new([0; 32]);
    secret[zeros.ok_or(KeyFileError::OtherAlgorithm)?..].copy_from_slice(key.private_key);

    if let Some(stated) = key.public_key {
        let derived = HomeKey::new(0, Profile::B, &secret)
            .or(Err(KeyFileError::OutOfRange))?
            .public_key();
        if HomePublicKey::new(0, Profile::B, stated) != Ok(derived) {
            return Err(KeyFileError::Damaged);
        }
    }
    Ok(secret)
}

/// Tells by its outline what a DER structure holds in place of a usable key.
fn name_other_der(der: &[u8]) -> KeyFileError {
    if SubjectPublicKeyInfoRef::from_der(der).is_ok() {
        return KeyFileError::PublicKey;
    }
    let outline = AnyRef::from_der(der).and_then(|sequence| {
        sequence.sequence(|fields| {
            let first: AnyRef<'_> = fields.decode()?;
            fields.read_slice(fields.remaining_len())?;
            Ok(first)
        })
    });
    match outline {
        // RFC 5958 3 opens with the cipher's name; RSA and SEC1 keys open with a version.
        Ok(first) if first.decode_as::<AlgorithmIdentifierRef<'_>>().is_ok() => {
            KeyFileError::Encrypted
        }
        Ok(first) if first.decode_as::<u8>().is_ok() => KeyFileError::OtherAlgorithm,
        _ => KeyFileError::Unrecognised,
    }
}
