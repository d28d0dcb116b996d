//! JSON documents, one after another or in an array.

use std::fmt::{self, Write};
use std::io::Read;

use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use zeroize::Zeroizing;

use super::bytes::Bytes;
use super::{Document, Layout, MAX_DOCUMENT_LEN};
use crate::reader::Source;
use crate::text::Decoder;
use crate::{Card, CardError, Cause, Format, Options};

/// The members in which database tools wrap the array of a table's rows.
const WRAPPERS: [&str; 4] = ["data", "rows", "subscribers", "AuthenticationSubscription"];

/// The most arrays and wrappers around a document.
const MAX_OPEN: usize = 8;

pub(crate) struct JsonReader<R> {
    bytes: Bytes<R>,
    options: Options,
    text: Zeroizing<Vec<u8>>,
    /// The closing brackets that are still due around the documents.
    open: Vec<u8>,
    format: Format,
}

impl<R: Read> JsonReader<R> {
    pub(crate) fn new(decoder: Decoder<R>, options: Options) -> Self {
        Self {
            bytes: Bytes::new(decoder),
            options,
            text: Zeroizing::new(Vec::with_capacity(MAX_DOCUMENT_LEN)),
            open: Vec::new(),
            format: Format::Open5gs,
        }
    }

    fn next_document(&mut self) -> Result<Option<Document>, CardError> {
        loop {
            let start = self.bytes.position;
            let here = |cause: Cause| cause.on_line(start.line);
            match self.bytes.take().map_err(here)? {
                None if self.open.is_empty() => return Ok(None),
                None => return Err(here(Cause::Truncated)),
                Some(byte) if byte.is_ascii_whitespace() || matches!(byte, b',' | 0x1a) => {}
                Some(byte) if self.open.last() == Some(&byte) => drop(self.open.pop()),
                Some(b'[') if self.open.len() < MAX_OPEN => self.open.push(b']'),
                Some(b'{') if self.open.len() < MAX_OPEN => {
                    if self.take_object().map_err(here)? {
                        return parse(&self.text, Document::at(start)).map(Some);
                    }
                    self.open.extend(b"}]");
                }
                Some(byte) if self.skip_remark(byte).map_err(here)? => {}
                Some(_) => return Err(here(Cause::Syntax("JSON", start.column))),
            }
        }
    }

    /// Passes the rest of a line, and says whether it was only a remark. One that shares its line
    /// with a document is not, as a card would be lost.
    fn skip_remark(&mut self, first: u8) -> Result<bool, Cause> {
        self.text.clear();
        self.text.push(first);
        while let Some(byte) = self
            .bytes
            .take()?
            .filter(|byte| !matches!(byte, b'\n' | b'\r'))
        {
            if self.text.len() == MAX_DOCUMENT_LEN {
                return Ok(false);
            }
            self.text.push(byte);
        }
        Ok(is_remark(&self.text) && !self.text.contains(&b'{'))
    }

    /// Copies an object whose `{` has been read. Returns `false` inside a wrapper's array instead.
    fn take_object(&mut self) -> Result<bool, Cause> {
        self.text.clear();
        self.text.push(b'{');
        let (mut depth, mut in_string, mut is_escaped) = (1usize, false, false);
        while depth > 0 {
            let byte = self.bytes.require()?;
            match byte {
                _ if std::mem::take(&mut is_escaped) => {}
                b'\\' => is_escaped = in_string,
                b'"' => in_string = !in_string,
                _ if in_string => {}
                b'[' if depth == 1 && ends_with_wrapper(&self.text) => return Ok(false),
                b'{' => depth += 1,
                b'}' => depth -= 1,
                _ => {}
            }
            if self.text.len() == MAX_DOCUMENT_LEN {
                return Err(Cause::DocumentTooLarge);
            }
            self.text.push(byte);
        }
        // A legacy code page does no harm in values that are dropped.
        if str::from_utf8(&self.text).is_err() {
            let others = self.text.iter_mut().filter(|byte| !byte.is_ascii());
            others.for_each(|byte| *byte = b'?');
        }
        Ok(true)
    }
}

/// A comment, a Markdown fence, or a line of `mongoexport`'s log, which a terminal mixes in.
pub(crate) fn is_remark(line: &[u8]) -> bool {
    matches!(
        line,
        [b'#', ..]
            | [b'/', b'/', ..]
            | [b'`', b'`', b'`', ..]
            | [b'2', _, _, _, b'-', _, _, b'-', _, _, b'T', ..]
    )
}

fn ends_with_wrapper(text: &[u8]) -> bool {
    let name = (text.trim_ascii_end().strip_suffix(b":"))
        .and_then(|text| text.trim_ascii_end().strip_suffix(b"\""))
        .and_then(|text| text.rsplit(|byte| *byte == b'"').next());
    WRAPPERS.iter().any(|it| Some(it.as_bytes()) == name)
}

impl<R: Read> Source for JsonReader<R> {
    fn next_card(&mut self) -> Result<Option<Card>, CardError> {
        while let Some(document) = self.next_document()? {
            if let Some(layout) = Layout::of(&document) {
                self.format = layout.format;
                return layout.card(&document, &self.options).map(Some);
            }
            // phpMyAdmin begins with two objects about itself.
            if !matches!(document.get("type"), Some("header" | "database")) {
                return Err(Cause::UnknownDocument.on_line(document.start.line));
            }
        }
        Ok(None)
    }

    fn format(&self) -> Format {
        self.format
    }
}

/// The digits of an SQN that may be inside JSON, as OAI keeps it, with a CSV's or SQL's escapes.
pub(crate) fn sqn_of_json(text: &str) -> Result<String, Cause> {
    if !text.trim_start().starts_with('{') {
        return Ok(text.into());
    }
    let read = |text: &str| parse(text.as_bytes(), Document::default()).ok();
    let document = read(text).or_else(|| read(&text.replace("\"\"", "\"").replace('\\', "")));
    let document = document.ok_or(Cause::BadSqn)?;
    let sqn = document.filled("sqn").find(|entry| !entry.is_number);
    Ok(sqn.ok_or(Cause::BadSqn)?.text.as_str().into())
}

fn parse(text: &[u8], mut document: Document) -> Result<Document, CardError> {
    let start = document.start;
    let flatten = Flatten {
        document: &mut document,
        path: &mut String::new(),
    };
    match flatten.deserialize(&mut serde_json::Deserializer::from_slice(text)) {
        Ok(()) => Ok(document),
        Err(error) if error.is_data() => Err(Cause::DocumentTooLarge.on_line(start.line)),
        Err(error) => {
            let lines = error.line().saturating_sub(1) as u64;
            let before = if lines == 0 {
                start.column.saturating_sub(1)
            } else {
                0
            };
            Err(Cause::Syntax("JSON", before + error.column()).on_line(start.line + lines))
        }
    }
}

/// Adds the value at `path`, and all that is in it.
struct Flatten<'a> {
    document: &'a mut Document,
    path: &'a mut String,
}

impl Flatten<'_> {
    fn child(&mut self, parent_len: usize, name: impl fmt::Display) -> Flatten<'_> {
        self.path.truncate(parent_len);
        let _ = write!(self.path, "{}{name}", if parent_len > 0 { "." } else { "" });
        Flatten {
            document: self.document,
            path: self.path,
        }
    }
}

impl<'de> DeserializeSeed<'de> for Flatten<'_> {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Flatten<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<(), E> {
        self.document.push(self.path, text).map_err(E::custom)
    }

    fn visit_unit<E: de::Error>(self) -> Result<(), E> {
        self.visit_str("")
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> Result<(), E> {
        self.visit_str(if value { "true" } else { "false" })
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<(), E> {
        self.document
            .push_number(self.path, number)
            .map_err(E::custom)
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<(), E> {
        self.document
            .push_number(self.path, number)
            .map_err(E::custom)
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<(), E> {
        self.document
            .push_float(self.path, number)
            .map_err(E::custom)
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<(), A::Error> {
        let (len, mut index) = (self.path.len(), 0);
        while items.next_element_seed(self.child(len, index))?.is_some() {
            index += 1;
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut members: A) -> Result<(), A::Error> {
        let len = self.path.len();
        while let Some(name) = members.next_key::<String>()? {
            members.next_value_seed(self.child(len, name))?;
        }
        Ok(())
    }
}
