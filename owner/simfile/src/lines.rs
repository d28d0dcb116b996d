//! Lines, whether they end in LF, CRLF or CR.

use std::io::Read;

use zeroize::Zeroizing;

use crate::text::Decoder;
use crate::{CardError, Cause};

/// The most bytes that a row may have, as UTF-8, with any lines that its quotes join to it.
pub const MAX_ROW_LEN: usize = 64 * 1024;

pub(crate) struct Lines<R> {
    decoder: Decoder<R>,
    /// How much of the decoder's chunk has been taken.
    taken: usize,
    after_cr: bool,
    row: Zeroizing<Vec<u8>>,
    first_line: u64,
    lines_read: u64,
}

impl<R: Read> Lines<R> {
    pub(crate) fn new(input: R) -> Self {
        Self::after(Decoder::new(input))
    }

    /// Begins with the decoder's current chunk.
    pub(crate) fn after(decoder: Decoder<R>) -> Self {
        Self {
            decoder,
            taken: 0,
            after_cr: false,
            row: Zeroizing::new(Vec::with_capacity(MAX_ROW_LEN)),
            first_line: 0,
            lines_read: 0,
        }
    }

    /// The current row, without its line ending.
    pub(crate) fn row(&self) -> &[u8] {
        &self.row
    }

    /// The line on which the current row begins.
    pub(crate) fn number(&self) -> u64 {
        self.first_line
    }

    /// Makes the next line the current row, or returns `false` at the end of the file.
    pub(crate) fn advance(&mut self) -> Result<bool, CardError> {
        self.row.clear();
        self.first_line = self.lines_read + 1;
        self.read_line()
    }

    /// Joins the next line to the current row, or returns `false` at the end of the file.
    pub(crate) fn extend(&mut self) -> Result<bool, CardError> {
        if self.row.len() == MAX_ROW_LEN {
            return Err(Cause::RowTooLong.on_line(self.first_line));
        }
        self.row.push(b'\n');
        self.read_line()
    }

    fn read_line(&mut self) -> Result<bool, CardError> {
        let start = self.row.len();
        loop {
            let rest = &self.decoder.text()[self.taken..];
            let Some(first) = rest.first() else {
                self.taken = 0;
                if self.decoder.advance()? {
                    continue;
                }
                return Ok(self.row.len() > start);
            };
            if std::mem::take(&mut self.after_cr) && *first == b'\n' {
                self.taken += 1;
                continue;
            }

            let end = rest.iter().position(|byte| matches!(byte, b'\n' | b'\r'));
            let part = &rest[..end.unwrap_or(rest.len())];
            if self.row.len() + part.len() > MAX_ROW_LEN {
                return Err(Cause::RowTooLong.on_line(self.first_line));
            }
            self.row.extend_from_slice(part);
            self.taken += part.len();
            if let Some(end) = end {
                self.after_cr = rest[end] == b'\r';
                self.taken += 1;
                self.lines_read += 1;
                return Ok(true);
            }
        }
    }
}
