//! The `authCtxId` in a confirmation's path.

use std::fmt;

const LEN: usize = 25;

/// In hex: `replica (2) ‖ worker (1) ‖ boot (4) ‖ serial (8) ‖ token (8) ‖ check (2)`.
///
/// A load balancer can route on the first four digits. The check tells an id that some Corekeep
/// issued, and that this one has lost, from one that was made up.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct ContextId {
    pub(crate) replica: u16,
    pub(crate) worker: u8,
    pub(crate) boot: u32,
    /// The key of the table of pending authentications.
    pub(crate) serial: u64,
    /// Random, so that one caller cannot guess and spoil another's authentication.
    pub(crate) token: u64,
}

impl ContextId {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let mut bytes = [0; LEN];
        if base16ct::mixed::decode(text, &mut bytes).ok()?.len() != LEN {
            return None;
        }
        let id = Self {
            replica: u16::from_be_bytes(*bytes.first_chunk()?),
            worker: bytes[2],
            boot: u32::from_be_bytes(*bytes[3..].first_chunk()?),
            serial: u64::from_be_bytes(*bytes[7..].first_chunk()?),
            token: u64::from_be_bytes(*bytes[15..].first_chunk()?),
        };
        (id.to_bytes() == bytes).then_some(id)
    }

    fn to_bytes(self) -> [u8; LEN] {
        let mut bytes = [0; LEN];
        bytes[..2].copy_from_slice(&self.replica.to_be_bytes());
        bytes[2] = self.worker;
        bytes[3..7].copy_from_slice(&self.boot.to_be_bytes());
        bytes[7..15].copy_from_slice(&self.serial.to_be_bytes());
        bytes[15..23].copy_from_slice(&self.token.to_be_bytes());
        let mix = |check: u16, byte: &u8| (check ^ u16::from(*byte)).wrapping_mul(0x9e37);
        let check = bytes[..23].iter().fold(0xc04e, mix);
        bytes[23..].copy_from_slice(&check.to_be_bytes());
        bytes
    }
}

impl fmt::Display for ContextId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            base16ct::lower::encode_str(&self.to_bytes(), &mut [0; 2 * LEN])
                .map_err(|_| fmt::Error)?,
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_reads_back_and_any_changed_digit_spoils_it() {
        let id = ContextId {
            replica: 0xabcd,
            worker: 3,
            boot: 7,
            serial: 1 << 40,
            token: u64::MAX,
        };
        let text = id.to_string();
        assert!(text.starts_with("abcd03"));
        assert_eq!(ContextId::parse(&text.to_uppercase()), Some(id));
        for place in 0..text.len() {
            let mut changed = text.clone();
            changed.replace_range(
                place..=place,
                if &text[place..=place] == "0" {
                    "1"
                } else {
                    "0"
                },
            );
            assert_eq!(ContextId::parse(&changed), None);
        }
        assert_eq!(ContextId::parse(&"0".repeat(2 * LEN)), None);
        assert_eq!(ContextId::parse(&text[2..]), None);
    }
}
