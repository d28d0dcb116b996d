//! Recognising the header, and with it the separator.

use super::cells::{self, Ending};
use crate::fields::lookup;
use crate::{CardError, Cause, Column, Field};

const SEPARATORS: [u8; 5] = *b",;\t| ";

/// Column names, reduced to their letters in lower case.
const NAMES: [(&str, Field); 15] = [
    ("imsi", Field::Imsi),
    ("supi", Field::Imsi),
    ("k", Field::K),
    ("ki", Field::K),
    ("op", Field::Op),
    ("opc", Field::Opc),
    ("optype", Field::OpType),
    ("top", Field::Top),
    ("topc", Field::Topc),
    ("amf", Field::Amf),
    ("sqn", Field::Sqn),
    ("method", Field::Method),
    ("algorithm", Field::Algorithm),
    ("resbits", Field::ResBits),
    ("keccakiterations", Field::KeccakIterations),
];

pub(super) struct Header {
    pub(super) separator: u8,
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

    fn read(row: &[u8], separator: u8) -> Self {
        let mut cells = Vec::new();
        let is_open = cells::split(row, separator, &mut cells) == Ending::OpenQuote;
        let mut header = Self {
            separator,
            columns: Vec::new(),
            is_open,
            width: 0,
            last_dropped: 0,
        };
        for (number, cell) in (1..).zip(cells) {
            let name = row[cell].trim_ascii();
            match lookup(name, &NAMES) {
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
