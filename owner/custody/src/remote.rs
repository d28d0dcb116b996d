//! Decides whether an enclave on another machine gets a grant, and delivers it.

use std::io::{Read, Write};

use corekeep_wire::auth::role_names;
use corekeep_wire::peer::Roles;
use corekeep_wire::remote::{self, Delivery, Offer, Reply, Request, Voucher};
use corekeep_wire::signed::OwnerId;
use corekeep_wire::unlock::{Conditions, Grantee, Hello};

use crate::{
    Accepted, CustodyError, Demands, Enrolled, Hosts, Owner, PolicyFile, Result, SignedPolicy,
    Verifier,
};

/// All that a decision depends on.
pub struct Judge<'a> {
    /// Whose keys are at stake.
    pub owner: &'a Owner,
    /// Who may ask.
    pub hosts: Hosts,
    /// Which builds are trusted.
    pub verifier: Verifier,
    /// The owner's copy of its policy.
    pub policy: PolicyFile,
    /// Refuse an enclave that lacks any safeguard of its back end.
    pub all_safeguards: bool,
    /// How many operations a grant lasts, in place of what the host was enrolled with.
    pub operations: Option<u64>,
    /// How many it lasts if neither says.
    pub default_operations: Option<u64>,
    /// Only bring a running enclave the keys of the newest policy.
    pub keys_only: bool,
}

/// A grant that was sent.
#[derive(Debug)]
pub struct Decision {
    /// The host's name.
    pub host: String,
    /// The enclave's roles.
    pub roles: Roles,
    /// Its evidence.
    pub accepted: Accepted,
    /// The version of the policy that went with the grant.
    pub policy_version: u64,
    /// The grant's conditions.
    pub conditions: Conditions,
    /// Why the host did not say that its enclave took the grant, if it did not.
    pub unconfirmed: Option<CustodyError>,
}

impl Judge<'_> {
    /// Attests the enclave of the host that signed `stream` with `key`, and gives it a grant or
    /// tells it why not.
    pub fn decide(&self, stream: &mut (impl Read + Write), key: OwnerId) -> Result<Decision> {
        self.grant(stream, key).inspect_err(|error| {
            // A fault in the owner's own files is not the host's business.
            let reason = match error {
                CustodyError::Evidence(_) | CustodyError::Host(_) | CustodyError::Safeguard(_) => {
                    error.to_string()
                }
                _ => "the owner could not make a grant; its log says why".into(),
            };
            let _ = remote::send(stream, &Request::Refuse(reason));
        })
    }

    fn grant(&self, stream: &mut (impl Read + Write), key: OwnerId) -> Result<Decision> {
        let (name, host) = self.hosts.admit(key)?;
        let failed = |reason: &dyn std::fmt::Display| {
            CustodyError::Host(format!("host {name} failed: {reason}"))
        };
        let mut ask = |request| remote::ask(stream, &request).map_err(|error| failed(&error));
        let hello = Hello::draw(&mut rand::rng());
        let Reply::Offer(offer) = ask(Request::Attest(hello))? else {
            return Err(failed(&"it answered out of turn"));
        };
        let (roles, mut accepted) = self.examine(name, host, &offer, &hello)?;
        accepted.protection.remote_owner = true;

        let policy = self.newest_policy(offer.policy.as_deref())?;
        let conditions = Conditions {
            mark: accepted.mark,
            operations: self
                .operations
                .or(host.operations)
                .or(self.default_operations),
            may_seal: host.allow_sealing,
            keys_only: self.keys_only,
        };
        let grantee = Grantee {
            keys: accepted.keys,
            conditions: Some(conditions),
        };
        let delivery = Delivery {
            terms: self.owner.terms(grantee, roles, &policy)?,
            policy: policy.as_bytes().into(),
            conditions,
            protection: accepted.protection.clone(),
        };
        // From here on the host may have the grant, whatever it says.
        let unconfirmed = match ask(Request::Grant(delivery)) {
            Ok(Reply::Granted) => None,
            Ok(_) => Some(failed(&"it answered out of turn")),
            Err(error) => Some(error),
        };
        Ok(Decision {
            host: name.into(),
            roles,
            accepted,
            policy_version: policy.version(),
            conditions,
            unconfirmed,
        })
    }

    fn examine(
        &self,
        name: &str,
        host: &Enrolled,
        offer: &Offer,
        hello: &Hello,
    ) -> Result<(Roles, Accepted)> {
        let refuse = |reason: String| Err(CustodyError::Evidence(reason));
        let Some(voucher) =
            (host.voucher_key()).and_then(|key| key.verify::<Voucher>(&offer.voucher).ok())
        else {
            return refuse(format!("host {name} has not vouched for the enclave"));
        };
        if !host.roles().has(voucher.roles) {
            return Err(CustodyError::Host(format!(
                "host {name} asks for the roles {}, and is enrolled for {}; change its roles in hosts.toml",
                role_names(voucher.roles).join(", "),
                host.roles.join(", ")
            )));
        }
        let demands = Demands {
            accept_without_hardware: host.allow_without_hardware,
            all_safeguards: self.all_safeguards,
        };
        let accepted = demands.check(&offer.evidence, hello, &self.verifier, name)?;
        let is_vouched_for = accepted.keys == voucher.keys
            && (accepted.claims.is_some() || accepted.protection == voucher.protection);
        if !is_vouched_for {
            return refuse(format!("it is not of the enclave that host {name} started"));
        }
        let chip = accepted
            .claims
            .as_ref()
            .and_then(|claims| claims.chip.as_ref());
        if !host.chips.is_empty() && !chip.is_some_and(|chip| host.chips.contains(chip)) {
            let found = chip.map_or("hidden".into(), ToString::to_string);
            return refuse(format!(
                "the chip check failed: the chip id is {found}, and host {name} is pinned to another"
            ));
        }
        Ok((voucher.roles, accepted))
    }

    /// Never older than the owner's own copy, whatever the host offers.
    fn newest_policy(&self, offered: Option<&[u8]>) -> Result<SignedPolicy> {
        let own = self.policy.load(self.owner)?.ok_or_else(|| {
            CustodyError::Text(
                self.policy.0.clone(),
                "it is missing; run \"corekeep policy apply\"".into(),
            )
        })?;
        let offered = offered.and_then(|signed| self.owner.verify_policy(signed, "the host").ok());
        Ok(offered
            .filter(|offered| offered.version() > own.version())
            .unwrap_or(own))
    }
}
