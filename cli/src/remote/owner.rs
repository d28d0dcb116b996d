//! The owner's end: calls a host, to attest it or to use its store.

use std::fmt;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use corekeep_custody::{Decision, Hosts, Judge, Owner};
use corekeep_store::{Carrier, Dial, StoreError};
use corekeep_wire::remote::{self, Reply, Request};
use corekeep_wire::seal::Secret;

use super::Address;
use super::tls::{Channel, Identity};
use crate::deployment::{Deployment, Paths};
use crate::output;

/// How long a host has for each answer. Its store may wait a minute for another writer.
const HOST_WAIT: Duration = Duration::from_secs(120);
/// How often a grant that was not taken is made again.
const RETRIES: u8 = 2;

/// What the owner would decide by at this moment.
pub fn judge<'a>(deployment: &Deployment, owner: &'a Owner) -> Result<Judge<'a>> {
    Ok(Judge {
        owner,
        hosts: Hosts::load(&deployment.paths.hosts())?,
        verifier: deployment.verifier(),
        policy: deployment.paths.policy(),
        all_safeguards: deployment.config.enclave.require_all_safeguards,
        operations: None,
        default_operations: None,
        keys_only: false,
    })
}

/// Attests the enclave of the host at `address`, and gives it a grant.
pub fn unlock(judge: &Judge<'_>, address: &Address) -> Result<Decision> {
    let attempt = || {
        let mut channel = call(address, &judge.owner.link_key())?;
        let host = channel.peer;
        (judge.decide(&mut channel, host)).with_context(|| format!("{address} was given no key"))
    };
    let mut decision = attempt()?;
    // A grant from keyd, or a newer policy, may have overtaken this one.
    for _ in 0..RETRIES {
        if decision.unconfirmed.is_some() {
            decision = attempt()?;
        }
    }
    if let Some(error) = decision.unconfirmed.take() {
        return Err(
            anyhow!(error).context(format!("{address} was sent a grant, and did not take it"))
        );
    }
    decision.accepted.warning.iter().for_each(output::warn);
    Ok(decision)
}

fn call(address: &Address, link_key: &Secret) -> Result<Channel> {
    let socket = (address.connect()).with_context(|| format!("cannot reach {address}"))?;
    (Identity::new(link_key, None)?.call(socket, HOST_WAIT)).map_err(|error| {
        anyhow!("cannot talk to {address}: {error}; it must be the --admin address of a server that has a host.key from \"corekeep host enrol\"")
    })
}

/// The store of the host at an address.
#[derive(Debug)]
pub struct HostStore {
    pub paths: Paths,
    pub address: Address,
}

impl fmt::Display for HostStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.address.fmt(f)
    }
}

impl Dial for HostStore {
    fn dial(&self) -> corekeep_store::Result<Carrier> {
        let open = || -> Result<Channel> {
            let channel = call(&self.address, &self.paths.link_key()?)?;
            Hosts::load(&self.paths.hosts())?.admit(channel.peer)?;
            Ok(channel)
        };
        let mut channel = Some(open().map_err(|error| StoreError::Url(format!("{error:#}")))?);
        let address = self.address.clone();
        Ok(Box::new(move |call| {
            let failed =
                |reason: &dyn fmt::Display| StoreError::Failed(format!("{address}: {reason}"));
            // After a failure a late reply could be taken for the next call's.
            let mut open = channel
                .take()
                .ok_or_else(|| failed(&"the connection was lost"))?;
            match remote::ask(&mut open, &Request::Store(call)).map_err(|error| failed(&error))? {
                Reply::Store(reply) => {
                    channel = Some(open);
                    Ok(reply)
                }
                _ => Err(failed(&"it answered out of turn")),
            }
        }))
    }
}
