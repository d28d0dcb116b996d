//! `subscriber import`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use corekeep_simfile::{CsvReader, SqnBase, read_op};

use crate::deployment::{open_input, read_small};
use crate::output::{self, Format, counted};
use crate::vault::Vault;
use crate::vault::import::{Incoming, Options, Report};

#[derive(clap::Args)]
pub struct Args {
    /// A CSV file with the columns imsi, k and opc, or - for standard input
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
pub struct Source {
    /// A file with the OP of the cards that have no OP or OPc of their own
    #[arg(long, value_name = "FILE")]
    op_file: Option<PathBuf>,
    /// The base of SQNs that could be read either way
    #[arg(long, value_name = "dec|hex")]
    sqn_base: Option<SqnBase>,
}

impl Source {
    /// Streams the cards of `file`.
    pub fn read(&self, file: &Path) -> Result<impl Iterator<Item = Result<Incoming>> + use<>> {
        ensure!(
            self.op_file.as_deref() != Some(Path::new("-")) || file != Path::new("-"),
            "only one file can be standard input"
        );
        let op = self
            .op_file
            .as_ref()
            .map(|path| read_op(&read_small(path)?).with_context(|| path.display().to_string()));
        let options = corekeep_simfile::Options {
            op: op.transpose()?,
            sqn_base: self.sqn_base,
        };
        let cards = CsvReader::new(open_input(file)?, options)
            .with_context(|| file.display().to_string())?;
        Ok(cards.map(|card| {
            Ok(card.map(|card| Incoming {
                line: card.line,
                subscriber: card.subscriber,
                sqn: card.sqn,
            })?)
        }))
    }
}

impl Args {
    pub fn run(self, vault: &mut Vault) -> Result<()> {
        let options = Options {
            dry_run: self.dry_run,
            replace: self.replace,
        };
        let report = (vault.import(self.source.read(&self.file)?, options))
            .with_context(|| format!("nothing was imported from {}", self.file.display()))?;
        if report.sample_keys > 0 {
            output::warn(format_args!(
                "{} a K that is all zeros or a published sample, so anyone can clone {}",
                counted(report.sample_keys, "card")
                    + if report.sample_keys == 1 {
                        " has"
                    } else {
                        " have"
                    },
                if report.sample_keys == 1 {
                    "it"
                } else {
                    "them"
                },
            ));
        }
        let printed = self.format.print(&report, text);
        if report.conflicting > 0 {
            let lines: Vec<_> = report
                .conflicting_lines
                .iter()
                .map(u64::to_string)
                .collect();
            bail!(
                "nothing was imported from {}: it has other keys for {} (line {}{}); if the new keys are right, add --replace",
                self.file.display(),
                counted(report.conflicting, "stored card"),
                lines.join(", "),
                if report.conflicting > lines.len() as u64 {
                    " and more"
                } else {
                    ""
                },
            );
        }
        printed
    }
}

fn text(report: &Report) -> String {
    let Report {
        added,
        unchanged,
        updated,
        replaced,
        conflicting,
        repeated,
        ..
    } = *report;
    let mut text = format!("{added} added, {unchanged} unchanged");
    for (count, what) in [
        (updated, "updated"),
        (replaced, "replaced"),
        (conflicting, "conflicting"),
        (repeated, "repeated in the file"),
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
