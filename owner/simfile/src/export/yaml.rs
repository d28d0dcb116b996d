//! YAML. Every scalar stays the text that was written, so no key or IMSI turns into a number.

use std::fmt::Write;
use std::io::Read;

use saphyr_parser::{Event, Parser, ScalarStyle};
use zeroize::Zeroizing;

use super::document::Position;
use super::{Document, Layout, MAX_DOCUMENT_LEN};
use crate::lines::Lines;
use crate::reader::Source;
use crate::{Card, CardError, Cause, Format, Options};

/// Reads UERANSIM's configurations, with `---` between them.
pub(crate) struct YamlReader<R> {
    lines: Lines<R>,
    options: Options,
    text: Zeroizing<String>,
}

/// Reads the first document of a file.
pub fn read_yaml(file: &[u8]) -> Result<Document, CardError> {
    let mut reader = YamlReader::new(Lines::new(file), Options::default());
    Ok(reader.next_document()?.unwrap_or_default())
}

impl<R: Read> YamlReader<R> {
    pub(crate) fn new(lines: Lines<R>, options: Options) -> Self {
        Self {
            lines,
            options,
            text: Zeroizing::new(String::with_capacity(MAX_DOCUMENT_LEN)),
        }
    }

    fn next_document(&mut self) -> Result<Option<Document>, CardError> {
        loop {
            self.text.clear();
            let mut first_line = None;
            let mut has_more;
            loop {
                has_more = self.lines.advance()?;
                let line = *first_line.get_or_insert(self.lines.number());
                let row = self.lines.row();
                let is_break = row.starts_with(b"---") && !row.starts_with(b"----");
                if !has_more || is_break {
                    break;
                }
                if self.text.len() + row.len() >= MAX_DOCUMENT_LEN {
                    return Err(Cause::DocumentTooLarge.on_line(line));
                }
                // Directives and Markdown fences.
                if !(row.starts_with(b"%") || row.starts_with(b"```")) {
                    for chunk in row.utf8_chunks() {
                        self.text.push_str(chunk.valid().trim_end_matches('\u{1a}'));
                        self.text.extend(chunk.invalid().iter().map(|_| '?'));
                    }
                }
                self.text.push('\n');
            }
            let document = parse(&self.text, first_line.unwrap_or(1))?;
            if !document.entries().is_empty() {
                return Ok(Some(document));
            }
            if !has_more {
                return Ok(None);
            }
        }
    }
}

impl<R: Read> Source for YamlReader<R> {
    fn next_card(&mut self) -> Result<Option<Card>, CardError> {
        let document = self.next_document()?;
        (document.map(|document| Layout::UERANSIM.card(&document, &self.options))).transpose()
    }

    fn format(&self) -> Format {
        Format::Ueransim
    }
}

/// A mapping or a sequence that is open.
struct Level {
    path_len: usize,
    is_mapping: bool,
    /// The keys and values so far.
    nodes: usize,
}

fn parse(text: &str, first_line: u64) -> Result<Document, CardError> {
    let position = |marker: &saphyr_parser::Marker| Position {
        line: first_line + marker.line().saturating_sub(1) as u64,
        column: marker.col() + 1,
    };
    let mut document = Document::default();
    let (mut path, mut levels) = (String::new(), Vec::<Level>::new());
    for event in Parser::new_from_str(text) {
        // The parser's own message may quote the file.
        let (event, span) = event.map_err(|error| {
            let at = position(error.marker());
            Cause::Syntax("YAML", at.column).on_line(at.line)
        })?;
        let at = position(&span.start);
        let scalar = match &event {
            Event::Scalar(text, ScalarStyle::Plain, ..) if text == "~" => Some(""),
            Event::Scalar(text, ..) => Some(&**text),
            // Aliases are not followed, so none can blow a document up.
            Event::Alias(_) => Some("*"),
            Event::MappingStart(..) | Event::SequenceStart(..) => None,
            Event::MappingEnd | Event::SequenceEnd => {
                levels.pop();
                continue;
            }
            _ => continue,
        };
        match levels.last_mut() {
            None => document.start = at,
            Some(level) => {
                let is_key = level.is_mapping && level.nodes % 2 == 0;
                if is_key || !level.is_mapping {
                    path.truncate(level.path_len);
                    path.extend((level.path_len > 0).then_some('.'));
                }
                if !level.is_mapping {
                    let _ = write!(path, "{}", level.nodes);
                }
                level.nodes += 1;
                if is_key {
                    path += scalar.ok_or(Cause::Syntax("YAML", at.column).on_line(at.line))?;
                    continue;
                }
            }
        }
        match scalar {
            Some(text) => (document.push_at(at, &path, text, false))
                .map_err(|cause| cause.on_line(at.line))?,
            None => levels.push(Level {
                path_len: path.len(),
                is_mapping: matches!(event, Event::MappingStart(..)),
                nodes: 0,
            }),
        }
    }
    Ok(document)
}
