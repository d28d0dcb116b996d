//! The `.out` file that a card vendor sends: `Keyword: value` lines, then a row for each card.

use std::io::Read;

use crate::csv::{has_content, looks_like_card};
use crate::fields::{Fields, lookup};
use crate::lines::Lines;
use crate::reader::Source;
use crate::{Card, CardError, Cause, Column, Field, Format, Options, columns};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Keyword {
    Quantity,
    Columns,
}

const KEYWORDS: [(&str, Keyword); 4] = [
    ("quantity", Keyword::Quantity),
    ("qty", Keyword::Quantity),
    ("varout", Keyword::Columns),
    ("varoutlist", Keyword::Columns),
];

/// Files may be joined end to end, and each part has its own header and quantity.
pub(crate) struct VendorReader<R> {
    lines: Lines<R>,
    options: Options,
    /// The columns that are kept.
    columns: Vec<Column>,
    /// The number of all columns, or 0 while a header is being read.
    width: usize,
    /// This part's stated quantity, and its line.
    quantity: Option<(u64, u64)>,
    rows: u64,
    /// The label of the first transport key.
    label: Option<Vec<u8>>,
    lacks_quantity: bool,
    has_second_imsi: bool,
}

pub(crate) fn is_column_list(line: &[u8]) -> bool {
    assignment(line).is_some_and(|(name, _)| lookup(name, &KEYWORDS) == Some(Keyword::Columns))
}

fn assignment(line: &[u8]) -> Option<(&[u8], &[u8])> {
    let at = line.iter().position(|byte| matches!(byte, b':' | b'='))?;
    Some((line[..at].trim_ascii(), line[at + 1..].trim_ascii()))
}

impl<R: Read> VendorReader<R> {
    pub(crate) fn new(lines: Lines<R>, options: Options) -> Self {
        Self {
            lines,
            options,
            columns: Vec::new(),
            width: 0,
            quantity: None,
            rows: 0,
            label: None,
            lacks_quantity: false,
            has_second_imsi: false,
        }
    }

    /// Looks for the name of a transport key in a line that is no card.
    fn note_label(&mut self) -> Result<(), CardError> {
        let (row, line) = (self.lines.row(), self.lines.number());
        let label = assignment(row).filter(|(name, _)| columns::names_transport_key(name));
        if !columns::names_transport_key(row) || label.is_some_and(|(_, value)| value.is_empty()) {
            return Ok(());
        }
        self.options.admit_transport_label(line)?;
        match label.filter(|(name, _)| lookup(name, &[("transportkey", ())]).is_some()) {
            Some((_, value)) if self.label.get_or_insert_with(|| value.to_vec()) != value => {
                Err(Cause::SecondTransportKey.on_line(line))
            }
            _ => Ok(()),
        }
    }

    fn header_line(&mut self) -> Result<(), CardError> {
        let (row, line) = (self.lines.row(), self.lines.number());
        let Some((name, value)) = assignment(row) else {
            return Ok(());
        };
        match lookup(name, &KEYWORDS) {
            Some(Keyword::Quantity) => {
                let quantity = str::from_utf8(value)
                    .ok()
                    .and_then(|text| text.parse().ok());
                self.quantity = Some((quantity.ok_or(Cause::BadQuantity.on_line(line))?, line));
            }
            Some(Keyword::Columns) => self.read_columns()?,
            None => {}
        }
        Ok(())
    }

    fn read_columns(&mut self) -> Result<(), CardError> {
        let line = self.lines.number();
        // The list may begin on the next line, and go on after a final slash.
        while matches!(self.lines.row().trim_ascii().last(), Some(b':' | b'/'))
            && self.lines.extend()?
        {}
        let (_, list) = assignment(self.lines.row()).unwrap_or_default();
        let is_slashed = list.contains(&b'/');
        let names = list.split(|byte| *byte == b'/' || (!is_slashed && is_separator(*byte)));
        self.columns.clear();
        for (number, name) in (1..).zip(names.filter(|name| has_content(name))) {
            self.width = number;
            if columns::names_transport_key(name) {
                self.options.admit_transport_label(line)?;
            }
            self.has_second_imsi |= lookup(name, &[("imsi2", ())]).is_some();
            let tables = [columns::CARD, columns::ENCRYPTED, &[("imsi1", Field::Imsi)]];
            let Some(field) = tables.into_iter().find_map(|names| lookup(name, names)) else {
                continue;
            };
            let column = Column { number, field };
            match self.column(field) {
                None => self.columns.push(column),
                Some(_) if field == Field::Imsi => self.has_second_imsi = true,
                Some(first) => return Err(Cause::DuplicateColumn(first.number).at(line, column)),
            }
        }
        let needed = [Field::Imsi, Field::K];
        match needed
            .into_iter()
            .find(|field| self.column(*field).is_none())
        {
            Some(field) => Err(Cause::MissingColumn(field).on_line(line)),
            None => Ok(()),
        }
    }

    fn column(&self, field: Field) -> Option<Column> {
        self.columns.iter().copied().find(|it| it.field == field)
    }

    fn end_part(&mut self) -> Result<(), CardError> {
        let found = std::mem::take(&mut self.rows);
        self.width = 0;
        match self.quantity.take() {
            Some((stated, line)) if stated != found => {
                return Err(Cause::Quantity { stated, found }.on_line(line));
            }
            quantity => self.lacks_quantity |= quantity.is_none(),
        }
        Ok(())
    }

    fn card(&self) -> Result<Card, CardError> {
        let line = self.lines.number();
        let cells = self.lines.row().split(|byte| is_separator(*byte));
        let cells: Vec<_> = cells.filter(|cell| !matches!(cell, [] | [0x1a])).collect();
        if cells.len() != self.width {
            let (found, expected) = (cells.len(), self.width);
            return Err(Cause::ValueCount { found, expected }.on_line(line));
        }
        let mut fields = Fields::default();
        for column in &self.columns {
            let text = str::from_utf8(cells[column.number - 1]);
            fields.set(
                column.field,
                text.or(Err(Cause::Encoding.at(line, *column)))?,
            );
        }
        fields.card(line, &self.options, |field| self.column(field))
    }
}

fn is_separator(byte: u8) -> bool {
    byte.is_ascii_whitespace() || matches!(byte, b',' | b';')
}

impl<R: Read> Source for VendorReader<R> {
    fn next_card(&mut self) -> Result<Option<Card>, CardError> {
        while self.lines.advance()? {
            let row = self.lines.row().trim_ascii();
            if !has_content(row) {
                continue;
            }
            let is_due =
                self.width > 0 && self.quantity.is_none_or(|(stated, _)| self.rows < stated);
            if matches!(row.first(), Some(b'*' | b'#')) {
                self.note_label()?;
            } else if looks_like_card(row) || (is_due && assignment(row).is_none()) {
                if self.width == 0 {
                    return Err(Cause::CardBeforeColumnList.on_line(self.lines.number()));
                }
                self.rows += 1;
                return self.card().map(Some);
            } else {
                if self.rows > 0 {
                    self.end_part()?;
                }
                self.note_label()?;
                self.header_line()?;
            }
        }
        if self.width > 0 || self.quantity.is_some() {
            self.end_part()?;
        }
        Ok(None)
    }

    fn format(&self) -> Format {
        Format::Vendor
    }

    fn warnings(&self) -> Vec<&'static str> {
        let quantity = "the file states no Quantity, so nothing shows whether it is complete";
        let imsi = "the cards have a second IMSI, which is left out";
        [
            (self.lacks_quantity, quantity),
            (self.has_second_imsi, imsi),
        ]
        .into_iter()
        .filter_map(|(applies, warning)| applies.then_some(warning))
        .collect()
    }
}
