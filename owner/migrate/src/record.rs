//! One document of a core's database: the card in it, and the update that takes its keys out.

use anyhow::{Context, Result, anyhow};
use bson::raw::{CString, RawArrayBuf, RawBson, RawBsonRef, RawDocument, RawDocumentBuf, cstr};
use bson::rawdoc;
use corekeep_aka::{Credentials, Milenage, Supi};
use corekeep_simfile::{Card, Cause, Document, Field, Layout, Options, decoy_op};
use zeroize::Zeroizing;

use crate::Core;
use crate::mongo::NOT_MONGODB;

const LAYOUTS: [Layout; 3] = [Layout::OPEN5GS, Layout::FREE5GC_V3, Layout::FREE5GC_V4];

/// Nothing deeper is read.
const MAX_DEPTH: usize = 16;

/// How many characters of each key an update quotes, to make sure that it has not changed. MongoDB
/// logs slow commands, so a whole key would become one more copy.
const WITNESS_LEN: i32 = 4;

/// A subscriber's document.
pub struct Record {
    /// Its SUPI, or else its id.
    pub name: String,
    /// Its card, or why it has none.
    pub card: Result<Card, String>,
    id: RawBson,
    document: Document,
    /// Where the core counts, and what was there.
    sqn: (&'static str, RawBson),
}

impl Record {
    pub(crate) fn new(core: Core, raw: &RawDocument) -> Result<Self> {
        let id = member(raw, "_id").context(NOT_MONGODB)?;
        let mut document = Document::default();
        let flattened = flatten(&mut document, "", RawBsonRef::Document(raw), 0)?;
        let (layout, sqn) = match (core, Layout::of(&document)) {
            (Core::Open5gs, _) => (&Layout::OPEN5GS, "security.sqn"),
            (Core::Free5gc, layout) => (layout.unwrap_or(&Layout::FREE5GC_V4), "sequenceNumber"),
        };
        let identity = layout.path(Field::Imsi).and_then(|path| document.get(path));
        let supi = identity.and_then(|it| it.parse().or_else(|_| Supi::from_imsi(it)).ok());
        let card = || {
            layout
                .card(&document, &Options::default())
                .map_err(|it| it.cause)
        };
        let card = match flattened.and_then(|()| card()) {
            // Only Milenage has decoys, and other random keys could pass for real ones.
            Ok(card) if matches!(card.subscriber.credentials, Credentials::Tuak(_)) => {
                Err(format!(
                    "it names TUAK, which {core} does not run; import it from an export, and remove it there"
                ))
            }
            card => card.map_err(|cause| cause.to_string()),
        };
        Ok(Self {
            name: match (supi, id.as_object_id()) {
                (Some(supi), _) => supi.to_string(),
                (None, Some(id)) => format!("the document with the _id {id}"),
                (None, None) => "a document without a valid IMSI".into(),
            },
            card,
            id: id.into(),
            sqn: (sqn, member(raw, sqn).map_or(RawBson::Null, Into::into)),
            document,
        })
    }

    /// The update that gives every copy of a key in this document its random counterpart.
    pub(crate) fn overwrite(&self) -> Option<RawDocumentBuf> {
        let real = &self.card.as_ref().ok()?.subscriber.credentials;
        let k = rand::random();
        let op = decoy_op(&k);
        let decoy = Milenage::from_op(&k, &op);

        let (mut set, mut witnesses) = (RawDocumentBuf::new(), RawArrayBuf::new());
        for entry in self.document.entries() {
            let (path, Some(value)) = (entry.path.as_str(), key_bytes(&entry.text)) else {
                continue;
            };
            // By their places first, as test cards often have one value for two keys.
            let is_at = |field| {
                LAYOUTS
                    .iter()
                    .filter_map(|it| it.path(field))
                    .any(|it| it.eq_ignore_ascii_case(path))
            };
            let random = match &value[..] {
                _ if is_at(Field::Op) => &op,
                value if value == real.k() && !is_at(Field::Opc) => &k,
                value if value == real.operator_key() || value == real.k() => decoy.opc(),
                _ => continue,
            };
            set.append(
                CString::try_from(path).ok()?,
                base16ct::upper::encode_string(random),
            );
            let witness: String = entry.text.chars().take(WITNESS_LEN as usize).collect();
            // An expression cannot index into an array.
            if !path.split('.').any(|part| part.parse::<usize>().is_ok()) {
                let start = rawdoc! { "$substrCP": [format!("${path}"), 0, WITNESS_LEN] };
                witnesses.push(rawdoc! { "$eq": [start, { "$literal": witness }] });
            }
        }
        let mut filter = rawdoc! { "_id": { "$eq": self.id.clone() } };
        filter.append(
            CString::try_from(self.sqn.0).ok()?,
            rawdoc! { "$eq": self.sqn.1.clone() },
        );
        filter.append(cstr!("$expr"), rawdoc! { "$and": witnesses });
        (!set.is_empty()).then(|| rawdoc! { "q": filter, "u": { "$set": set } })
    }
}

fn member<'a>(document: &'a RawDocument, path: &str) -> Option<RawBsonRef<'a>> {
    (path.split('.')).try_fold(RawBsonRef::Document(document), |parent, name| {
        parent.as_document()?.get(name).ok()?
    })
}

/// The 16 or 32 bytes that a text spells, however it groups them.
fn key_bytes(text: &str) -> Option<Zeroizing<Vec<u8>>> {
    let text = Zeroizing::new(text.replace("0x", "").replace("0X", ""));
    let digits = Zeroizing::new(text.replace(|c: char| !c.is_alphanumeric(), ""));
    let bytes = base16ct::mixed::decode_vec(&*digits)
        .ok()
        .map(Zeroizing::new);
    bytes.filter(|bytes| matches!(bytes.len(), 16 | 32))
}

/// The outer error is the connection's, and the inner one the document's.
fn flatten(
    into: &mut Document,
    path: &str,
    value: RawBsonRef<'_>,
    depth: usize,
) -> Result<Result<(), Cause>> {
    let members = match value {
        RawBsonRef::String(text) => return Ok(into.push(path, text)),
        RawBsonRef::Null | RawBsonRef::Undefined => return Ok(into.push(path, "")),
        RawBsonRef::Int32(number) => return Ok(into.push_number(path, number)),
        RawBsonRef::Int64(number) => return Ok(into.push_number(path, number)),
        RawBsonRef::Double(number) => return Ok(into.push_float(path, number)),
        RawBsonRef::Document(members) if depth < MAX_DEPTH => members.as_bytes(),
        // An array is a document whose names are its indexes.
        RawBsonRef::Array(items) if depth < MAX_DEPTH => items.as_bytes(),
        _ => return Ok(into.push(path, "not text")),
    };
    for member in RawDocument::from_bytes(members).or(Err(anyhow!(NOT_MONGODB)))? {
        let (name, value) = member.or(Err(anyhow!(NOT_MONGODB)))?;
        let dot = if path.is_empty() { "" } else { "." };
        if let Err(cause) = flatten(into, &format!("{path}{dot}{name}"), value, depth + 1)? {
            return Ok(Err(cause));
        }
    }
    Ok(Ok(()))
}
