//! Reads versioned TOML files as an editor may have saved them.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::Path;

use serde::de::DeserializeOwned;
use zeroize::Zeroizing;

use crate::CustodyError;

/// The most bytes in a file that [`read_toml`] reads. The list of hosts fits with over 10,000.
const MAX_LEN: u64 = 8 << 20;

/// Parses a file whose `format` must be `known`. An error names the line or the key.
pub fn parse_toml<T: DeserializeOwned>(bytes: &[u8], known: u32) -> Result<T, String> {
    let mut text = Zeroizing::new(decode(bytes)?);
    if !text.contains('\n') {
        text = Zeroizing::new(text.replace('\r', "\n"));
    }
    // The parser's own rendering quotes the whole line, which may hold a password.
    let explain = |error: toml::de::Error| {
        let before = error
            .span()
            .and_then(|span| text.get(..span.start))
            .unwrap_or("");
        let number = before.matches('\n').count();
        let line = text.lines().nth(number).unwrap_or("");
        let key = line.split_once('=').map_or(String::new(), |(key, _)| {
            format!(" ({})", key.trim().escape_debug())
        });
        format!("line {}{key}: {}", number + 1, error.message())
    };
    let table: toml::Table = toml::from_str(&text).map_err(explain)?;
    match table.get("format").and_then(toml::Value::as_integer) {
        Some(format) if format != i64::from(known) => Err(format!(
            "it has format {format}, and this release reads format {known}; upgrade Corekeep"
        )),
        _ => toml::from_str(&text).map_err(explain),
    }
}

/// Reads and parses such a file, if it exists.
pub(crate) fn read_toml<T: DeserializeOwned>(path: &Path, known: u32) -> crate::Result<Option<T>> {
    let mut bytes = Zeroizing::new(Vec::with_capacity(4096));
    match File::open(path).and_then(|file| file.take(MAX_LEN + 1).read_to_end(&mut bytes)) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        read => read.map_err(CustodyError::file(path))?,
    };
    let parsed = if bytes.len() as u64 > MAX_LEN {
        Err(format!("it is over the limit of {MAX_LEN} bytes"))
    } else {
        parse_toml(&bytes, known)
    };
    parsed
        .map_err(|reason| CustodyError::Text(path.into(), reason))
        .map(Some)
}

/// UTF-8, or the UTF-16 that Windows editors write, with or without a byte-order mark.
pub fn decode(bytes: &[u8]) -> Result<String, &'static str> {
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16(
            &bytes
                .as_chunks()
                .0
                .iter()
                .map(|pair| unit(*pair))
                .collect::<Vec<_>>(),
        )
        .ok()
    };
    let text = match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => String::from_utf8(rest.into()).ok(),
    };
    text.ok_or("it is not UTF-8 text; save it again as UTF-8")
}
