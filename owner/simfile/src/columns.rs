//! What the columns of tables are called. Names are reduced to their letters and digits.

use crate::Field;
use crate::fields::lookup;

pub(crate) type Names = &'static [(&'static str, Field)];

/// Card CSVs and vendors' files.
pub(crate) const CARD: Names = &[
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
    ("state", Field::State),
];

/// Names that say that their column is under a transport key.
pub(crate) const ENCRYPTED: Names = &[
    ("eki", Field::K),
    ("encki", Field::K),
    ("kienc", Field::K),
    ("encryptedki", Field::K),
    ("kiencrypted", Field::K),
    ("eopc", Field::Opc),
    ("encopc", Field::Opc),
    ("opcenc", Field::Opc),
    ("encryptedopc", Field::Opc),
    ("opcencrypted", Field::Opc),
];

/// `AuthenticationSubscription` (TS 29.505), as OAI and free5GC v4 keep it. In spite of their names
/// its keys are plain.
pub(crate) const SUBSCRIPTION: Names = &[
    ("ueid", Field::Imsi),
    ("encpermanentkey", Field::K),
    ("encopckey", Field::Opc),
    ("enctopckey", Field::Topc),
    ("authenticationmanagementfield", Field::Amf),
    ("sequencenumber", Field::Sqn),
    ("sequencenumbersqn", Field::Sqn),
    ("authenticationmethod", Field::Method),
    ("algorithmid", Field::Algorithm),
];

/// `mongoexport --type csv` of Open5GS's subscribers.
pub(crate) const OPEN5GS: Names = &[
    ("imsi", Field::Imsi),
    ("securityk", Field::K),
    ("securityop", Field::Op),
    ("securityopc", Field::Opc),
    ("securityamf", Field::Amf),
    ("securitysqn", Field::Sqn),
];

/// Whether a title, a comment or a column's name speaks of a transport key.
pub(crate) fn names_transport_key(text: &[u8]) -> bool {
    let letters: Vec<u8> = (text.iter().filter(|byte| byte.is_ascii_alphabetic()))
        .map(u8::to_ascii_lowercase)
        .collect();
    letters.windows(12).any(|word| word == b"transportkey") || lookup(text, ENCRYPTED).is_some()
}
