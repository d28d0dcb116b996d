//! Corekeep whole inside a rented confidential VM or pod, whose hardware vouches for the enclave's evidence.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use corekeep_guest::agent;
use corekeep_guest::tsm::{self, Tsm};
use corekeep_wire::codec;
use corekeep_wire::unlock::{Evidence, Proof};
use serde::{Deserialize, Serialize};

use super::{Choice, Piece};
use crate::deployment::Deployment;

/// `enclave.attest_machine`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Source {
    /// The kernel's configfs-tsm.
    Tsm,
    /// The Confidential Containers agent.
    Agent,
}

/// Where a [`Source`] is.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Place {
    Tsm(PathBuf),
    Agent(SocketAddr),
}

impl Place {
    /// The one that a deployment's enclave on `backend` is attested through, if any.
    pub fn of(deployment: &Deployment, backend: Choice) -> Result<Option<Self>> {
        let Some(source) = deployment.config.enclave.attest_machine else {
            return Ok(None);
        };
        ensure!(
            backend == Choice::Process,
            "enclave.attest_machine is only for the process back end"
        );
        Ok(Some(Self::new(source, Some(deployment))))
    }

    fn new(source: Source, deployment: Option<&Deployment>) -> Self {
        match source {
            Source::Tsm => Self::Tsm(
                deployment
                    .and_then(|found| Some(found.paths.dir.join(found.config.cvm.tsm.as_ref()?)))
                    .unwrap_or_else(|| tsm::REPORTS.into()),
            ),
            Source::Agent => Self::Agent(
                (deployment.and_then(|found| found.config.cvm.agent)).unwrap_or(agent::ADDRESS),
            ),
        }
    }
}

/// The VM or pod that this process is in.
pub enum Machine {
    Tsm(Tsm),
    Agent(SocketAddr),
}

impl Machine {
    /// It must be called before a sandbox is entered, which then has to admit [`Machine::folder`].
    pub fn open(place: &Place) -> Result<Self> {
        Ok(match place {
            Place::Tsm(reports) => Self::Tsm(
                (Tsm::open(reports).map_err(|reason| anyhow!(reason)))
                    .context("enclave.attest_machine")?,
            ),
            Place::Agent(address) => Self::Agent(*address),
        })
    }

    /// The folder whose files it reads and writes.
    pub fn folder(&self) -> Option<&Path> {
        match self {
            Self::Tsm(tsm) => Some(tsm.folder()),
            Self::Agent(_) => None,
        }
    }

    /// Has the hardware vouch for `report_data`. It blocks, for at most 40 s a try.
    pub fn attest(&self, report_data: &[u8; 64]) -> Result<Proof, String> {
        match self {
            Self::Tsm(tsm) => tsm.attest(report_data),
            Self::Agent(address) => agent::attest(*address, report_data),
        }
    }

    /// Puts the machine's proof on the evidence of its `process` enclave.
    pub fn vouch(&self, encoded: &[u8]) -> Result<Vec<u8>, String> {
        let mut evidence: Evidence = codec::decode(encoded).map_err(|error| error.to_string())?;
        evidence.proof = self.attest(&evidence.report_data())?;
        Ok(codec::encode(&evidence))
    }
}

/// What running whole inside this machine needs. Only an agent that is configured is asked.
pub fn survey(deployment: Option<&Deployment>) -> Vec<Piece> {
    let source = deployment.and_then(|found| found.config.enclave.attest_machine);
    let (name, found) = match Place::new(source.unwrap_or(Source::Tsm), deployment) {
        Place::Tsm(reports) if !reports.is_dir() => (
            "configfs-tsm",
            Err(anyhow!(
                "there is no {}; it takes an SEV-SNP or TDX guest with Linux 6.7 and the module \
                 sev-guest or tdx-guest. In a pod, set enclave.attest_machine = \"agent\"",
                reports.display()
            )),
        ),
        Place::Tsm(reports) => (
            "configfs-tsm",
            Machine::open(&Place::Tsm(reports.clone())).map(|_| reports.display().to_string()),
        ),
        Place::Agent(address) => (
            "agent",
            (agent::attest(address, &rand::random()).map(|_| address.to_string()))
                .map_err(|reason| anyhow!(reason)),
        ),
    };
    vec![Piece { name, found }]
}
