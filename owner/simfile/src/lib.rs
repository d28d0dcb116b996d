//! Readers for the files in which SIM keys and home network keys arrive.
//!
//! A file as a person or a spreadsheet saved it gives the same result as a clean one. What is
//! damaged or ambiguous is refused, never guessed at. No error repeats any of a file's content,
//! and the buffers that held it are wiped.
//!
//! ```
//! use corekeep_simfile::{CsvReader, Options};
//!
//! let file = "IMSI;Ki;OPc\n\
//!     999700000000042;000102030405060708090A0B0C0D0E0F;24C05F7C2F2B368DE10F252F25F6CFC2\n";
//! let cards: Vec<_> = CsvReader::new(file.as_bytes(), Options::default())?.collect::<Result<_, _>>()?;
//! assert_eq!(cards[0].subscriber.supi.as_str(), "imsi-999700000000042");
//! # Ok::<(), corekeep_simfile::CardError>(())
//! ```

#![forbid(unsafe_code)]

mod card;
mod csv;
mod error;
mod fields;
mod hex;
mod home_key;
mod lines;
mod op;
mod samples;
mod text;

pub use card::{Card, Field, Options, SqnBase, UnknownSqnBase};
pub use csv::{CsvReader, MAX_TITLE_LINES};
pub use error::{CardError, Cause, Column};
pub use home_key::{KeyFileError, read_home_key};
pub use lines::MAX_ROW_LEN;
pub use op::{Op, OpError, read_op};
pub use samples::is_published_sample;
