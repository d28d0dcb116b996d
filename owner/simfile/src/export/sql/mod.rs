//! The rows that a SQL dump inserts into OAI's table. Nothing is executed.

mod tokens;

use std::io::Read;

use self::tokens::{Token, Tokens};
use super::bytes::Bytes;
use super::{Document, Layout};
use crate::reader::Source;
use crate::text::Decoder;
use crate::{Card, CardError, Cause, Format, Options};

const TABLE: &str = "AuthenticationSubscription";

/// The columns as OAI ships them, for a dump that names none.
const USUAL_COLUMNS: &str = "ueid authenticationMethod encPermanentKey protectionParameterId \
    sequenceNumber authenticationManagementField algorithmId encOpcKey encTopcKey \
    vectorGenerationInHss n5gcAuthMethod rgAuthenticationInd supi";

/// What may stand among the columns of CREATE TABLE without being one.
const CONSTRAINTS: [&str; 7] = [
    "primary",
    "key",
    "unique",
    "index",
    "constraint",
    "foreign",
    "check",
];

/// The most columns, and the most bytes in the name of one.
const MAX_COLUMNS: usize = 256;

pub(crate) struct SqlReader<R> {
    tokens: Tokens<R>,
    options: Options,
    /// The table's columns.
    declared: Vec<String>,
    /// The columns of the INSERT whose next row is due.
    inserting: Option<Vec<String>>,
    is_locked: bool,
    is_in_transaction: bool,
    has_table: bool,
}

impl<R: Read> SqlReader<R> {
    pub(crate) fn new(decoder: Decoder<R>, options: Options) -> Self {
        Self {
            tokens: Tokens::new(Bytes::new(decoder)),
            options,
            declared: USUAL_COLUMNS.split(' ').map(String::from).collect(),
            inserting: None,
            is_locked: false,
            is_in_transaction: false,
            has_table: false,
        }
    }

    fn next_row(&mut self) -> Result<Option<Document>, Cause> {
        loop {
            if let Some(columns) = self.inserting.take() {
                let row = self.row(&columns)?;
                match self.tokens.require()? {
                    Token::Mark(b',') => self.inserting = Some(columns),
                    Token::Mark(b';') => {}
                    Token::Word if self.tokens.is("on") => self.skip_statement()?,
                    _ => return Err(self.syntax()),
                }
                return Ok(Some(row));
            }
            match self.tokens.next()? {
                Token::Mark(b';') => {}
                Token::Word => self.statement()?,
                Token::End
                    if self.is_locked || self.is_in_transaction || self.tokens.is_in_dump =>
                {
                    return Err(Cause::Truncated);
                }
                Token::End if self.has_table => return Ok(None),
                Token::End => return Err(Cause::NoTable),
                _ => return Err(self.syntax()),
            }
        }
    }

    fn statement(&mut self) -> Result<(), Cause> {
        let verb = self.tokens.text().to_ascii_lowercase();
        match verb.as_str() {
            "lock" | "unlock" => self.is_locked = verb == "lock",
            "start" | "begin" | "commit" => self.is_in_transaction = verb != "commit",
            _ => {}
        }
        // The table's name is among the first words, and may follow its database's.
        let is_ours = loop {
            match self.tokens.require()? {
                Token::Mark(b';') => return Ok(()),
                Token::Word | Token::Text if self.tokens.is(TABLE) => break true,
                Token::Word | Token::Mark(b'.') => {}
                _ => break false,
            }
        };
        match verb.as_str() {
            _ if !is_ours => self.skip_statement(),
            "create" => self.create(),
            "insert" | "replace" => self.insert(),
            // Emptying the table before it is filled changes nothing.
            "delete" | "truncate" | "drop" if !self.has_table => self.skip_statement(),
            "lock" | "alter" => self.skip_statement(),
            _ => Err(Cause::SqlEdits),
        }
    }

    /// An INSERT inside another statement shows a lost semicolon, and its cards must not be lost too.
    fn skip_statement(&mut self) -> Result<(), Cause> {
        let mut after_into = false;
        loop {
            match self.tokens.require()? {
                Token::Mark(b';') => return Ok(()),
                _ if after_into && self.tokens.is(TABLE) => return Err(self.syntax()),
                token => after_into = token == Token::Word && self.tokens.is("into"),
            }
        }
    }

    fn create(&mut self) -> Result<(), Cause> {
        match self.tokens.require()? {
            Token::Mark(b'(') => self.declared = self.names()?,
            _ => return Err(self.syntax()),
        }
        self.skip_statement()
    }

    fn insert(&mut self) -> Result<(), Cause> {
        let mut columns = self.declared.clone();
        if self.tokens.require()? == Token::Mark(b'(') {
            columns = self.names()?;
            self.tokens.require()?;
        }
        if !(self.tokens.is("values") || self.tokens.is("value")) {
            return Err(Cause::SqlEdits);
        }
        (self.inserting, self.has_table) = (Some(columns), true);
        Ok(())
    }

    /// The first word of each item of a list, up to its closing bracket.
    fn names(&mut self) -> Result<Vec<String>, Cause> {
        let mut names = Vec::new();
        loop {
            self.tokens.require()?;
            let name = self.tokens.text().trim();
            if name.is_empty() || name.len() > MAX_COLUMNS || names.len() == MAX_COLUMNS {
                return Err(self.syntax());
            }
            if !CONSTRAINTS.iter().any(|word| self.tokens.is(word)) {
                names.push(name.into());
            }
            if self.end_of_item()?.1 {
                return Ok(names);
            }
        }
    }

    /// Passes the rest of a list's item. Says whether there was any, and whether the list ends.
    fn end_of_item(&mut self) -> Result<(bool, bool), Cause> {
        let (mut depth, mut has_rest) = (0usize, false);
        loop {
            match self.tokens.require()? {
                Token::Mark(mark @ (b',' | b')')) if depth == 0 => {
                    return Ok((has_rest, mark == b')'));
                }
                Token::Mark(b'(') => depth += 1,
                Token::Mark(b')') => depth -= 1,
                Token::Mark(b';') => return Err(self.syntax()),
                _ => {}
            }
            has_rest = true;
        }
    }

    fn row(&mut self, columns: &[String]) -> Result<Document, Cause> {
        if self.tokens.require()? != Token::Mark(b'(') {
            return Err(self.syntax());
        }
        let mut row = Document::at(self.tokens.position);
        let mut found = 0;
        loop {
            let mut token = self.tokens.require()?;
            // A character set, as in _utf8mb4'…'.
            if token == Token::Word && self.tokens.text().starts_with('_') {
                token = self.tokens.require()?;
            }
            if matches!(token, Token::Mark(b'(' | b')' | b',' | b';')) {
                return Err(self.syntax());
            }
            let (position, name) = (self.tokens.position, columns.get(found));
            let name = name.map_or("", String::as_str);
            let text = zeroize::Zeroizing::new(self.tokens.text().to_owned());
            let (is_expression, is_last) = self.end_of_item()?;
            let text = if is_expression {
                "an expression"
            } else {
                &text
            };
            if !name.is_empty() {
                row.push_at(position, name, text, token == Token::Word)?;
            }
            found += 1;
            match is_last {
                true if found == columns.len() => return Ok(row),
                true => {
                    let expected = columns.len();
                    return Err(Cause::ValueCount { found, expected });
                }
                false => {}
            }
        }
    }

    fn syntax(&self) -> Cause {
        Cause::Syntax("SQL", self.tokens.position.column)
    }
}

impl<R: Read> Source for SqlReader<R> {
    fn next_card(&mut self) -> Result<Option<Card>, CardError> {
        let row = self.next_row().map_err(|cause| match cause {
            Cause::NoTable => cause.into(),
            cause => cause.on_line(self.tokens.position.line),
        })?;
        row.map(|row| Layout::OAI.card(&row, &self.options))
            .transpose()
    }

    fn format(&self) -> Format {
        Format::Oai
    }
}
