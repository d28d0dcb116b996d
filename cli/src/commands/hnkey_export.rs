//! `hnkey export`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use zeroize::Zeroizing;

use crate::key_sink::KeySink;
use crate::output;
use crate::vault::Vault;

#[derive(clap::Args)]
pub struct Args {
    /// The key's id
    #[arg(long)]
    id: u8,
    /// A new file, or - for standard output
    file: PathBuf,
    /// How to write it
    #[arg(long = "as", value_name = "FORM", default_value = "pem")]
    form: Form,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Form {
    /// As Open5GS and OpenSSL read it
    Pem,
    /// As free5GC's configuration holds it
    Hex,
}

impl Args {
    pub fn run(self, vault: &mut Vault) -> Result<()> {
        let (id, keys) = (self.id, vault.keys.open_home_keys(&vault.policy)?);
        let key = keys.iter().find(|key| key.id() == id).with_context(|| {
            format!("there is no home network key with id {id}; \"corekeep hnkey list\" shows them")
        })?;
        let mut sink = KeySink::create(&self.file)?;
        // Before the key leaves, so that no export goes unlogged.
        vault.log(
            "hnkey-export",
            format!("id {id}, to {}", self.file.display()),
        )?;
        match self.form {
            Form::Pem => sink.write(&corekeep_simfile::home_key_pem(key))?,
            Form::Hex => {
                sink.write(&Zeroizing::new(output::hex(&key.secret_bytes()[..])))?;
                sink.write("\n")?;
            }
        }
        sink.finish()
    }
}
