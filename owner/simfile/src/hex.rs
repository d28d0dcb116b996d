//! Hex as people write it: in either case, in groups, and with or without `0x`.

use zeroize::Zeroizing;

use crate::text::is_blank;

/// Enough for an uncompressed public key, so that one can be recognised.
const MAX_LEN: usize = 65;

/// A digit's value, or 0xff. A table, since random digits defeat the branch predictor.
const NIBBLES: [u8; 256] = {
    let mut table = [0xff; 256];
    let mut value = 0;
    while value < 16 {
        table[b"0123456789abcdef"[value as usize] as usize] = value;
        table[b"0123456789ABCDEF"[value as usize] as usize] = value;
        value += 1;
    }
    table
};

pub(crate) struct Hex {
    bytes: Zeroizing<[u8; MAX_LEN]>,
    digits: usize,
}

impl Hex {
    /// Returns `None` if there is anything but digits, and space, `:` or `-` between their groups.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let mut hex = Self {
            bytes: Zeroizing::new([0; MAX_LEN]),
            digits: 0,
        };
        for group in text.split(|c| matches!(c, ':' | '-') || is_blank(c)) {
            for digit in strip_prefix(group).unwrap_or(group).bytes() {
                let nibble = NIBBLES[usize::from(digit)];
                if nibble > 0xf {
                    return None;
                }
                if let Some(byte) = hex.bytes.get_mut(hex.digits / 2) {
                    *byte = *byte << 4 | nibble;
                }
                hex.digits += 1;
            }
        }
        Some(hex)
    }

    pub(crate) fn digits(&self) -> usize {
        self.digits
    }

    /// The value, if it is whole bytes and not too long.
    pub(crate) fn bytes_mut(&mut self) -> Option<&mut [u8]> {
        (self.bytes.get_mut(..self.digits / 2)).filter(|_| self.digits.is_multiple_of(2))
    }

    /// The value, if it has exactly `N` bytes.
    pub(crate) fn exact<const N: usize>(&self) -> Option<&[u8; N]> {
        self.bytes.first_chunk().filter(|_| self.digits == 2 * N)
    }
}

/// What follows `0x`, if the text begins so.
pub(crate) fn strip_prefix(text: &str) -> Option<&str> {
    text.strip_prefix("0x").or_else(|| text.strip_prefix("0X"))
}

/// The one hex value in a small file, which may also have `#` comments and quotes.
pub(crate) fn parse_file(text: &str) -> Option<Hex> {
    let mut value = Zeroizing::new(String::with_capacity(text.len() + 1));
    for line in text.split(['\n', '\r']) {
        let before_comment = line.split('#').next().unwrap_or_default();
        value.push_str(crate::text::unwrap_value(before_comment));
        value.push(' ');
    }
    Hex::parse(&value)
}
