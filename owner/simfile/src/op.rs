//! The file that holds a batch's operator key.

use std::fmt;

use zeroize::Zeroizing;

use crate::{hex, text};

/// The operator key from which each card's own is derived.
#[derive(Clone)]
pub enum Op {
    /// OP.
    Milenage(Zeroizing<[u8; 16]>),
    /// TOP.
    Tuak(Zeroizing<[u8; 32]>),
}

impl Op {
    /// The key itself.
    pub fn as_bytes(&self) -> &[u8] {
        match self {
            Self::Milenage(op) => &op[..],
            Self::Tuak(top) => &top[..],
        }
    }
}

impl fmt::Debug for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Op(..)")
    }
}

/// Why an operator key's file was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum OpError {
    /// The file holds something else.
    #[error("the file is not hex text; it should hold only the 32 hex digits of OP")]
    NotHex,
    /// The file holds this many digits.
    #[error("the file has {0} hex digits; OP has 32, and TUAK's TOP has 64")]
    Length(usize),
    /// The file seems to hold two OPs, which together have the length of a TOP.
    #[error("the file has two lines of 32 hex digits; keep one OP, or put a TOP on a single line")]
    TwoKeys,
}

/// Reads a file that holds OP as 32 hex digits, or TOP as 64.
pub fn read_op(bytes: &[u8]) -> Result<Op, OpError> {
    let text = text::decode_all(bytes).ok_or(OpError::NotHex)?;
    let hex = hex::parse_file(&text).ok_or(OpError::NotHex)?;
    if let Some(op) = hex.exact() {
        return Ok(Op::Milenage(Zeroizing::new(*op)));
    }
    let top = hex.exact().ok_or(OpError::Length(hex.digits()))?;
    if text
        .split(['\n', '\r'])
        .filter_map(hex::parse_file)
        .any(|line| line.digits() == 32)
    {
        return Err(OpError::TwoKeys);
    }
    Ok(Op::Tuak(Zeroizing::new(*top)))
}
