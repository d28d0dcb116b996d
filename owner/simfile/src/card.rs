//! What every card file yields, whatever its format.

use std::fmt;
use std::str::FromStr;

use corekeep_aka::{Sqn, Subscriber};

use crate::{CardError, Cause, Op, Transport};

/// One card of a file. The caller checks its home network, and that it is no duplicate.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Card {
    /// The line on which its row begins, counted from 1.
    pub line: u64,
    /// Its identity and keys.
    pub subscriber: Subscriber,
    /// Its sequence number as the file gave it, if it did.
    pub sqn: Option<Sqn>,
    /// Whether the file says that it is suspended.
    pub suspended: bool,
}

/// What a file may leave unsaid.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The OP or TOP of the whole batch. A card that has its own operator key must agree with it.
    pub op: Option<Op>,
    /// The base of sequence numbers that do not show theirs.
    pub sqn_base: Option<SqnBase>,
    /// How to decrypt the keys.
    pub transport: Option<Transport>,
    /// The keys are not encrypted, although the file names a transport key.
    pub keys_are_plain: bool,
    /// The sheet of a workbook in which several have cards.
    pub sheet: Option<String>,
}

impl Options {
    /// Stops at a line that names a transport key, unless the user has said what to do about it.
    pub(crate) fn admit_transport_label(&self, line: u64) -> Result<(), CardError> {
        if self.transport.is_none() && !self.keys_are_plain {
            return Err(Cause::NeedsTransportKey.on_line(line));
        }
        Ok(())
    }
}

/// How a file writes sequence numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SqnBase {
    /// `dec`, as Open5GS does.
    Dec,
    /// `hex`, as free5GC and OAI do.
    Hex,
}

impl FromStr for SqnBase {
    type Err = UnknownSqnBase;

    fn from_str(text: &str) -> Result<Self, UnknownSqnBase> {
        match text {
            "dec" => Ok(Self::Dec),
            "hex" => Ok(Self::Hex),
            _ => Err(UnknownSqnBase),
        }
    }
}

/// The text names no [`SqnBase`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the base of sequence numbers is \"dec\" or \"hex\"")]
pub struct UnknownSqnBase;

/// Something that a file can say of a card.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    /// The IMSI or NAI.
    Imsi,
    /// The subscriber key.
    K,
    /// Milenage's operator key.
    Op,
    /// The same, as derived for the card.
    Opc,
    /// Whether `Op` holds OP or OPc.
    OpType,
    /// TUAK's operator key.
    Top,
    /// The same, as derived for the card.
    Topc,
    /// The authentication management field.
    Amf,
    /// The sequence number.
    Sqn,
    /// 5G-AKA or EAP-AKA'.
    Method,
    /// Milenage or TUAK.
    Algorithm,
    /// The size of TUAK's RES.
    ResBits,
    /// How many times TUAK applies Keccak.
    KeccakIterations,
    /// Active or suspended.
    State,
}

impl Field {
    pub(crate) const COUNT: usize = Self::State as usize + 1;
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Imsi => "imsi",
            Self::K => "k",
            Self::Op => "op",
            Self::Opc => "opc",
            Self::OpType => "op_type",
            Self::Top => "top",
            Self::Topc => "topc",
            Self::Amf => "amf",
            Self::Sqn => "sqn",
            Self::Method => "method",
            Self::Algorithm => "algorithm",
            Self::ResBits => "res_bits",
            Self::KeccakIterations => "keccak_iterations",
            Self::State => "state",
        })
    }
}
