//! Where each core keeps a card's values, and how it writes an SQN.

use super::{Document, Entry, sqn_of_json};
use crate::fields::Fields;
use crate::{Card, CardError, Cause, Column, Field, Format, Options, SqnBase};

/// The paths of one kind of [`Document`].
pub struct Layout {
    /// What such documents come from.
    pub format: Format,
    /// For a field with several paths, any one will do.
    paths: &'static [(Field, &'static str)],
}

const SUBSCRIPTION: &[(Field, &str)] = &[
    (Field::Imsi, "ueId"),
    (Field::K, "encPermanentKey"),
    (Field::Opc, "encOpcKey"),
    (Field::Topc, "encTopcKey"),
    (Field::Amf, "authenticationManagementField"),
    (Field::Sqn, "sequenceNumber.sqn"),
    (Field::Sqn, "sequenceNumber"),
    (Field::Method, "authenticationMethod"),
    (Field::Algorithm, "algorithmId"),
];

impl Layout {
    /// A document of Open5GS's `subscribers`.
    pub const OPEN5GS: Self = Self {
        format: Format::Open5gs,
        paths: &[
            (Field::Imsi, "imsi"),
            (Field::K, "security.k"),
            (Field::Opc, "security.opc"),
            (Field::Op, "security.op"),
            (Field::Amf, "security.amf"),
            (Field::Sqn, "security.sqn"),
            (Field::Sqn, "security.sqn.$numberLong"),
            (Field::Sqn, "security.sqn.$numberInt"),
        ],
    };

    /// free5GC v3's `authenticationSubscription`, and the copy that v4's web console keeps.
    pub const FREE5GC_V3: Self = Self {
        format: Format::Free5gc3,
        paths: &[
            (Field::Imsi, "ueId"),
            (Field::K, "permanentKey.permanentKeyValue"),
            (Field::Opc, "opc.opcValue"),
            (Field::Op, "milenage.op.opValue"),
            (Field::Amf, "authenticationManagementField"),
            (Field::Sqn, "sequenceNumber"),
            (Field::Method, "authenticationMethod"),
        ],
    };

    /// free5GC v4's `authenticationSubscription`.
    pub const FREE5GC_V4: Self = Self {
        format: Format::Free5gc4,
        paths: SUBSCRIPTION,
    };

    pub(crate) const OAI: Self = Self {
        format: Format::Oai,
        paths: SUBSCRIPTION,
    };

    pub(crate) const UERANSIM: Self = Self {
        format: Format::Ueransim,
        paths: &[
            (Field::Imsi, "supi"),
            (Field::K, "key"),
            (Field::Op, "op"),
            (Field::OpType, "opType"),
            (Field::Amf, "amf"),
        ],
    };

    /// The layout of a document from a core's database.
    pub fn of(document: &Document) -> Option<&'static Self> {
        let has = |path| document.has(path);
        Some(if has("ueid") {
            &Self::OAI
        } else if has("ueId") && has("permanentKey") && !has("encPermanentKey") {
            &Self::FREE5GC_V3
        } else if has("ueId") {
            &Self::FREE5GC_V4
        } else if has("imsi") || has("security") {
            &Self::OPEN5GS
        } else {
            return None;
        })
    }

    /// Where a field belongs.
    pub fn path(&self, field: Field) -> Option<&'static str> {
        let mut paths = self.paths.iter();
        paths.find(|(it, _)| *it == field).map(|(_, path)| *path)
    }

    /// The card as its core would use it, except that a missing key is an error.
    pub fn card(&self, document: &Document, options: &Options) -> Result<Card, CardError> {
        let mut found: [Option<&Entry>; Field::COUNT] = [None; Field::COUNT];
        let mut fields = Fields::default();
        for (field, path) in self.paths {
            for entry in document.filled(path) {
                if (found[*field as usize].replace(entry)).is_some_and(|it| it.text != entry.text) {
                    return Err(locate(
                        document,
                        Some(entry),
                        *field,
                        Cause::TwoValues(path),
                    ));
                }
                fields.set(*field, &entry.text);
            }
        }
        let fault = |field, cause| locate(document, found[field as usize], field, cause);

        let has_operator_key = [Field::Opc, Field::Op, Field::Topc].map(|it| fields.has(it));
        let required = [
            (Field::Imsi, true),
            (Field::K, true),
            (Field::Opc, !has_operator_key.contains(&true)),
            (Field::Op, !has_operator_key.contains(&true)),
            (Field::OpType, true),
        ];
        for (field, is_required) in required {
            if let Some(path) = self
                .path(field)
                .filter(|_| is_required && !fields.has(field))
            {
                return Err(fault(field, Cause::MissingValue(path)));
            }
        }

        let from_json;
        match found[Field::Sqn as usize] {
            // Open5GS writes a number, and the others hex text. The opposite shows no base.
            Some(sqn) if self.format == Format::Open5gs => {
                let is_number = sqn.is_number || sqn.path.contains('$');
                fields.sqn_base = is_number.then_some(SqnBase::Dec);
            }
            Some(sqn) => {
                from_json = sqn_of_json(&sqn.text).map_err(|cause| fault(Field::Sqn, cause))?;
                fields.set(Field::Sqn, &from_json);
                fields.sqn_base = (!sqn.is_number).then_some(SqnBase::Hex);
            }
            None if (document.entries().iter()).any(|it| it.path.starts_with("security.sqn.")) => {
                return Err(fault(Field::Sqn, Cause::BadSqn));
            }
            None => {}
        }
        fields.prefer_opc();
        (fields.parse(document.start.line, options)).map_err(|(field, cause)| fault(field, cause))
    }
}

fn locate(document: &Document, entry: Option<&Entry>, field: Field, cause: Cause) -> CardError {
    let position = entry.map_or(document.start, |entry| entry.position);
    let number = position.column;
    cause.at(position.line, Column { number, field })
}
