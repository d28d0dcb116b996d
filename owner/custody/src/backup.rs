//! Backups: a stream that opens with `owner.key` alone, whatever the store and however many
//! rotations later.
//!
//! Format 1 is `"corekeep backup\n" ‖ format (1) ‖ salt (32)`, then items, each `length (2) ‖ blob`.
//! The blobs are sealed under a key that follows from the master's backup key and the salt, with
//! their position as the nonce, and the last says that it is the last. So no item can be changed,
//! moved, dropped or added.

use std::io::{self, ErrorKind, Read, Write};

use corekeep_aka::{HomeKey, Sqn};
use corekeep_wire::auth::{HomeKeyEntry, Index, Record, Rules};
use corekeep_wire::frame::MAX_CONTROL_LEN;
use corekeep_wire::peer::Serial;
use corekeep_wire::seal::{
    KeyRing, Label, MAX_SEALED_LEN, Purpose, Scratch, SealKey, Secret, UNBOUND,
};
use serde::{Deserialize, Serialize};

use crate::owner::backup_key;
use crate::{CustodyError, Owner, SignedPolicy};

const MAGIC: &[u8; 16] = b"corekeep backup\n";
/// The format that this release writes.
const FORMAT: u8 = 1;
/// The rules are longer than a blob, so they go in pieces.
const PIECE_LEN: usize = 512;

#[derive(Serialize, Deserialize)]
enum Item<'a> {
    RulesPiece(&'a [u8]),
    /// Follows the last piece.
    Start {
        taken_at: u64,
        policy_version: u64,
    },
    Card {
        index: Index,
        record: &'a [u8],
        sqn: [u8; 6],
    },
    Log {
        number: u64,
        sealed: &'a [u8],
    },
    End,
}

/// What a backup says before its cards.
#[derive(Debug)]
pub struct Preface {
    /// When it was taken, in seconds since 1970.
    pub taken_at: u64,
    /// The version of the policy then.
    pub policy_version: u64,
    /// The rules then, without their home network keys.
    pub rules: Rules,
    /// Those keys.
    pub home_keys: Vec<HomeKey>,
}

/// What follows the preface.
#[derive(Debug)]
#[allow(clippy::large_enum_variant, reason = "nearly all entries are cards")]
pub enum Entry {
    /// A subscriber, and the last SQN that it had been issued.
    Card(Record, Sqn),
    /// An entry of the owner's log, with its number.
    Log(u64, Vec<u8>),
}

/// Why a backup cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum BackupError {
    /// It does not start as one.
    #[error("it is not a Corekeep backup")]
    NotABackup,
    /// A later release wrote it.
    #[error("it has format {0}, and this release reads format {FORMAT}; upgrade Corekeep")]
    Newer(u8),
    /// None of the owner's keys opens its first item.
    #[error(
        "it is damaged, or was made by another owner or after a rotation that this owner.key is from before"
    )]
    Stranger,
    /// An item is not what was written.
    #[error("it is damaged at byte {0}")]
    Damaged(u64),
    /// Its end is missing.
    #[error("it is cut short")]
    Truncated,
    /// Reading failed.
    #[error(transparent)]
    Io(io::Error),
}

impl From<io::Error> for BackupError {
    fn from(error: io::Error) -> Self {
        if error.kind() == ErrorKind::UnexpectedEof {
            Self::Truncated
        } else {
            Self::Io(error)
        }
    }
}

/// The keys of one backup.
struct Keys {
    items: SealKey,
    records: KeyRing,
    home_keys: KeyRing,
}

impl Keys {
    fn new(backup_key: &Secret, salt: &[u8; 32]) -> Self {
        let key = |purpose: Purpose| {
            SealKey::new(purpose, 0, &backup_key.derive(&[&[purpose as u8], salt]))
        };
        let ring = |purpose| [key(purpose)].into_iter().collect();
        Self {
            items: key(Purpose::Backup),
            records: ring(Purpose::Record),
            home_keys: ring(Purpose::HomeKey),
        }
    }
}

fn nonce(position: u64) -> [u8; 12] {
    Serial {
        worker: 0,
        number: position,
    }
    .to_nonce()
}

/// Whether `input` starts as a backup does.
pub fn is_backup(input: &mut impl Read) -> bool {
    let mut magic = [0; MAGIC.len()];
    input.read_exact(&mut magic).is_ok() && magic == *MAGIC
}

/// Writes a backup.
pub struct Writer<W> {
    out: W,
    keys: Keys,
    position: u64,
}

impl<W: Write> Writer<W> {
    /// Writes the preface.
    pub fn new(
        mut out: W,
        owner: &Owner,
        policy: &SignedPolicy,
        taken_at: u64,
    ) -> io::Result<Self> {
        let master = policy
            .key_ids()
            .last()
            .map_or(Err(CustodyError::MissingMaster(0)), |id| owner.master(*id));
        let salt = rand::random();
        let keys = Keys::new(&backup_key(master.map_err(io::Error::other)?), &salt);
        out.write_all(&[&MAGIC[..], &[FORMAT], &salt].concat())?;

        let home_keys = owner
            .vault_keys(policy)
            .and_then(|keys| keys.open_home_keys(policy))
            .map_err(io::Error::other)?;
        let under = keys.home_keys.newest().expect("the ring has a key");
        let home_keys = home_keys
            .iter()
            .map(|key| HomeKeyEntry::seal(key, under, 0, &mut rand::rng()))
            .collect();
        let rules = Rules {
            home_keys,
            revoked: Vec::new(),
            ..policy.rules().clone()
        };
        let mut writer = Self {
            out,
            keys,
            position: 0,
        };
        for piece in rules.encode().chunks(PIECE_LEN) {
            writer.put(&Item::RulesPiece(piece))?;
        }
        writer.put(&Item::Start {
            taken_at,
            policy_version: policy.version(),
        })?;
        Ok(writer)
    }

    /// Adds a subscriber.
    pub fn card(&mut self, index: Index, record: &Record, sqn: Sqn) -> io::Result<()> {
        let record = record.seal(
            self.keys.records.newest().expect("the ring has a key"),
            0,
            index,
            &mut rand::rng(),
        );
        self.put(&Item::Card {
            index,
            record: &record,
            sqn: sqn.to_bytes(),
        })
    }

    /// Adds an entry of the log. One that is too long to be the owner's is cut, and stays broken.
    pub fn log(&mut self, number: u64, sealed: &[u8]) -> io::Result<()> {
        self.put(&Item::Log {
            number,
            sealed: &sealed[..sealed.len().min(600)],
        })
    }

    /// Marks the end. Without it the backup reads as cut short.
    pub fn finish(mut self) -> io::Result<W> {
        self.put(&Item::End)?;
        self.out.flush()?;
        Ok(self.out)
    }

    fn put(&mut self, item: &Item<'_>) -> io::Result<()> {
        let mut scratch = Scratch::default();
        let blob = self
            .keys
            .items
            .seal(0, nonce(self.position), UNBOUND, item, &mut scratch)
            .map_err(io::Error::other)?;
        self.position += 1;
        self.out.write_all(
            &u16::try_from(blob.len())
                .map_err(io::Error::other)?
                .to_be_bytes(),
        )?;
        self.out.write_all(blob)
    }
}

/// Reads a backup. It is whole only if [`Reader::next_entry`] reaches its end.
pub struct Reader<R> {
    input: R,
    keys: Keys,
    /// The item that was read last, its position, and the byte at which it starts.
    blob: Vec<u8>,
    position: u64,
    offset: u64,
}

impl<R: Read> Reader<R> {
    /// Reads the preface.
    pub fn new(mut input: R, owner: &Owner) -> Result<(Self, Preface), BackupError> {
        let (mut magic, mut format, mut salt) = ([0; MAGIC.len()], [0], [0; 32]);
        match input.read_exact(&mut magic).map_err(BackupError::from) {
            Ok(()) if magic == *MAGIC => {}
            Ok(()) | Err(BackupError::Truncated) => return Err(BackupError::NotABackup),
            Err(error) => return Err(error),
        }
        input.read_exact(&mut format)?;
        if format != [FORMAT] {
            return Err(BackupError::Newer(format[0]));
        }
        input.read_exact(&mut salt)?;
        let (mut blob, offset) = (Vec::new(), (magic.len() + format.len() + salt.len()) as u64);
        read_blob(&mut input, &mut blob, offset)?;
        let opens = |keys: &Keys| {
            keys.items
                .open::<Item>(&blob, UNBOUND, &mut Scratch::default())
                .is_ok()
        };
        let keys = owner
            .backup_keys()
            .map(|key| Keys::new(&key, &salt))
            .find(opens)
            .ok_or(BackupError::Stranger)?;

        let (mut reader, mut encoded) = (
            Self {
                input,
                keys,
                blob,
                position: 0,
                offset,
            },
            Vec::new(),
        );
        loop {
            match reader.open(&mut Scratch::default())? {
                Item::RulesPiece(piece) if encoded.len() < MAX_CONTROL_LEN => encoded.extend(piece),
                Item::Start {
                    taken_at,
                    policy_version,
                } => {
                    let mut rules = Rules::decode(&encoded).map_err(|_| reader.damaged())?;
                    let entries = std::mem::take(&mut rules.home_keys);
                    let home_keys = entries.iter().map(|entry| {
                        entry
                            .open(&reader.keys.home_keys)
                            .map_err(|_| reader.damaged())
                    });
                    let home_keys = home_keys.collect::<Result<_, _>>()?;
                    return Ok((
                        reader,
                        Preface {
                            taken_at,
                            policy_version,
                            rules,
                            home_keys,
                        },
                    ));
                }
                _ => return Err(reader.damaged()),
            }
            reader.advance()?;
        }
    }

    /// The next entry, or `None` at the end.
    pub fn next_entry(&mut self) -> Result<Option<Entry>, BackupError> {
        self.advance()?;
        match self.open(&mut Scratch::default())? {
            Item::Card { index, record, sqn } => {
                let record =
                    Record::open(&self.keys.records, index, record).map_err(|_| self.damaged())?;
                Ok(Some(Entry::Card(record, Sqn::from_bytes(sqn))))
            }
            Item::Log { number, sealed } => Ok(Some(Entry::Log(number, sealed.into()))),
            Item::End if self.input.read(&mut [0])? == 0 => Ok(None),
            _ => Err(self.damaged()),
        }
    }

    fn advance(&mut self) -> Result<(), BackupError> {
        self.position += 1;
        self.offset += 2 + self.blob.len() as u64;
        read_blob(&mut self.input, &mut self.blob, self.offset)
    }

    fn open<'a>(&self, scratch: &'a mut Scratch) -> Result<Item<'a>, BackupError> {
        let in_place = Label::of(&self.blob).is_ok_and(|label| label.nonce == nonce(self.position));
        let item = self.keys.items.open(&self.blob, UNBOUND, scratch).ok();
        item.filter(|_| in_place).ok_or(self.damaged())
    }

    fn damaged(&self) -> BackupError {
        BackupError::Damaged(self.offset)
    }
}

fn read_blob(input: &mut impl Read, blob: &mut Vec<u8>, offset: u64) -> Result<(), BackupError> {
    let mut len = [0; 2];
    input.read_exact(&mut len)?;
    let len = usize::from(u16::from_be_bytes(len));
    if len > MAX_SEALED_LEN {
        return Err(BackupError::Damaged(offset));
    }
    blob.resize(len, 0);
    Ok(input.read_exact(blob)?)
}
