//! Splitting a row into cells (RFC 4180, with any separator and with space around quotes).
//!
//! The `csv` crate keeps rows in buffers that it does not wipe, and forgives stray quotes, two of
//! which would swallow the cards between them unnoticed.

use std::ops::Range;

/// How a row ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ending {
    Complete,
    /// Inside quotes, so the next line belongs to the row.
    OpenQuote,
    /// At text that follows a closing quote.
    StrayQuote,
}

/// Fills `cells` with where each cell's content lies. Doubled quotes stay doubled, as no value
/// that is kept can hold one. If the separator is a space, any run of spaces and tabs is one.
pub(super) fn split(row: &[u8], separator: u8, cells: &mut Vec<Range<usize>>) -> Ending {
    let by_space = separator == b' ';
    let is_separator = |byte| byte == separator || (by_space && byte == b'\t');
    let is_padding = |byte| byte == b' ' || (byte == b'\t' && separator != b'\t');

    cells.clear();
    let mut at = 0;
    loop {
        let start = at
            + row[at..]
                .iter()
                .take_while(|byte| is_padding(**byte))
                .count();
        let quoted = row.get(start) == Some(&b'"');
        let rest = if quoted {
            let Some(close) = closing_quote(row, start + 1) else {
                return Ending::OpenQuote;
            };
            cells.push(start + 1..close);
            close + 1
        } else {
            start
        };

        let end = row[rest..]
            .iter()
            .position(|byte| is_separator(*byte))
            .map_or(row.len(), |len| rest + len);
        if !quoted {
            cells.push(start..end);
        } else if !row[rest..end].iter().all(|byte| is_padding(*byte)) {
            return Ending::StrayQuote;
        }
        if end == row.len() {
            return Ending::Complete;
        }
        at = end + 1;
    }
}

fn closing_quote(row: &[u8], mut at: usize) -> Option<usize> {
    loop {
        at += row[at..].iter().position(|byte| *byte == b'"')?;
        if row.get(at + 1) != Some(&b'"') {
            return Some(at);
        }
        at += 2;
    }
}
