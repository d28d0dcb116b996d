//! A temporary deployment full of made-up subscribers, for the demo and the benchmarks.

use std::path::Path;

use anyhow::{Context, Result};
use corekeep_aka::{Credentials, Method, Milenage, Plmn, Profile, Sqn, Subscriber, Supi};
use corekeep_wire::seal::Secret;
use tempfile::TempDir;

use crate::commands::{hnkey, init};
use crate::config::PolicySettings;
use crate::deployment::{Deployment, Paths};
use crate::phones::{Attempt, Naming};
use crate::vault::Vault;
use crate::vault::import::{Incoming, Options};

/// The network that 3GPP reserves for tests.
const HOME: &str = "001-01";
const PREFIX: &str = "corekeep-temporary-";

/// It is deleted when dropped.
pub struct Crowd {
    pub deployment: Deployment,
    pub naming: Naming,
    pub size: usize,
    /// Every card's keys follow from this, so that a million of them take no memory.
    seed: Secret,
    _directory: TempDir,
}

impl Crowd {
    /// Makes a deployment under `parent` with `size` subscribers and a Profile A key.
    pub fn create(parent: &Path, store: &str, size: usize) -> Result<Self> {
        let directory = (tempfile::Builder::new().prefix(PREFIX).tempdir_in(parent))
            .with_context(|| format!("cannot make a directory in {}", parent.display()))?;
        let policy = PolicySettings {
            home_networks: vec![HOME.into()],
            serving_networks: Vec::new(),
            allow: Vec::new(),
            release_kseaf: true,
        };
        let deployment = init::create(Paths::new(directory.path(), None)?, store, &policy)?;
        let mut vault = Vault::open(&deployment)?;
        let key = hnkey::generate(1, Profile::A);
        hnkey::add(&mut vault, &key)?;
        let home: Plmn = HOME.parse()?;
        let naming = Naming {
            home,
            key: Some(key.public_key()),
            routing_indicator: "0".into(),
            in_the_clear: false,
        };
        let crowd = Self {
            deployment,
            naming,
            size,
            seed: Secret::generate(&mut rand::rng()),
            _directory: directory,
        };
        let cards = (0..size).map(|number| {
            Ok(Incoming {
                line: number as u64,
                subscriber: crowd.subscriber(number),
                sqn: None,
            })
        });
        vault.import(cards, Options::default())?;
        Ok(crowd)
    }

    pub fn subscriber(&self, number: usize) -> Subscriber {
        let keys = self.seed.derive(&[&number.to_be_bytes()]);
        let ([k, opc], _) = keys.as_bytes().as_chunks() else {
            unreachable!("32 bytes are two halves")
        };
        Subscriber {
            supi: Supi::from_msin(&self.naming.home, &format!("{number:010}"))
                .expect("ten digits are an MSIN"),
            method: Method::FiveGAka,
            credentials: Credentials::Milenage(Milenage::new(k, opc)),
            amf: Subscriber::DEFAULT_AMF,
        }
    }

    /// `count` authentications, of the subscribers that `pick` names.
    pub fn attempts(
        &self,
        count: usize,
        pick: impl Fn(usize) -> usize + Sync,
    ) -> Result<Vec<Attempt>> {
        Attempt::many(count, &self.naming, |place| {
            (self.subscriber(pick(place)), Sqn::ZERO)
        })
    }
}

/// Whether [`Crowd::create`] made this deployment.
pub fn is_temporary(deployment: &Deployment) -> bool {
    deployment
        .paths
        .dir
        .file_name()
        .is_some_and(|name| name.as_encoded_bytes().starts_with(PREFIX.as_bytes()))
}
