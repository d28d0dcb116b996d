//! `passphrase`.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use crate::deployment::Deployment;
use crate::output::Format;
use crate::prompt;
use crate::vault::Vault;

#[derive(clap::Args)]
pub struct Args {
    /// A file with the new passphrase, or - for standard input [default: ask on the terminal]
    #[arg(long, value_name = "FILE")]
    new_file: Option<PathBuf>,
    /// Leave owner.key without a passphrase
    #[arg(long, conflicts_with = "new_file")]
    remove: bool,
    #[command(flatten)]
    format: Format,
}

impl Args {
    pub fn run(self, deployment: &Deployment) -> Result<()> {
        let mut vault = Vault::open(deployment)?;
        let passphrase = (!self.remove)
            .then(|| prompt::new_passphrase(self.new_file.as_deref()))
            .transpose()?;
        let lock = vault.lock()?;
        vault.transact_under(&lock, true, |change| {
            change.log("passphrase", if self.remove { "removed" } else { "set" });
            Ok(())
        })?;
        vault
            .owner
            .set_passphrase(passphrase.as_deref().map(Vec::as_slice));
        vault.owner.save(&deployment.paths.owner_key())?;
        self.format.print(&json!({ "passphrase": !self.remove }), |_| match self.remove {
            true => "owner.key has no passphrase now.".into(),
            false => "owner.key has a new passphrase; copies made before keep their old protection.\n\
                      A server needs it in its --passphrase-file for every restart of its enclave."
                .into(),
        })
    }
}
