//! `subscriber import`.

use std::cell::RefCell;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use corekeep_aka::{Subscriber, Supi};
use corekeep_simfile::{Card, Cipher, Field, Op, Proof, Reader, SqnBase, Transport, read_op};
use serde::Serialize;

use crate::deployment::{open_input, read_small};
use crate::output::{self, Format, counted};
use crate::vault::import::{Incoming, Options, Report};
use crate::vault::{Change, Vault};

#[derive(clap::Args)]
pub struct Args {
    /// A card CSV, a workbook, a vendor's .out file, an export of Open5GS, free5GC or OAI, or a
    /// UERANSIM configuration; - for standard input
    file: PathBuf,
    #[command(flatten)]
    source: Source,
    /// Check the file and report, but change nothing
    #[arg(long)]
    dry_run: bool,
    /// Let the file change the keys of cards that are already stored
    #[arg(long)]
    replace: bool,
    #[command(flatten)]
    format: Format,
}

/// How to read a file of cards.
#[derive(clap::Args, Default)]
#[command(group = clap::ArgGroup::new("proof").args(["transport_kcv", "known_card"]))]
pub struct Source {
    /// A file with the OP of the cards that have no OP or OPc of their own
    #[arg(long, value_name = "FILE")]
    op_file: Option<PathBuf>,
    /// The base of SQNs that could be read either way
    #[arg(long, value_name = "dec|hex")]
    sqn_base: Option<SqnBase>,
    /// The sheet to read, if several of a workbook have cards
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
    /// A file with the AES key under which the cards' keys travel. A wrong one gives plausible
    /// keys, so it needs --transport-kcv or --known-card
    #[arg(long, value_name = "FILE", requires = "proof")]
    transport_key_file: Option<PathBuf>,
    /// The transport key's check value
    #[arg(long, value_name = "HEX", requires = "transport_key_file")]
    transport_kcv: Option<String>,
    /// A file with one card of the batch, and its plain keys
    #[arg(long, value_name = "FILE", requires = "transport_key_file")]
    known_card: Option<PathBuf>,
    /// How the keys are encrypted [default: aes-ecb in a .out file, and otherwise pysim]
    #[arg(long, value_name = "aes-ecb|pysim", requires = "transport_key_file")]
    transport_cipher: Option<Cipher>,
    /// The columns that are encrypted, such as k,opc [default: every key]
    #[arg(long, value_name = "NAMES", value_delimiter = ',', value_parser = parse_key_column, requires = "transport_key_file")]
    encrypted_columns: Vec<Field>,
    /// The keys are not encrypted, although the file names a transport key
    #[arg(long, conflicts_with = "transport_key_file")]
    keys_are_plain: bool,
}

fn parse_key_column(name: &str) -> Result<Field, &'static str> {
    let name = name.trim().to_lowercase().replace("ki", "k");
    let mut keys = [Field::K, Field::Opc, Field::Op, Field::Topc, Field::Top].into_iter();
    keys.find(|key| key.to_string() == name)
        .ok_or("the columns of keys are k, opc, op, topc and top")
}

impl Source {
    /// Streams the cards of `file`.
    pub fn read(&self, file: &Path) -> Result<impl Iterator<Item = Result<Incoming>> + use<>> {
        Ok(self.open(file)?.map(|card| Ok(incoming(card?))))
    }

    fn open(&self, file: &Path) -> Result<Reader<'static>> {
        let others = [&self.op_file, &self.transport_key_file, &self.known_card];
        let files = others
            .into_iter()
            .flatten()
            .map(PathBuf::as_path)
            .chain([file]);
        ensure!(
            files.filter(|path| *path == Path::new("-")).count() <= 1,
            "only one file can be standard input"
        );
        let op = (self.op_file.as_ref())
            .map(|path| read_op(&read_small(path)?).with_context(|| path.display().to_string()))
            .transpose()?;
        let options = corekeep_simfile::Options {
            transport: self.transport(op.as_ref())?,
            op,
            sqn_base: self.sqn_base,
            keys_are_plain: self.keys_are_plain,
            sheet: self.sheet.clone(),
        };
        Reader::new(open_input(file)?, options).with_context(|| file.display().to_string())
    }

    fn transport(&self, op: Option<&Op>) -> Result<Option<Transport>> {
        let Some(path) = &self.transport_key_file else {
            return Ok(None);
        };
        let proof = match &self.known_card {
            Some(file) => Proof::KnownCard(
                known_card(file, op).with_context(|| format!("--known-card {}", file.display()))?,
            ),
            None => Proof::CheckValue(self.transport_kcv.as_deref().unwrap_or_default()),
        };
        let mut transport = (Transport::new(&read_small(path)?, proof))
            .with_context(|| format!("the transport key in {}", path.display()))?;
        transport.cipher = self.transport_cipher;
        transport.columns = self.encrypted_columns.clone();
        Ok(Some(transport))
    }
}

fn known_card(file: &Path, op: Option<&Op>) -> Result<Box<Subscriber>> {
    let options = corekeep_simfile::Options {
        op: op.cloned(),
        ..Default::default()
    };
    let mut cards = Reader::new(open_input(file)?, options)?;
    match (cards.next().transpose()?, cards.next().transpose()?) {
        (Some(card), None) => Ok(card.subscriber.into()),
        _ => bail!("the file must hold exactly one card"),
    }
}

fn incoming(card: Card) -> Incoming {
    Incoming {
        line: card.line,
        subscriber: card.subscriber,
        sqn: card.sqn,
    }
}

#[derive(Serialize)]
struct Outcome {
    /// What the file turned out to be.
    format: &'static str,
    #[serde(flatten)]
    report: Report,
    /// Cards that the file marks so.
    suspended: usize,
}

impl Args {
    pub fn run(self, vault: &mut Vault) -> Result<()> {
        let options = Options {
            dry_run: self.dry_run,
            replace: self.replace,
        };
        let name = self.file.display();
        let mut reader = self.source.open(&self.file)?;
        let suspended = RefCell::new(Vec::new());
        let cards = reader.by_ref().map(|card| {
            let card = card?;
            if card.suspended {
                suspended
                    .borrow_mut()
                    .push(card.subscriber.supi.to_string());
            }
            Ok(incoming(card))
        });
        let suspend_all = |change: &mut Change<'_>| {
            let supis = suspended.borrow();
            let mut supis = supis.iter().filter(|_| !self.dry_run);
            supis.try_for_each(|supi| {
                super::set_suspended(change, &supi.parse::<Supi>()?, true).map(drop)
            })
        };
        let report = (vault.import_as("import", "", cards, options, suspend_all))
            .with_context(|| format!("nothing was imported from {name}"))?;

        reader.warnings().into_iter().for_each(output::warn);
        warn_of_samples(&report);
        let outcome = Outcome {
            format: reader.format().id(),
            report,
            suspended: suspended.take().len(),
        };
        let printed = self.format.print(&outcome, |outcome| {
            let text = format!("Read as {}. {}", reader.format(), summary(&outcome.report));
            match outcome.suspended {
                0 => text,
                count => format!("{text} The file marks {count} as suspended."),
            }
        });
        let Report {
            conflicting,
            conflicting_lines,
            ..
        } = outcome.report;
        if conflicting > 0 {
            let mut lines: Vec<_> = conflicting_lines.iter().map(u64::to_string).collect();
            let more = if conflicting > lines.len() as u64 {
                " and more"
            } else {
                ""
            };
            lines.dedup();
            bail!(
                "nothing was imported from {name}: it has other keys for {} (line {}{more}); if the new keys are right, add --replace",
                counted(conflicting, "stored card"),
                lines.join(", "),
            );
        }
        printed
    }
}

pub fn warn_of_samples(report: &Report) {
    let (verb, pronoun) = match report.sample_keys {
        0 => return,
        1 => ("has", "it"),
        _ => ("have", "them"),
    };
    output::warn(format_args!(
        "{} {verb} a K that is all zeros or a published sample, so anyone can clone {pronoun}",
        counted(report.sample_keys, "card")
    ));
}

/// What an import did, in a sentence.
pub fn summary(report: &Report) -> String {
    let mut text = format!("{} added, {} unchanged", report.added, report.unchanged);
    for (count, what) in [
        (report.updated, "updated"),
        (report.replaced, "replaced"),
        (report.conflicting, "conflicting"),
        (report.repeated, "repeated in the file"),
    ] {
        if count > 0 {
            text += &format!(", {count} {what}");
        }
    }
    text + if report.applied {
        "."
    } else {
        ". Nothing was written."
    }
}
