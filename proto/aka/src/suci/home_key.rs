use std::fmt;
use std::str::FromStr;

use corekeep_curves::{p256, x25519};
use zeroize::Zeroizing;

/// An ECIES profile (TS 33.501 C.3.4).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Profile {
    /// X25519.
    A,
    /// P-256.
    B,
}

impl Profile {
    /// The protection scheme identifier (TS 33.501 C.1).
    pub fn scheme_id(self) -> u8 {
        match self {
            Self::A => 1,
            Self::B => 2,
        }
    }

    /// The profile with this protection scheme identifier.
    pub fn from_scheme_id(id: u8) -> Option<Self> {
        [Self::A, Self::B]
            .into_iter()
            .find(|profile| profile.scheme_id() == id)
    }
}

impl FromStr for Profile {
    type Err = HomeKeyError;

    fn from_str(text: &str) -> Result<Self, HomeKeyError> {
        match text {
            "a" | "A" => Ok(Self::A),
            "b" | "B" => Ok(Self::B),
            _ => Err(HomeKeyError::UnknownProfile),
        }
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::A => "A",
            Self::B => "B",
        })
    }
}

/// A home network private key, with the id by which SUCIs name it.
pub struct HomeKey {
    id: u8,
    pub(super) secret: Secret,
}

pub(super) enum Secret {
    A(x25519::SecretKey),
    B(p256::SecretKey),
}

impl HomeKey {
    /// Profile A takes any bytes (RFC 7748). Profile B takes a big-endian scalar.
    pub fn new(id: u8, profile: Profile, secret: &[u8; 32]) -> Result<Self, HomeKeyError> {
        let secret = match profile {
            Profile::A => Secret::A(x25519::SecretKey::from_bytes(secret)),
            Profile::B => {
                Secret::B(p256::SecretKey::from_bytes(secret).ok_or(HomeKeyError::Scalar)?)
            }
        };
        Ok(Self { id, secret })
    }

    /// The home network public key identifier.
    pub fn id(&self) -> u8 {
        self.id
    }

    /// The profile that the key serves.
    pub fn profile(&self) -> Profile {
        match self.secret {
            Secret::A(_) => Profile::A,
            Secret::B(_) => Profile::B,
        }
    }

    /// The private key, as [`new`](Self::new) takes it.
    pub fn secret_bytes(&self) -> Zeroizing<[u8; 32]> {
        match &self.secret {
            Secret::A(key) => key.to_bytes(),
            Secret::B(key) => key.to_bytes(),
        }
    }

    /// What a card is given. A Profile B point is compressed.
    pub fn public_key(&self) -> HomePublicKey {
        let point = match &self.secret {
            Secret::A(key) => Point::A(key.public_key()),
            Secret::B(key) => Point::B(key.public_key_compressed()),
        };
        HomePublicKey { id: self.id, point }
    }

    /// The uncompressed point that some cards want, or `None` for Profile A, which has one form.
    pub fn public_key_uncompressed(&self) -> Option<[u8; 65]> {
        match &self.secret {
            Secret::A(_) => None,
            Secret::B(key) => Some(key.public_key_uncompressed()),
        }
    }
}

impl fmt::Debug for HomeKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HomeKey")
            .field("id", &self.id)
            .field("profile", &self.profile())
            .finish_non_exhaustive()
    }
}

/// A home network public key, as a card holds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HomePublicKey {
    id: u8,
    pub(super) point: Point,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Point {
    A([u8; 32]),
    B([u8; 33]),
}

impl HomePublicKey {
    /// Takes a Profile B point in either form. [`conceal`](super::conceal) checks the point itself.
    pub fn new(id: u8, profile: Profile, bytes: &[u8]) -> Result<Self, HomeKeyError> {
        let point = match (profile, bytes) {
            (Profile::A, _) => bytes.try_into().ok().map(Point::A),
            (Profile::B, [2 | 3, ..]) => bytes.try_into().ok().map(Point::B),
            (Profile::B, _) => compress(bytes).map(Point::B),
        };
        point
            .map(|point| Self { id, point })
            .ok_or(HomeKeyError::PublicKey)
    }

    /// The home network public key identifier.
    pub fn id(&self) -> u8 {
        self.id
    }

    /// The profile that the key serves.
    pub fn profile(&self) -> Profile {
        match self.point {
            Point::A(_) => Profile::A,
            Point::B(_) => Profile::B,
        }
    }

    /// 32 bytes for Profile A, and a compressed point of 33 for Profile B.
    pub fn as_bytes(&self) -> &[u8] {
        match &self.point {
            Point::A(bytes) => bytes,
            Point::B(bytes) => bytes,
        }
    }
}

/// The compressed form of an uncompressed P-256 point (SEC 1 2.3.3).
pub(super) fn compress(point: &[u8]) -> Option<[u8; 33]> {
    let point @ [4, .., y_low] = <&[u8; 65]>::try_from(point).ok()? else {
        return None;
    };
    let mut compressed = [2 | (y_low & 1); 33];
    compressed[1..].copy_from_slice(&point[1..33]);
    Some(compressed)
}

/// Why a home network key was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum HomeKeyError {
    /// The profile's name is unknown.
    #[error("a profile is \"a\" (X25519) or \"b\" (P-256)")]
    UnknownProfile,
    /// The bytes are no P-256 private key.
    #[error("a Profile B private key is neither zero nor as large as the order of P-256")]
    Scalar,
    /// The public key has the wrong length or form.
    #[error("a public key has 32 bytes for Profile A, and 33 (02…, 03…) or 65 (04…) for Profile B")]
    PublicKey,
}
