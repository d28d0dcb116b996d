//! Recognising the header, and with it the separator.

use super::cells::{self, Ending};
use crate::columns::{self, Names};
use crate::fields::lookup;
use crate::text::unwrap_value;
use crate::{CardError, Cause, Column, Field, Format};

const SEPARATORS: [u8; 5] = *b",;\t| ";

/// The tables that have a header, and the names of their columns.
const TABLES: [(Format, &[Names]); 3] = [
    (Format::Csv, &[columns::CARD, columns::ENCRYPTED]),
    (Format::Oai, &[columns::SUBSCRIPTION]),
    (Format::Open5gs, &[columns::OPEN5GS]),
];

pub(super) struct Header {
    pub(super) format: Format,
    pub(super) separator: u8,
    /// Whether a name says that its column is encrypted.
    pub(super) has_encrypted_column: bool,
    /// The columns that are kept, from left to right.
    pub(super) columns: Vec<Column>,
    /// Whether a quoted name goes on in the next line.
    pub(super) is_open: bool,
    /// The position of the last column that has a name.
    width: usize,
    /// The position of the last column that has a name and is dropped.
    last_dropped: usize,
}

impl Header {
    /// The row as a header, under the separator that reveals the most known names.
    pub(super) fn guess(row: &[u8]) -> Self {
        let [first, rest @ ..] = SEPARATORS.map(|separator| Self::read(row, separator));
        // A space may also be part of a name, as in "old IMSI", so it comes last and never beats
        // a separator that gives a whole header.
        rest.into_iter().fold(first, |best, next| {
            let is_better = best.missing().is_some() && next.columns.len() > best.columns.len();
            if is_better { next } else { best }
        })
    }

    /// The header that pySim-prog leaves out, if the row is one of its cards.
    pub(super) fn of_pysim(row: &[u8]) -> Option<Self> {
        let is_card = |separator: &u8| {
            let mut cells = Vec::new();
            cells::split(row, *separator, &mut cells);
            let number = |place: usize| {
                let text = str::from_utf8(&row[cells.get(place)?.clone()]).ok()?;
                unwrap_value(text).parse::<u64>().ok()
            };
            // A spreadsheet may have dropped the zeros before any of the three.
            matches!([2, 3, 4].map(number), [Some(mcc @ 1..=999), Some(0..=999), Some(imsi @ 100_000..)]
                if cells.len() >= 8 && imsi.to_string().starts_with(&mcc.to_string()))
        };
        let separator = SEPARATORS[..3].iter().copied().find(is_card)?;
        let header = Self::read(b"name,iccid,mcc,mnc,imsi,smsp,ki,opc", b',');
        Some(Self {
            format: Format::PySim,
            separator,
            ..header
        })
    }

    fn read(row: &[u8], separator: u8) -> Self {
        let mut cells = Vec::new();
        let is_open = cells::split(row, separator, &mut cells) == Ending::OpenQuote;
        let field_of =
            |name: &[u8], tables: &[Names]| tables.iter().find_map(|it| lookup(name, it));
        let names = || cells.iter().map(|cell| row[cell.clone()].trim_ascii());
        // Each table has its own name for K.
        let (mut format, tables) = (TABLES.into_iter())
            .find(|(_, tables)| names().any(|name| field_of(name, tables) == Some(Field::K)))
            .unwrap_or(TABLES[0]);
        if format == Format::Oai && names().any(|name| name == b"ueId") {
            format = Format::Free5gc4;
        }
        let mut header = Self {
            format,
            separator,
            has_encrypted_column: names().any(columns::names_transport_key),
            columns: Vec::new(),
            is_open,
            width: 0,
            last_dropped: 0,
        };
        for (number, name) in (1..).zip(names()) {
            match field_of(name, tables) {
                Some(field) => header.columns.push(Column { number, field }),
                None if name.is_empty() => continue,
                None => header.last_dropped = number,
            }
            header.width = number;
        }
        // Other separators between the words show that the spaces are only padding.
        if separator == b' ' && row.iter().any(|byte| b",;|".contains(byte)) {
            header.columns.clear();
        }
        header
    }

    pub(super) fn column(&self, field: Field) -> Option<Column> {
        self.columns
            .iter()
            .copied()
            .find(|column| column.field == field)
    }

    /// A column that every header needs and this one lacks.
    pub(super) fn missing(&self) -> Option<Field> {
        [Field::Imsi, Field::K]
            .into_iter()
            .find(|field| self.column(*field).is_none())
    }

    pub(super) fn check_unique(&self, line: u64) -> Result<(), CardError> {
        for column in &self.columns {
            if let Some(first) = self.column(column.field).filter(|first| first != column) {
                let cause = Cause::DuplicateColumn(first.number);
                return Err(CardError {
                    line: Some(line),
                    column: Some(*column),
                    cause,
                });
            }
        }
        Ok(())
    }

    /// Checks a row of `found` cells, of which the last that is not empty is number `filled`.
    ///
    /// A row may stop short of optional columns. It may not stop short of a dropped one, which
    /// could hold another key that a lost cell has moved into the place of K or OPc.
    pub(super) fn check_width(&self, found: usize, filled: usize) -> Result<(), Cause> {
        if filled > self.width || found < self.last_dropped {
            return Err(Cause::CellCount {
                found,
                expected: self.width,
            });
        }
        Ok(())
    }
}
