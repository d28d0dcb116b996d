//! Hex, PEM and fixed binary layouts.

use std::fmt::{self, Debug, Display};
use std::str::FromStr;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// Bytes that are shown and stored as hex.
#[derive(Clone, PartialEq, Eq)]
pub struct Hex(pub Vec<u8>);

impl From<&[u8]> for Hex {
    fn from(bytes: &[u8]) -> Self {
        Self(bytes.to_vec())
    }
}

impl FromStr for Hex {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match base16ct::mixed::decode_vec(text) {
            Ok(bytes) if !bytes.is_empty() => Ok(Self(bytes)),
            _ => Err("expected pairs of hex digits"),
        }
    }
}

impl Display for Hex {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&base16ct::lower::encode_string(&self.0))
    }
}

impl Debug for Hex {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}

impl Serialize for Hex {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Hex {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?
            .parse()
            .map_err(de::Error::custom)
    }
}

/// The `N` PEM blocks of `text`, which may hold nothing else but line ends.
pub(crate) fn pem_blocks<const N: usize>(text: &[u8], label: &str) -> Option<[Vec<u8>; N]> {
    const LINE_ENDS: [char; 2] = ['\r', '\n'];
    let (begin, end) = (
        format!("-----BEGIN {label}-----"),
        format!("-----END {label}-----"),
    );
    let mut rest = str::from_utf8(text).ok()?;
    let mut blocks = [const { Vec::new() }; N];
    for block in &mut blocks {
        let opened = rest.trim_start_matches(LINE_ENDS).strip_prefix(&begin)?;
        let (body, after) = opened.split_once(&end)?;
        *block = BASE64_STANDARD.decode(body.replace(LINE_ENDS, "")).ok()?;
        rest = after;
    }
    rest.trim_matches(LINE_ENDS).is_empty().then_some(blocks)
}

/// A certificate as PEM.
pub(crate) fn certificate_pem(der: &[u8]) -> String {
    let lines: String = der
        .chunks(48)
        .map(|line| BASE64_STANDARD.encode(line) + "\n")
        .collect();
    format!("-----BEGIN CERTIFICATE-----\n{lines}-----END CERTIFICATE-----\n")
}

/// The DER of one certificate or list, which came as DER, PEM or hex.
pub(crate) fn to_der(bytes: &[u8], label: &str) -> Vec<u8> {
    let text = bytes.trim_ascii();
    match pem_blocks(text, label) {
        Some([der]) => der,
        None => base16ct::mixed::decode_vec(text).unwrap_or_else(|_| bytes.to_vec()),
    }
}

/// A little-endian structure of `N` bytes. A field outside it does not compile.
#[derive(Clone, Copy)]
pub(crate) struct Layout<'a, const N: usize>(pub &'a [u8; N]);

impl<'a, const N: usize> Layout<'a, N> {
    pub fn bytes<const AT: usize, const LEN: usize>(self) -> &'a [u8; LEN] {
        const { assert!(AT + LEN <= N) };
        self.0[AT..].first_chunk().expect("the field is inside")
    }

    pub fn hex<const AT: usize, const LEN: usize>(self) -> Hex {
        Hex(self.bytes::<AT, LEN>().to_vec())
    }

    pub fn u16<const AT: usize>(self) -> u16 {
        u16::from_le_bytes(*self.bytes::<AT, 2>())
    }

    pub fn u32<const AT: usize>(self) -> u32 {
        u32::from_le_bytes(*self.bytes::<AT, 4>())
    }

    pub fn u64<const AT: usize>(self) -> u64 {
        u64::from_le_bytes(*self.bytes::<AT, 8>())
    }
}

pub(crate) fn is_zero(bytes: &[u8]) -> bool {
    bytes.iter().all(|&byte| byte == 0)
}
