//! Excel workbooks. A sheet becomes a CSV whose lines are its rows, and is read as one.

use std::io::{self, Cursor, Read};

use calamine::{DataRef, Reader, Xlsx};
use zeroize::Zeroizing;
use zip::ZipArchive;

use crate::{CardError, Cause, CsvReader, Options};

pub(crate) const MAGIC: &[u8] = b"PK\x03\x04";

/// The most MiB in a workbook: as a file, unpacked, and as the text of a sheet.
pub const MAX_WORKBOOK_MIB: usize = 64;
const MAX_LEN: usize = MAX_WORKBOOK_MIB << 20;

/// The most files in a workbook, and the most sheets.
const MAX_PARTS: usize = 1024;
const MAX_SHEETS: usize = 64;

type Text = Zeroizing<Vec<u8>>;

/// The sheet of this name, or else the only one that has cards.
pub(crate) fn to_csv(input: impl Read, wanted: Option<&str>) -> Result<Text, CardError> {
    let mut file = Zeroizing::new(Vec::new());
    (input.take(MAX_LEN as u64 + 1).read_to_end(&mut file)).map_err(Cause::Io)?;
    check_size(&file)?;
    let mut workbook = Xlsx::new(Cursor::new(&file[..])).or(Err(Cause::Spreadsheet))?;
    let sheets = workbook.sheets_metadata().iter();
    let names: Vec<_> = sheets
        .filter(|sheet| sheet.typ == calamine::SheetType::WorkSheet)
        .map(|sheet| sheet.name.clone())
        .collect();
    if names.len() > MAX_SHEETS {
        return Err(Cause::WorkbookTooLarge.into());
    }
    if let Some(wanted) = wanted {
        let name = names.iter().find(|name| *name == wanted);
        return Ok(sheet_text(&mut workbook, name.ok_or(Cause::NoSuchSheet)?)?);
    }

    let mut chosen = None;
    for name in &names {
        let text = sheet_text(&mut workbook, name)?;
        let fault = CsvReader::new(&text[..], Options::default()).err();
        let is_other = fault.is_some_and(|it| matches!(it.cause, Cause::Empty | Cause::NoHeader));
        if !is_other && chosen.replace(text).is_some() {
            return Err(Cause::SeveralSheets.into());
        }
    }
    Ok(chosen.ok_or(Cause::NoHeader)?)
}

/// Unpacks every part to nowhere, as the sizes that an archive states may be lies. This also
/// checks each part's CRC.
fn check_size(file: &[u8]) -> Result<(), Cause> {
    if file.len() > MAX_LEN {
        return Err(Cause::WorkbookTooLarge);
    }
    let mut archive = ZipArchive::new(Cursor::new(file)).or(Err(Cause::DamagedWorkbook))?;
    if archive.len() > MAX_PARTS {
        return Err(Cause::WorkbookTooLarge);
    }
    let mut left = MAX_LEN as u64;
    for index in 0..archive.len() {
        let part = archive.by_index(index).or(Err(Cause::Spreadsheet))?;
        let len = io::copy(&mut part.take(left + 1), &mut io::sink());
        left = (left.checked_sub(len.or(Err(Cause::DamagedWorkbook))?))
            .ok_or(Cause::WorkbookTooLarge)?;
    }
    Ok(())
}

fn sheet_text(workbook: &mut Xlsx<Cursor<&[u8]>>, name: &str) -> Result<Text, Cause> {
    let mut cells = (workbook.worksheet_cells_reader(name)).or(Err(Cause::DamagedWorkbook))?;
    let mut text = Zeroizing::new(String::new());
    let (mut row, mut column, mut widest) = (0, 0, 0);
    let mut previous = None;
    while let Some(cell) = cells.next_cell().or(Err(Cause::DamagedWorkbook))? {
        let position = cell.get_position();
        if matches!(cell.get_value(), DataRef::Empty) {
            continue;
        }
        if previous.replace(position) >= Some(position) {
            return Err(Cause::DamagedWorkbook);
        }
        if position.0 > row {
            // A sheet leaves out a row's last empty cells, and a CSV must not.
            pad(&mut text, ',', widest - column)?;
            pad(&mut text, '\n', position.0 - row)?;
            column = 0;
        }
        pad(&mut text, ',', position.1 - column)?;
        (row, column) = position;
        widest = widest.max(column);
        push_value(&mut text, cell.get_value());
    }
    pad(&mut text, ',', widest - column)?;
    Ok(Zeroizing::new(std::mem::take(&mut *text).into_bytes()))
}

fn pad(text: &mut String, mark: char, count: u32) -> Result<(), Cause> {
    if text.len().saturating_add(count as usize) > MAX_LEN {
        return Err(Cause::WorkbookTooLarge);
    }
    text.extend(std::iter::repeat_n(mark, count as usize));
    Ok(())
}

fn push_value(text: &mut String, value: &DataRef<'_>) {
    let string = match value {
        DataRef::String(string) => string.as_str(),
        DataRef::SharedString(string) => string,
        DataRef::Int(number) => &number.to_string(),
        DataRef::Float(number) => &crate::text::float(*number),
        _ => "not text",
    };
    let needs_quotes = string.contains([',', '"']);
    text.extend(needs_quotes.then_some('"'));
    for c in string.chars() {
        text.push(if c.is_control() { ' ' } else { c });
        text.extend((c == '"').then_some(c));
    }
    text.extend(needs_quotes.then_some('"'));
}
