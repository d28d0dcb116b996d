//! The functions f1 to f5* that a card and its home network share (TS 33.102 6.3).

mod milenage;
mod tuak;

pub use milenage::Milenage;
pub use tuak::{Tuak, TuakError, TuakParams};

use crate::secret::{secret, sized_secret};
use crate::{Rand, Sqn};

/// A card's long-term keys, and the algorithm that uses them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Credentials {
    /// TS 35.206.
    Milenage(Milenage),
    /// TS 35.231.
    Tuak(Tuak),
}

impl Credentials {
    /// The subscriber key K: 16 bytes, or 32 for some TUAK cards.
    pub fn k(&self) -> &[u8] {
        match self {
            Self::Milenage(keys) => keys.k(),
            Self::Tuak(keys) => keys.k(),
        }
    }

    /// OPc (16 bytes) or TOPc (32 bytes).
    pub fn operator_key(&self) -> &[u8] {
        match self {
            Self::Milenage(keys) => keys.opc(),
            Self::Tuak(keys) => keys.topc(),
        }
    }

    /// The functions for one RAND.
    pub fn functions<'a>(&'a self, rand: &'a Rand) -> Functions<'a> {
        Functions(match self {
            Self::Milenage(keys) => Engine::Milenage(keys.start(rand)),
            Self::Tuak(keys) => Engine::Tuak(keys, rand),
        })
    }
}

/// f1 to f5* under one key and one RAND, with the work that they share done once.
///
/// The MACs have the 64 bits for which AUTN and AUTS have room.
pub struct Functions<'a>(Engine<'a>);

#[allow(
    clippy::large_enum_variant,
    reason = "boxing the key schedule would allocate"
)]
enum Engine<'a> {
    Milenage(milenage::Run<'a>),
    Tuak(&'a Tuak, &'a Rand),
}

impl Functions<'_> {
    /// MAC-A, which proves the network to the card.
    pub fn f1(&self, sqn: Sqn, amf: [u8; 2]) -> [u8; 8] {
        match &self.0 {
            Engine::Milenage(run) => run.f1(sqn, amf),
            Engine::Tuak(keys, rand) => keys.f1(rand, sqn, amf),
        }
    }

    /// MAC-S, which proves a resynchronisation to the network.
    pub fn f1_star(&self, sqn: Sqn, amf: [u8; 2]) -> [u8; 8] {
        match &self.0 {
            Engine::Milenage(run) => run.f1_star(sqn, amf),
            Engine::Tuak(keys, rand) => keys.f1_star(rand, sqn, amf),
        }
    }

    /// RES, CK, IK and AK.
    pub fn f2345(&self) -> Outputs {
        match &self.0 {
            Engine::Milenage(run) => run.f2345(),
            Engine::Tuak(keys, rand) => keys.f2345(rand),
        }
    }

    /// The AK that hides the card's SQN in a resynchronisation.
    pub fn f5_star(&self) -> Ak {
        match &self.0 {
            Engine::Milenage(run) => run.f5_star(),
            Engine::Tuak(keys, rand) => keys.f5_star(rand),
        }
    }
}

/// What f2 to f5 give.
#[derive(Debug)]
pub struct Outputs {
    /// f2.
    pub res: Res,
    /// f3, the cipher key.
    pub ck: Key,
    /// f4, the integrity key.
    pub ik: Key,
    /// f5.
    pub ak: Ak,
}

sized_secret! {
    /// The card's response RES, or the expected response XRES: 4, 8, 16 or 32 bytes.
    Res[4 | 8 | 16 | 32]
}

sized_secret! {
    /// K, CK or IK: 16 bytes, or 32 where TUAK is set up so.
    Key[16 | 32]
}

secret! {
    /// The anonymity key, which hides an SQN.
    Ak[6]
}
