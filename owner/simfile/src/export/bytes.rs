//! A file byte by byte, for syntaxes in which one line may hold every card.

use std::io::Read;

use super::document::Position;
use crate::Cause;
use crate::text::Decoder;

pub(super) struct Bytes<R> {
    decoder: Decoder<R>,
    taken: usize,
    after_cr: bool,
    /// Of the next byte.
    pub(super) position: Position,
}

impl<R: Read> Bytes<R> {
    /// Begins with the decoder's current chunk.
    pub(super) fn new(decoder: Decoder<R>) -> Self {
        Self {
            decoder,
            taken: 0,
            after_cr: false,
            position: Position { line: 1, column: 1 },
        }
    }

    pub(super) fn peek(&mut self) -> Result<Option<u8>, Cause> {
        loop {
            if let Some(byte) = self.decoder.text().get(self.taken) {
                return Ok(Some(*byte));
            }
            self.taken = 0;
            if !self.decoder.advance()? {
                return Ok(None);
            }
        }
    }

    pub(super) fn take(&mut self) -> Result<Option<u8>, Cause> {
        let Some(byte) = self.peek()? else {
            return Ok(None);
        };
        self.taken += 1;
        match (std::mem::replace(&mut self.after_cr, byte == b'\r'), byte) {
            (true, b'\n') => {}
            (_, b'\n' | b'\r') => {
                self.position.line += 1;
                self.position.column = 1;
            }
            _ => self.position.column += 1,
        }
        Ok(Some(byte))
    }

    /// The next byte of something that has begun, and so must end.
    pub(super) fn require(&mut self) -> Result<u8, Cause> {
        self.take()?.ok_or(Cause::Truncated)
    }

    pub(super) fn take_if(&mut self, byte: u8) -> Result<bool, Cause> {
        Ok(self.peek()? == Some(byte) && self.take()?.is_some())
    }
}
