//! The short-lived children of `serve` that open `owner.key`.

use std::io::Read;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use anyhow::{Context, Result};
use corekeep_custody::Demands;
use corekeep_launcher::control::{Regrant, RegrantRequest, UnlockReport};
use corekeep_wire::peer::Roles;

use crate::deployment::{Deployment, Paths};
use crate::output;
use crate::vault::Vault;

/// How long the enclave has for each of its answers. Before the first, a guest has to boot.
const ENCLAVE_WAIT: Duration = Duration::from_secs(120);
/// The most bytes in a request for a new grant.
const MAX_REQUEST: u64 = 1 << 20;

pub fn unlock(paths: &Paths, roles: Roles, all_safeguards: bool) -> Result<()> {
    let owner = paths.owner()?;
    let policy = paths
        .policy()
        .load(&owner)?
        .context("policy.signed is missing; run \"corekeep policy apply\"")?;
    // A replica's copy is behind if the master key was rotated on another machine.
    let held = owner.key_ids();
    let (owner, policy) = if policy.key_ids().iter().all(|id| held.contains(id)) {
        (owner, policy)
    } else {
        let store = Deployment::open(paths.clone())?.store()?.open()?;
        let vault = Vault::new(paths.clone(), owner, store)?;
        (vault.owner, vault.policy)
    };
    let mut channel = UnixStream::from(std::io::stdin().as_fd().try_clone_to_owned()?);
    channel.set_read_timeout(Some(ENCLAVE_WAIT))?;
    // The supervisor made this channel and started what is at its other end.
    let demands = Demands {
        accept_without_hardware: true,
        all_safeguards,
    };
    let accepted = owner.unlock(&mut channel, demands, roles, &policy)?;
    let report = UnlockReport {
        keys: accepted.keys,
        protection: accepted.protection,
        policy: policy.as_bytes().into(),
    };
    output::say(serde_json::to_string(&report)?)
}

pub fn regrant(paths: &Paths, roles: Roles) -> Result<()> {
    let request: RegrantRequest =
        serde_json::from_reader(std::io::stdin().lock().take(MAX_REQUEST))?;
    let owner = paths.owner()?;
    let policy = paths
        .policy()
        .newest(&owner, owner.verify_policy(&request.policy, "the store")?)?;
    let terms = owner.terms(&request.keys, roles, &policy)?;
    output::say(serde_json::to_string(&Regrant {
        terms,
        policy: policy.as_bytes().into(),
    })?)
}
