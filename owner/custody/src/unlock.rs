//! The owner's side of unlocking: check the evidence, and only then send the grant.

use std::io::{Read, Write};

use corekeep_wire::frame::{HEADER_LEN, Header, Kind};
use corekeep_wire::peer::Roles;
use corekeep_wire::protection::Protection;
use corekeep_wire::unlock::{Evidence, Hello, PROTOCOL, Proof, PublicKeys, Unlock};
use corekeep_wire::{auth, codec};

use crate::{CustodyError, Owner, Result, SignedPolicy};

/// What the owner asks of an enclave.
#[derive(Debug, Clone, Copy)]
pub struct Demands {
    /// Accept evidence that is not from hardware. Right only for an enclave that the owner's own
    /// supervisor started, on a channel that nobody else holds.
    pub accept_without_hardware: bool,
    /// Refuse an enclave that lacks any safeguard of its back end.
    pub all_safeguards: bool,
}

/// An instance whose evidence met the demands.
#[derive(Debug)]
#[non_exhaustive]
pub struct Accepted {
    /// The keys that the evidence binds.
    pub keys: PublicKeys,
    /// What protects it.
    pub protection: Protection,
}

impl Owner {
    /// Attests and unlocks the enclave at the other end of `channel`.
    pub fn unlock(
        &self,
        channel: &mut (impl Read + Write),
        demands: Demands,
        roles: Roles,
        policy: &SignedPolicy,
    ) -> Result<Accepted> {
        let hello = Hello {
            protocol: PROTOCOL,
            nonce: rand::random(),
        };
        let evidence = exchange(channel, Kind::Hello, &codec::encode(&hello))?;
        let accepted = demands.check(&evidence, &hello)?;
        exchange(
            channel,
            Kind::Unlock,
            &self.terms(&accepted.keys, roles, policy)?,
        )?;
        Ok(accepted)
    }

    /// The payload that gives `instance` the keys of `policy`. Outside [`Owner::unlock`] it is for
    /// a regrant, and `instance` must come from an earlier [`Accepted`].
    pub fn terms(
        &self,
        instance: &PublicKeys,
        roles: Roles,
        policy: &SignedPolicy,
    ) -> Result<Vec<u8>> {
        let grant = self.grant(roles, policy.key_ids())?;
        let (signer, rng) = (self.signer(), &mut rand::rng());
        Unlock::make(
            &signer,
            instance,
            Self::scope(),
            roles,
            &grant,
            policy.as_bytes(),
            rng,
        )
        .map_err(|error| CustodyError::Enclave(format!("cannot be sent its keys: {error}")))
    }
}

impl Demands {
    fn check(self, evidence: &[u8], hello: &Hello) -> Result<Accepted> {
        let refuse = |reason: &str| Err(CustodyError::Enclave(reason.into()));
        let Ok(Evidence {
            service,
            nonce,
            keys,
            protection,
            proof,
            ..
        }) = codec::decode(evidence)
        else {
            return refuse("sent malformed evidence");
        };
        if nonce != hello.nonce {
            return refuse("sent evidence that does not answer this request");
        }
        if service != auth::SERVICE {
            return refuse("runs another service");
        }
        match proof {
            Proof::NotFromHardware if self.accept_without_hardware => {}
            Proof::NotFromHardware => return refuse("sent evidence that is not from hardware"),
            Proof::Hardware { .. } => {
                return refuse("sent evidence from hardware, and no measurement is trusted");
            }
        }
        match protection.missing.first() {
            Some(missing) if self.all_safeguards => Err(CustodyError::Safeguard(missing.clone())),
            _ => Ok(Accepted { keys, protection }),
        }
    }
}

fn exchange(channel: &mut (impl Read + Write), kind: Kind, payload: &[u8]) -> Result<Vec<u8>> {
    let mut round_trip = || -> std::io::Result<(Kind, Vec<u8>)> {
        let header = Header::new(kind, 0, payload.len()).map_err(std::io::Error::other)?;
        channel.write_all(&[&header.to_bytes(), payload].concat())?;
        let mut header = [0; HEADER_LEN];
        channel.read_exact(&mut header)?;
        let header = Header::parse(header).map_err(std::io::Error::other)?;
        let mut reply = vec![0; header.payload_len()];
        channel.read_exact(&mut reply)?;
        Ok((header.kind, reply))
    };
    match round_trip().map_err(|error| CustodyError::Enclave(format!("did not answer: {error}")))? {
        (Kind::Done, reply) => Ok(reply),
        (_, reason) => {
            let reason = String::from_utf8_lossy(&reason);
            Err(CustodyError::Enclave(format!(
                "refused: {}",
                reason.escape_debug()
            )))
        }
    }
}
