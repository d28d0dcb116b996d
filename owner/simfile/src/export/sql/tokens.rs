//! MySQL's words, strings and comments.

use std::io::Read;

use zeroize::Zeroizing;

use crate::export::bytes::Bytes;
use crate::export::document::Position;
use crate::{Cause, MAX_ROW_LEN};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Token {
    /// A keyword, a name or a number.
    Word,
    Text,
    Mark(u8),
    End,
}

pub(super) struct Tokens<R> {
    bytes: Bytes<R>,
    /// The start of the current word or text. Other tables may have values of any length.
    content: Zeroizing<Vec<u8>>,
    /// Of the current token.
    pub(super) position: Position,
    /// Whether `mysqldump`'s first comment has come, and its last has not.
    pub(super) is_in_dump: bool,
}

impl<R: Read> Tokens<R> {
    pub(super) fn new(bytes: Bytes<R>) -> Self {
        Self {
            position: bytes.position,
            bytes,
            content: Zeroizing::new(Vec::with_capacity(MAX_ROW_LEN)),
            is_in_dump: false,
        }
    }

    pub(super) fn text(&self) -> &str {
        str::from_utf8(&self.content).unwrap_or("?")
    }

    pub(super) fn is(&self, word: &str) -> bool {
        self.content.eq_ignore_ascii_case(word.as_bytes())
    }

    /// The next token of a statement that has begun.
    pub(super) fn require(&mut self) -> Result<Token, Cause> {
        match self.next()? {
            Token::End => Err(Cause::Truncated),
            token => Ok(token),
        }
    }

    pub(super) fn next(&mut self) -> Result<Token, Cause> {
        let is_word = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$');
        loop {
            self.content.clear();
            self.position = self.bytes.position;
            let Some(byte) = self.bytes.take()? else {
                return Ok(Token::End);
            };
            match byte {
                _ if byte.is_ascii_whitespace() || byte == 0x1a => {}
                b'#' => self.line_comment()?,
                b'-' if self.bytes.take_if(b'-')? => self.line_comment()?,
                b'/' if self.bytes.take_if(b'*')? => {
                    while !(self.bytes.require()? == b'*' && self.bytes.take_if(b'/')?) {}
                }
                b'`' => return self.quoted(byte).map(|()| Token::Word),
                b'\'' | b'"' => return self.quoted(byte).map(|()| Token::Text),
                _ if is_word(byte) => {
                    self.keep(byte);
                    while self.bytes.peek()?.is_some_and(is_word) {
                        let byte = self.bytes.require()?;
                        self.keep(byte);
                    }
                    return Ok(Token::Word);
                }
                _ => return Ok(Token::Mark(byte)),
            }
        }
    }

    fn keep(&mut self, byte: u8) {
        if self.content.len() < MAX_ROW_LEN {
            self.content.push(byte);
        }
    }

    fn line_comment(&mut self) -> Result<(), Cause> {
        while let Some(byte) = self
            .bytes
            .take()?
            .filter(|byte| !matches!(byte, b'\n' | b'\r'))
        {
            self.keep(byte);
        }
        let comment = self.content.trim_ascii_start();
        if comment.starts_with(b"MySQL dump") || comment.starts_with(b"MariaDB dump") {
            self.is_in_dump = true;
        } else if comment.starts_with(b"Dump completed") {
            self.is_in_dump = false;
        }
        Ok(())
    }

    fn quoted(&mut self, quote: u8) -> Result<(), Cause> {
        loop {
            let byte = match self.bytes.require()? {
                b'\\' if quote != b'`' => match self.bytes.require()? {
                    b'n' | b'r' | b't' => b' ',
                    escaped => escaped,
                },
                byte if byte == quote && !self.bytes.take_if(quote)? => return Ok(()),
                byte => byte,
            };
            self.keep(byte);
        }
    }
}
