//! One reader for every format, which it tells from the start of the file.

use std::fmt;
use std::io::{Cursor, Read};

use crate::export::{JsonReader, SqlReader, YamlReader, is_remark};
use crate::lines::Lines;
use crate::text::Decoder;
use crate::vendor::{self, VendorReader};
use crate::{Card, CardError, Cause, CsvReader, Options, is_decoy, xlsx};

/// A kind of card file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "`Display` describes each")]
pub enum Format {
    Csv,
    PySim,
    Xlsx,
    Vendor,
    Open5gs,
    Free5gc3,
    Free5gc4,
    Oai,
    Ueransim,
}

impl Format {
    /// A name for programs.
    pub fn id(self) -> &'static str {
        self.names().0
    }

    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Csv => ("csv", "a card CSV"),
            Self::PySim => ("pysim-prog", "pySim-prog's CSV"),
            Self::Xlsx => ("xlsx", "an Excel workbook"),
            Self::Vendor => ("vendor-out", "a vendor's .out file"),
            Self::Open5gs => ("open5gs", "an Open5GS export"),
            Self::Free5gc3 => ("free5gc-v3", "a free5GC v3 export"),
            Self::Free5gc4 => ("free5gc-v4", "a free5GC v4 export"),
            Self::Oai => ("oai", "an OAI export"),
            Self::Ueransim => ("ueransim", "a UERANSIM configuration"),
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.names().1)
    }
}

/// The reader of one format.
pub(crate) trait Source {
    fn next_card(&mut self) -> Result<Option<Card>, CardError>;

    /// Known for certain once a card has been read.
    fn format(&self) -> Format;

    fn warnings(&self) -> Vec<&'static str> {
        Vec::new()
    }
}

/// Reads the cards of a file of any [`Format`], and stops at the first error.
///
/// Some faults, such as a missing end or a wrong transport key, show only in the last item. A
/// caller must keep nothing until then.
pub struct Reader<'a> {
    source: Box<dyn Source + 'a>,
    is_workbook: bool,
    /// The card that has yet to prove the transport key.
    awaited: Option<corekeep_aka::Subscriber>,
    has_cards: bool,
    is_finished: bool,
}

impl<'a> Reader<'a> {
    /// Recognises the format. Only a workbook is read into memory whole.
    pub fn new(mut input: impl Read + 'a, mut options: Options) -> Result<Self, CardError> {
        let mut magic = Vec::with_capacity(xlsx::MAGIC.len());
        let mut start = input.by_ref().take(xlsx::MAGIC.len() as u64);
        start.read_to_end(&mut magic).map_err(Cause::Io)?;
        let is_workbook = magic == xlsx::MAGIC;
        let mut input: Box<dyn Read + 'a> = Box::new(Cursor::new(magic).chain(input));
        if is_workbook {
            input = Box::new(Cursor::new(xlsx::to_csv(input, options.sheet.as_deref())?));
        }

        let mut decoder = Decoder::new(input);
        decoder.advance()?;
        let syntax = if is_workbook {
            Syntax::Table
        } else {
            Syntax::of(decoder.text())
        };
        let mut awaited = None;
        if let Some(transport) = &mut options.transport {
            transport.settle(syntax == Syntax::Vendor)?;
            awaited = transport.known_card().cloned();
        }
        let source: Box<dyn Source> = match syntax {
            Syntax::Table => Box::new(CsvReader::from_lines(Lines::after(decoder), options)?),
            Syntax::Vendor => Box::new(VendorReader::new(Lines::after(decoder), options)),
            Syntax::Json => Box::new(JsonReader::new(decoder, options)),
            Syntax::Sql => Box::new(SqlReader::new(decoder, options)),
            Syntax::Yaml => Box::new(YamlReader::new(Lines::after(decoder), options)),
        };
        Ok(Self {
            source,
            is_workbook,
            awaited,
            has_cards: false,
            is_finished: false,
        })
    }

    /// What the file turned out to be.
    pub fn format(&self) -> Format {
        if self.is_workbook {
            Format::Xlsx
        } else {
            self.source.format()
        }
    }

    /// What was left out of the file so far, or could not be checked.
    pub fn warnings(&self) -> Vec<&'static str> {
        self.source.warnings()
    }

    fn next_card(&mut self) -> Result<Option<Card>, CardError> {
        let Some(card) = self.source.next_card()? else {
            return match (self.has_cards, &self.awaited) {
                (false, _) => Err(Cause::NoCards.into()),
                (true, Some(_)) => Err(Cause::KnownCardAbsent.into()),
                (true, None) => Ok(None),
            };
        };
        self.has_cards = true;
        let subscriber = &card.subscriber;
        if let Some(known) = self.awaited.take_if(|known| known.supi == subscriber.supi)
            && known.credentials != subscriber.credentials
        {
            return Err(Cause::KnownCardDiffers.on_line(card.line));
        }
        if is_decoy(&subscriber.credentials) {
            return Err(Cause::Decoy.on_line(card.line));
        }
        Ok(Some(card))
    }
}

impl Iterator for Reader<'_> {
    type Item = Result<Card, CardError>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.is_finished {
            return None;
        }
        let card = self.next_card().transpose();
        self.is_finished = !matches!(card, Some(Ok(_)));
        card
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Syntax {
    Table,
    Vendor,
    Json,
    Sql,
    Yaml,
}

impl Syntax {
    /// By the first line of the file's first chunk that only one syntax can have.
    fn of(start: &[u8]) -> Self {
        let lines = || start.split(|byte| matches!(byte, b'\n' | b'\r'));
        let content = lines().filter(|line| !is_remark(line.trim_ascii_start()));
        let mut marks = content.flatten().filter(|byte| !byte.is_ascii_whitespace());
        if let (Some(b'{'), Some(b'"' | b'}' | b'_') | None)
        | (Some(b'['), Some(b'{' | b']') | None) = (marks.next(), marks.next())
        {
            return Self::Json;
        }
        lines().find_map(Self::of_line).unwrap_or(Self::Table)
    }

    fn of_line(line: &[u8]) -> Option<Self> {
        const SQL: [&str; 7] = [
            "insert ",
            "replace into",
            "create table",
            "/*!",
            "-- mysql dump",
            "-- mariadb dump",
            "-- phpmyadmin",
        ];
        let line = line.trim_ascii();
        let begins = |word: &str| {
            (line.get(..word.len()))
                .is_some_and(|start| start.eq_ignore_ascii_case(word.as_bytes()))
        };
        let has_into = || {
            line.windows(5)
                .any(|word| word.eq_ignore_ascii_case(b" into"))
        };
        if SQL.into_iter().any(begins) && (!begins("insert ") || has_into()) {
            Some(Self::Sql)
        } else if ["supi:", "supi :", "\"supi\":", "'supi':"]
            .into_iter()
            .any(begins)
        {
            Some(Self::Yaml)
        } else {
            vendor::is_column_list(line).then_some(Self::Vendor)
        }
    }
}
