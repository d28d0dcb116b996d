//! `hnkey`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use corekeep_aka::{HomeKey, Profile};
use corekeep_store::KeyUsage;
use corekeep_wire::auth::MAX_HOME_KEYS;
use serde::Serialize;
use zeroize::Zeroizing;

use crate::deployment::{Deployment, read_small};
use crate::output::{self, Format, counted, hex};
use crate::prompt;
use crate::vault::{Change, Vault};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make a key, and print its public half for the cards
    Generate(Name),
    /// Take over a private key from a PEM, DER or hex file
    Import {
        #[command(flatten)]
        name: Name,
        /// The file, or - for standard input
        file: PathBuf,
    },
    /// Print the public keys, and how much each is used
    List(Format),
    /// Write a private key in the clear, for another core
    Export(super::hnkey_export::Args),
    /// Destroy a key that no card uses any more
    Retire {
        /// Its id
        #[arg(long)]
        id: u8,
        /// Do not ask
        #[arg(long)]
        yes: bool,
        #[command(flatten)]
        format: Format,
    },
}

#[derive(clap::Args)]
pub struct Name {
    /// The id that cards quote, from 0 to 255
    #[arg(long)]
    id: u8,
    /// a for X25519, b for P-256
    #[arg(long, value_name = "a|b")]
    profile: Profile,
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
struct Report {
    id: u8,
    profile: &'static str,
    /// The protection scheme's id.
    scheme: u8,
    public_key: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    public_key_uncompressed: Option<String>,
    uses: u64,
    last_used: Option<String>,
}

impl Command {
    pub fn run(self, deployment: &Deployment) -> Result<()> {
        let mut vault = Vault::open(deployment)?;
        let (name, key) = match self {
            Self::List(format) => return list(&mut vault, format),
            Self::Export(args) => return args.run(&mut vault),
            Self::Retire { id, yes, format } => return retire(&mut vault, id, yes, format),
            Self::Generate(name) => {
                let key = generate(name.id, name.profile);
                (name, key)
            }
            Self::Import { name, file } => {
                let secret = corekeep_simfile::read_home_key(name.profile, &read_small(&file)?)
                    .with_context(|| file.display().to_string())?;
                if corekeep_simfile::is_published_sample(&secret[..]) {
                    output::warn(
                        "this is a published sample key, so anyone can read the SUCIs made for it",
                    );
                }
                let key = HomeKey::new(name.id, name.profile, &secret)?;
                (name, key)
            }
        };
        add(&mut vault, &key)?;
        name.format.print(&Report::new(&key, &[]), |report| {
            report.text() + &report.recipes()
        })
    }
}

pub fn generate(id: u8, profile: Profile) -> HomeKey {
    // Once in 2^32 draws the bytes are no P-256 key.
    loop {
        if let Ok(key) = HomeKey::new(id, profile, &Zeroizing::new(rand::random())) {
            return key;
        }
    }
}

/// Adds a key. Adding the same one again changes nothing, and no other ever replaces it.
pub fn add(vault: &mut Vault, key: &HomeKey) -> Result<()> {
    vault.change(|change| add_to(change, key))
}

/// As [`add`], within a larger change.
pub fn add_to(change: &mut Change<'_>, key: &HomeKey) -> Result<()> {
    let (keys, id) = (&mut change.rules.home_keys, key.id());
    match keys.binary_search_by_key(&id, |entry| entry.id) {
        Ok(place) => ensure!(
            keys[place].public_key() == Some(key.public_key()),
            "there is already another home network key with id {id}, and cards depend on it; choose another --id"
        ),
        Err(place) => {
            ensure!(
                keys.len() < MAX_HOME_KEYS,
                "there are already {MAX_HOME_KEYS} home network keys, which is the limit"
            );
            keys.insert(place, change.keys.seal_home_key(key));
            change.log(
                "hnkey-add",
                format!("id {id}, public key {}", hex(key.public_key().as_bytes())),
            );
        }
    }
    Ok(())
}

fn retire(vault: &mut Vault, id: u8, yes: bool, format: Format) -> Result<()> {
    let missing =
        || format!("there is no home network key with id {id}; \"corekeep hnkey list\" shows them");
    let keys = vault.keys.open_home_keys(&vault.policy)?;
    let report = Report::new(
        keys.iter()
            .find(|key| key.id() == id)
            .with_context(missing)?,
        &vault.database.key_usage()?,
    );
    let warning = format!(
        "Cards that hold key {id} ({}) will no longer attach, and only a backup can bring it back",
        report.usage()
    );
    prompt::confirm(&warning, yes)?;
    vault.change(|change| {
        let place = change
            .rules
            .home_keys
            .iter()
            .position(|entry| entry.id == id)
            .with_context(missing)?;
        change.rules.home_keys.remove(place);
        change.log(
            "hnkey-retire",
            format!("id {id}, public key {}", report.public_key),
        );
        Ok(())
    })?;
    format.print(&report, |_| format!("Retired key {id}."))
}

fn list(vault: &mut Vault, format: Format) -> Result<()> {
    let usage = vault.database.key_usage()?;
    let keys = vault.keys.open_home_keys(&vault.policy)?;
    let reports: Vec<_> = keys.iter().map(|key| Report::new(key, &usage)).collect();
    format.print(&reports, |reports| match reports.as_slice() {
        [] => "There is no home network key. Make one with \"corekeep hnkey generate --id 1 --profile a\".".into(),
        reports => reports.iter().map(|key| key.text() + &key.recipes()).collect::<Vec<_>>().join("\n\n"),
    })
}

impl Report {
    fn new(key: &HomeKey, usage: &[KeyUsage]) -> Self {
        let usage = usage.iter().find(|usage| usage.id == key.id());
        Self {
            id: key.id(),
            profile: if key.profile() == Profile::A {
                "a"
            } else {
                "b"
            },
            scheme: key.profile().scheme_id(),
            public_key: hex(key.public_key().as_bytes()),
            public_key_uncompressed: key.public_key_uncompressed().map(|point| hex(&point)),
            uses: usage.map_or(0, |usage| usage.count),
            last_used: usage.map(|usage| output::time(usage.last_used)),
        }
    }

    fn usage(&self) -> String {
        match &self.last_used {
            Some(when) => format!("{}, the last at {when}", counted(self.uses, "use")),
            None => "not used yet".into(),
        }
    }

    fn text(&self) -> String {
        let used = self.usage();
        let mut text = format!(
            "Key {}, Profile {}, {used}\n  Public key    {}",
            self.id,
            self.profile.to_uppercase(),
            self.public_key
        );
        if let Some(point) = &self.public_key_uncompressed {
            text += &format!("\n  Uncompressed  {point}");
        }
        text
    }

    fn recipes(&self) -> String {
        let Self {
            id,
            scheme,
            public_key,
            ..
        } = self;
        format!(
            "\n  For UERANSIM's UE file:\n    protectionScheme: {scheme}\n    homeNetworkPublicKeyId: {id}\n    \
             homeNetworkPublicKey: '{public_key}'\n  For pySim-shell, in ADF.USIM/DF.5GS/EF.SUCI_Calc_Info:\n    \
             update_binary_decoded '{{\"prot_scheme_id_list\": [{{\"priority\": 0, \"identifier\": {scheme}, \"key_index\": 1}}], \
             \"hnet_pubkey_list\": [{{\"hnet_pubkey_identifier\": {id}, \"hnet_pubkey\": \"{public_key}\"}}]}}'"
        )
    }
}
