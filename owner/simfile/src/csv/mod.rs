//! The card CSV.

mod cells;
mod header;

use std::io::Read;
use std::ops::Range;

use self::cells::Ending;
use self::header::Header;
use crate::columns::names_transport_key;
use crate::export::sqn_of_json;
use crate::fields::Fields;
use crate::lines::Lines;
use crate::reader::Source;
use crate::text::{LEGACY_NO_BREAK_SPACE, is_blank};
use crate::{Card, CardError, Cause, Field, Format, Options, SqnBase};

/// The most lines, blank ones included, that may come before the header.
pub const MAX_TITLE_LINES: u64 = 100;

/// Reads the cards of a CSV file one by one, in constant memory.
///
/// After an error in one row it goes on with the next, so a caller can list them all. An error
/// that loses its place in the file is its last item.
///
/// It buffers its input and wipes those buffers: a `BufReader` around the file would only add a
/// copy of the keys that nothing wipes.
pub struct CsvReader<R> {
    lines: Lines<R>,
    header: Header,
    options: Options,
    cells: Vec<Range<usize>>,
    /// Whether the current row has yet to be read, as a file without a header begins with a card.
    is_row_due: bool,
    has_rows: bool,
    is_finished: bool,
}

impl<R: Read> CsvReader<R> {
    /// Reads as far as the header.
    pub fn new(input: R, options: Options) -> Result<Self, CardError> {
        Self::from_lines(Lines::new(input), options)
    }

    pub(crate) fn from_lines(mut lines: Lines<R>, options: Options) -> Result<Self, CardError> {
        let header = find_header(&mut lines, &options)?;
        Ok(Self {
            is_row_due: header.format == Format::PySim,
            lines,
            header,
            options,
            cells: Vec::new(),
            has_rows: false,
            is_finished: false,
        })
    }

    /// The outer error ends the file, and the inner one only its row.
    fn next_row(&mut self) -> Result<Option<Result<Card, CardError>>, CardError> {
        while std::mem::take(&mut self.is_row_due) || self.lines.advance()? {
            let row = self.lines.row();
            if !has_content(row) || is_comment(row) {
                if names_transport_key(row) {
                    self.options.admit_transport_label(self.lines.number())?;
                }
                continue;
            }
            let result = match self.split_row()? {
                Ending::Complete => self.card(),
                _ => Err(Cause::Quote.on_line(self.lines.number())),
            };
            // Files joined end to end repeat their headers, and a title may have passed for one.
            if result.is_err() {
                let header = Header::guess(self.lines.row());
                if header.missing().is_none() {
                    header.check_unique(self.lines.number())?;
                    if header.has_encrypted_column {
                        self.options.admit_transport_label(self.lines.number())?;
                    }
                    self.header = header;
                    continue;
                }
            }
            self.has_rows = true;
            return Ok(Some(result));
        }
        if self.has_rows {
            Ok(None)
        } else {
            Err(Cause::NoCards.into())
        }
    }

    fn split_row(&mut self) -> Result<Ending, CardError> {
        loop {
            let ending = cells::split(self.lines.row(), self.header.separator, &mut self.cells);
            if ending != Ending::OpenQuote {
                return Ok(ending);
            }
            self.read_to_next_quote()?;
        }
    }

    /// Joins lines to a row with an open cell, up to one that may close it. A second card among
    /// them shows that the quote is a stray one.
    fn read_to_next_quote(&mut self) -> Result<(), CardError> {
        loop {
            let joint = self.lines.row().len();
            let has_more = self.lines.extend()?;
            let (earlier, added) = self.lines.row().split_at(joint);
            if !has_more || (looks_like_card(added) && looks_like_card(earlier)) {
                return Err(Cause::Quote.on_line(self.lines.number()));
            }
            if added.contains(&b'"') {
                return Ok(());
            }
        }
    }

    fn card(&self) -> Result<Card, CardError> {
        let (row, line) = (self.lines.row(), self.lines.number());
        let filled = self
            .cells
            .iter()
            .rposition(|cell| has_content(&row[cell.clone()]))
            .map_or(0, |last| last + 1);
        self.header
            .check_width(self.cells.len(), filled)
            .map_err(|cause| cause.on_line(line))?;

        let mut sqn = None;
        let mut fields = Fields::default();
        for column in &self.header.columns {
            if let Some(cell) = self.cells.get(column.number - 1) {
                let text = cell_text(&row[cell.clone()]);
                let text = text.ok_or_else(|| Cause::Encoding.at(line, *column))?;
                fields.set(column.field, text);
                if column.field == Field::Sqn && self.header.format == Format::Oai {
                    sqn = Some(sqn_of_json(text).map_err(|cause| cause.at(line, *column))?);
                }
            }
        }
        if let Some(sqn) = &sqn {
            fields.set(Field::Sqn, sqn);
        }
        fields.sqn_base = match self.header.format {
            Format::Open5gs => Some(SqnBase::Dec),
            Format::Oai | Format::Free5gc4 => Some(SqnBase::Hex),
            _ => None,
        };
        if fields.sqn_base.is_some() {
            fields.prefer_opc();
        }
        fields.card(line, &self.options, |field| self.header.column(field))
    }
}

impl<R: Read> Source for CsvReader<R> {
    fn next_card(&mut self) -> Result<Option<Card>, CardError> {
        self.next().transpose()
    }

    fn format(&self) -> Format {
        self.header.format
    }
}

impl<R: Read> Iterator for CsvReader<R> {
    type Item = Result<Card, CardError>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.is_finished {
            return None;
        }
        let row = self.next_row();
        self.is_finished = !matches!(row, Ok(Some(_)));
        row.unwrap_or_else(|error| Some(Err(error)))
    }
}

fn find_header(lines: &mut Lines<impl Read>, options: &Options) -> Result<Header, CardError> {
    let mut label = None;
    let header = pass_titles(lines, &mut label)?;
    if let Some(line) = label.or(header.has_encrypted_column.then_some(lines.number())) {
        options.admit_transport_label(line)?;
    }
    Ok(header)
}

/// Sets `label` to the first title that names a transport key.
fn pass_titles(lines: &mut Lines<impl Read>, label: &mut Option<u64>) -> Result<Header, CardError> {
    let mut is_empty = true;
    let mut near_miss = None;
    while lines.advance()? {
        if lines.number() > MAX_TITLE_LINES + 1 {
            is_empty = false;
            break;
        }
        let mut header = Header::guess(lines.row());
        while header.is_open && !header.columns.is_empty() && lines.extend()? {
            header = Header::guess(lines.row());
        }
        let Some(missing) = header.missing() else {
            header.check_unique(lines.number())?;
            return Ok(header);
        };
        if names_transport_key(lines.row()) {
            label.get_or_insert(lines.number());
        }
        if near_miss.is_none()
            && !is_comment(lines.row())
            && let Some(header) = Header::of_pysim(lines.row())
        {
            return Ok(header);
        }
        if looks_like_card(lines.row()) && !is_comment(lines.row()) {
            return Err(
                near_miss.unwrap_or_else(|| Cause::CardBeforeHeader.on_line(lines.number()))
            );
        }
        if header.columns.len() > 1 {
            near_miss = Some(Cause::MissingColumn(missing).on_line(lines.number()));
        }
        is_empty &= !has_content(lines.row());
    }
    Err(near_miss.unwrap_or_else(|| {
        if is_empty {
            Cause::Empty
        } else {
            Cause::NoHeader
        }
        .into()
    }))
}

/// Separators, rules and other punctuation are no content.
pub(crate) fn has_content(text: &[u8]) -> bool {
    text.iter().any(u8::is_ascii_alphanumeric)
        || text
            .utf8_chunks()
            .any(|chunk| chunk.valid().chars().any(|c| !c.is_ascii() && !is_blank(c)))
}

/// `#` opens a comment, but not in `#17,…`, where it may number a card that must not be lost.
fn is_comment(row: &[u8]) -> bool {
    let row = row.trim_ascii_start();
    row.starts_with(b"#") && (row.starts_with(b"# ") || !looks_like_card(row))
}

/// Whether the text holds something like an IMSI or NAI, and something like a key.
pub(crate) fn looks_like_card(text: &[u8]) -> bool {
    let runs = || text.split(|byte| !byte.is_ascii_hexdigit());
    let is_imsi = |run: &[u8]| (13..=15).contains(&run.len()) && run.iter().all(u8::is_ascii_digit);
    runs().any(|run| run.len() >= 32) && (text.contains(&b'@') || runs().any(is_imsi))
}

/// A file in a legacy code page may still pad its values with that page's no-break space.
fn cell_text(cell: &[u8]) -> Option<&str> {
    str::from_utf8(cell).ok().or_else(|| {
        let mut parts = cell
            .split(|byte| *byte == LEGACY_NO_BREAK_SPACE)
            .filter(|part| !part.is_empty());
        str::from_utf8(parts.next().unwrap_or_default())
            .ok()
            .filter(|_| parts.next().is_none())
    })
}
