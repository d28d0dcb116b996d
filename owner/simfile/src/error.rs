//! Why a card file was refused. A cell in the wrong column may be a key, so none is ever quoted.

use std::{fmt, io};

use corekeep_aka::{IdentityError, TuakError};

use crate::{Field, MAX_ROW_LEN, MAX_TITLE_LINES, MAX_WORKBOOK_MIB};

/// What is wrong with a card file, and where.
#[derive(Debug)]
pub struct CardError {
    /// The line, counted from 1, unless the fault is the whole file's.
    pub line: Option<u64>,
    /// The column, unless the fault is the whole row's.
    pub column: Option<Column>,
    /// What is wrong, and what to do.
    pub cause: Cause,
}

/// A column of a card file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Column {
    /// Its position, counted from 1: among the cells of a table, and otherwise in its line.
    pub number: usize,
    /// What it holds.
    pub field: Field,
}

impl From<Cause> for CardError {
    fn from(cause: Cause) -> Self {
        Self {
            line: None,
            column: None,
            cause,
        }
    }
}

impl fmt::Display for CardError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(line) = self.line {
            write!(f, "line {line}")?;
            if let Some(Column { number, field }) = self.column {
                write!(f, ", column {number} ({field})")?;
            }
            f.write_str(": ")?;
        }
        self.cause.fmt(f)
    }
}

impl std::error::Error for CardError {}

/// The fault in a [`CardError`]. Each message says what is wrong and what to do.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages are the documentation")]
pub enum Cause {
    #[error("cannot read the file: {0}")]
    Io(io::Error),
    #[error("the file is empty; it needs a header such as imsi,k,opc and a row for each card")]
    Empty,
    #[error(
        "the file is a spreadsheet or an archive that cannot be read; save or extract the cards as CSV, or as .xlsx without a password"
    )]
    Spreadsheet,
    #[error("the file holds binary data; decrypt or unpack it, or save the cards as CSV")]
    Binary,
    #[error(
        "the row is longer than {MAX_ROW_LEN} bytes; look for a quote that is never closed, and put each card on a line of its own"
    )]
    RowTooLong,
    #[error(
        "a quote is never closed, or text follows the closing quote; close it, and double any quote inside a cell"
    )]
    Quote,

    #[error(
        "no header names the imsi and k columns within the first {MAX_TITLE_LINES} lines; add one such as imsi,k,opc"
    )]
    NoHeader,
    #[error(
        "this looks like a card, but no header above it names the imsi and k columns; add one such as imsi,k,opc"
    )]
    CardBeforeHeader,
    #[error("the header has no {0} column; add it, or rename the column that holds it")]
    MissingColumn(Field),
    #[error("column {0} holds the same thing; remove or rename one of them")]
    DuplicateColumn(usize),
    #[error("the file has no cards")]
    NoCards,
    #[error(
        "the row has {found} cells where the header has {expected}, so its values may be in the wrong columns; quote cells that hold the separator, and keep the separators of empty ones"
    )]
    CellCount { found: usize, expected: usize },

    #[error("the cell is empty; every card needs an IMSI and a key")]
    EmptyCell,
    #[error("the cell is not valid text; save the file as UTF-8")]
    Encoding,
    #[error(
        "a spreadsheet has rewritten this as a number (such as 1.01E+12 or 8,000), which can lose digits; go back to the original file, and open its columns as text"
    )]
    Rounded,
    #[error(
        "the IMSI has only {0} digits and begins with 1, so a spreadsheet has probably dropped its leading zeros; restore them, or write \"imsi-\" before it if it is right"
    )]
    LostZeros(usize),
    #[error("{0}; correct or remove the row")]
    Identity(IdentityError),
    #[error("the value has a character that is no hex digit; only 0-9 and a-f may appear")]
    NotHex,
    #[error(
        "the value has {found} hex digits, not {expected}; compare it with the original, as a spreadsheet may have dropped leading zeros"
    )]
    HexLength {
        found: usize,
        expected: &'static str,
    },

    #[error(
        "the card has neither OPc nor OP; give one in a column named opc or op, or pass the batch's OP with --op-file"
    )]
    NoOperatorKey,
    #[error(
        "the TUAK card has neither TOPc nor TOP; give one in a column named topc or top, or pass the batch's TOP with --op-file"
    )]
    NoTuakOperatorKey,
    #[error(
        "this is not what the card's K and its {0} column give; correct the wrong one, or leave it empty"
    )]
    OperatorKeysDisagree(Field),
    #[error(
        "this does not agree with the key in --op-file; check that file, or import such cards without it"
    )]
    DisagreesWithOpFile,
    #[error("the type of the op column is \"op\" or \"opc\"")]
    UnknownOpType,
    #[error(
        "the card has values for both Milenage and TUAK; choose \"milenage\" or \"tuak\" in a column named algorithm"
    )]
    AmbiguousAlgorithm,
    #[error("the algorithm is \"milenage\" or \"tuak\"")]
    UnknownAlgorithm,
    #[error("the method is \"5g-aka\" or \"eap-aka-prime\"")]
    UnknownMethod,
    #[error("{0}")]
    Tuak(TuakError),
    #[error("EAP-AKA' carries a RES of at most 128 bits; use 5g-aka for this card")]
    ResTooLongForEap,

    #[error("the SQN could be decimal or hex; say which with --sqn-base dec or --sqn-base hex")]
    AmbiguousSqn,
    #[error("the SQN is hex, but --sqn-base dec was given; correct one of them")]
    SqnNotDecimal,
    #[error(
        "an SQN is a whole number of at most 48 bits, in decimal or hex; correct it, or leave it empty"
    )]
    BadSqn,

    #[error("the file ends too early; copy or export it again")]
    Truncated,
    #[error("this is not valid {0} at column {1}; correct it, or export the cards again")]
    Syntax(&'static str, usize),
    #[error(
        "one card's record is over the limit of 1 MiB or 16,384 values; look for a quote or a bracket that is never closed"
    )]
    DocumentTooLarge,
    #[error(
        "this is no subscriber of Open5GS, free5GC or OAI, as it has no imsi, ueId or ueid; export the collection or table that holds the keys"
    )]
    UnknownDocument,
    #[error("{0} is missing, null or blank; restore it, or remove the subscriber")]
    MissingValue(&'static str),
    #[error(
        "{0} is given twice, with different values; keep one, and put --- between the cards of a YAML file"
    )]
    TwoValues(&'static str),
    #[error(
        "the row has {found} values for {expected} columns, so they may be in the wrong ones; compare it with the original"
    )]
    ValueCount { found: usize, expected: usize },
    #[error(
        "the dump inserts no row into AuthenticationSubscription; dump that table with its data"
    )]
    NoTable,
    #[error(
        "this statement changes AuthenticationSubscription in a way that only a database can follow; run the file in MySQL, and import its dump"
    )]
    SqlEdits,
    #[error(
        "the keys are the random ones with which \"corekeep migrate\" overwrote this card's; its real keys are in the deployment that it moved to"
    )]
    Decoy,

    #[error("the Quantity is no whole number; correct it")]
    BadQuantity,
    #[error(
        "the Quantity is {stated}, but the rows that follow number {found}; the file is cut short or was edited, so get it again or correct the Quantity"
    )]
    Quantity { stated: u64, found: u64 },
    #[error(
        "this looks like a card, but no Var_Out line above it names the columns; compare the file with the original"
    )]
    CardBeforeColumnList,
    #[error(
        "the file names a transport key, so its keys are probably encrypted; give that key with --transport-key-file, or add --keys-are-plain if the vendor confirms that they are not"
    )]
    NeedsTransportKey,
    #[error(
        "this names another transport key than the lines above; import each batch from a file of its own"
    )]
    SecondTransportKey,
    #[error(
        "a check value proves the transport key, but not how this file uses it; add --known-card, or both --transport-cipher and --encrypted-columns"
    )]
    UnknownCipher,
    #[error(
        "the known card decrypts to other keys than it has, so every card would be wrong; check the transport key, --transport-cipher and --encrypted-columns"
    )]
    KnownCardDiffers,
    #[error(
        "the known card is not in the file, so nothing proves the transport key; give a card of this batch"
    )]
    KnownCardAbsent,

    #[error("the workbook is damaged or cut short; copy it again, or save the cards as CSV")]
    DamagedWorkbook,
    #[error(
        "the workbook is over the limit of {MAX_WORKBOOK_MIB} MiB unpacked, 64 sheets or 1,024 parts; save the cards as CSV, which has no limit"
    )]
    WorkbookTooLarge,
    #[error("several sheets have cards; import them one by one with --sheet NAME")]
    SeveralSheets,
    #[error("the workbook has no sheet of the name in --sheet")]
    NoSuchSheet,
}

impl Cause {
    pub(crate) fn at(self, line: u64, column: Column) -> CardError {
        CardError {
            column: Some(column),
            ..self.on_line(line)
        }
    }

    pub(crate) fn on_line(self, line: u64) -> CardError {
        CardError {
            line: Some(line),
            column: None,
            cause: self,
        }
    }
}
