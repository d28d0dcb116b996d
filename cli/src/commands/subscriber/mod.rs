//! `subscriber`.

pub mod import;
mod list;

use anyhow::Result;
use corekeep_aka::{Identity, Supi};
use serde_json::json;

use crate::deployment::Deployment;
use crate::output::Format;
use crate::vault::Vault;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Add cards from a file: all of them, or none if any is wrong
    Import(import::Args),
    /// List subscribers, without their keys
    List(Format),
    /// Remove a subscriber, and revoke its record
    Remove(One),
}

/// The arguments of a command about one subscriber.
#[derive(clap::Args)]
pub struct One {
    /// imsi-…, nai-… or a bare IMSI
    #[arg(value_parser = parse_supi)]
    supi: Supi,
    #[command(flatten)]
    format: Format,
}

pub fn parse_supi(text: &str) -> Result<Supi, String> {
    match Identity::parse(text.trim()).map_err(|error| error.to_string())? {
        Identity::Supi(supi) => Ok(supi),
        Identity::Suci(_) => {
            Err("this is a SUCI; \"corekeep suci deconceal\" gives its SUPI".into())
        }
    }
}

impl Command {
    pub fn run(self, deployment: &Deployment) -> Result<()> {
        let mut vault = Vault::open(deployment)?;
        match self {
            Self::Import(args) => args.run(&mut vault),
            Self::List(format) => list::run(&mut vault, format),
            Self::Remove(One { supi, format }) => {
                vault.change(|change| {
                    let card = change.card(&supi)?;
                    change.revoke(&card);
                    Ok(change.store.delete(&[card.index])?)
                })?;
                format.print(&json!({ "removed": supi.as_str() }), |_| {
                    format!("Removed {supi}.")
                })
            }
        }
    }
}
