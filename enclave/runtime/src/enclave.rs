//! The state machine behind the channel. It does no I/O.

use std::sync::{Arc, PoisonError, RwLock};

use corekeep_wire::codec;
use corekeep_wire::frame::{ItemWriter, Items, Kind, MAX_CONTROL_LEN};
use corekeep_wire::peer::{Certificate, MAX_CERTIFICATE_LEN, Roles};
use corekeep_wire::policy::Policy;
use corekeep_wire::protection::Protection;
use corekeep_wire::signed::SignatureError;
use corekeep_wire::unlock::{
    Evidence, Grant, Hello, InstanceKeys, PROTOCOL, Proof, UnlockError, Unlocked,
};

use crate::{Instance, Ledgers, Random, Service};

/// What each thread of an enclave has to itself.
pub struct Worker {
    pub(crate) id: u8,
    /// Its source of random bytes.
    pub random: Random,
}

impl Worker {
    /// The worker with this id, which must be below the number of [`Ledgers`].
    pub fn new(id: u8) -> Self {
        Self {
            id,
            random: Random::default(),
        }
    }

    /// Which worker it is.
    pub fn id(&self) -> u8 {
        self.id
    }
}

/// Why a whole frame was refused.
#[derive(Debug, thiserror::Error)]
enum Refusal {
    #[error("the request is malformed")]
    Malformed,
    #[error("the request is over the limit of {MAX_CONTROL_LEN} bytes")]
    TooLarge,
    #[error("the enclave speaks protocol {PROTOCOL}, not {0}; run the same release on both sides")]
    Protocol(u16),
    #[error("the enclave is locked")]
    Locked,
    #[error("the enclave is already unlocked")]
    Unlocked,
    #[error(transparent)]
    Unlock(#[from] UnlockError),
    #[error("the policy or certificate was not accepted: {0}")]
    Signature(#[from] SignatureError),
    #[error("the policy or certificate is for another service or tenant")]
    Scope,
    #[error("policy version {offered} is not newer than version {held}")]
    Stale { offered: u64, held: u64 },
    #[error("the policy follows a change of the master key, so it needs a new grant")]
    NeedsGrant,
    #[error("the policy cannot be used: {0}")]
    Rules(String),
}

/// An enclave that starts empty, is unlocked once, and then runs `S`.
pub struct Enclave<S> {
    protection: Protection,
    keys: Arc<InstanceKeys>,
    ledgers: Arc<Ledgers>,
    running: RwLock<Option<Box<Running<S>>>>,
}

struct Running<S> {
    service: S,
    instance: Instance,
    roles: Roles,
    grant: Grant,
    policy_version: u64,
    key_ids: Vec<u32>,
}

impl<S: Service> Enclave<S> {
    /// A locked enclave with fresh keys.
    pub fn new(protection: Protection, ledgers: Ledgers, worker: &mut Worker) -> Self {
        Self {
            protection,
            keys: Arc::new(InstanceKeys::generate(&mut worker.random)),
            ledgers: Arc::new(ledgers),
            running: RwLock::new(None),
        }
    }

    /// Answers one frame. Returns the reply's kind and how much of `out` is its payload.
    ///
    /// `out` must hold [`MAX_PAYLOAD_LEN`](corekeep_wire::frame::MAX_PAYLOAD_LEN) bytes.
    pub fn respond(
        &self,
        worker: &mut Worker,
        kind: Kind,
        payload: &[u8],
        out: &mut [u8],
    ) -> (Kind, usize) {
        let outcome = match kind {
            Kind::Batch => self.batch(worker, payload, out),
            _ if payload.len() > MAX_CONTROL_LEN => Err(Refusal::TooLarge),
            Kind::Hello => self.hello(payload, out),
            Kind::Unlock => self.unlock(worker, payload).map(|()| 0),
            Kind::Update => self.update(payload).map(|()| 0),
            Kind::Regrant => self.regrant(payload).map(|()| 0),
            Kind::Done | Kind::Refused => Err(Refusal::Malformed),
        };
        match outcome {
            Ok(len) => (Kind::Done, len),
            Err(refusal) => {
                let reason = refusal.to_string();
                out[..reason.len()].copy_from_slice(reason.as_bytes());
                (Kind::Refused, reason.len())
            }
        }
    }

    fn hello(&self, payload: &[u8], out: &mut [u8]) -> Result<usize, Refusal> {
        let hello: Hello = codec::decode(payload).map_err(|_| Refusal::Malformed)?;
        if hello.protocol != PROTOCOL {
            return Err(Refusal::Protocol(hello.protocol));
        }
        let evidence = Evidence {
            service: S::NAME.into(),
            nonce: hello.nonce,
            keys: self.keys.public(),
            protection: self.protection.clone(),
            proof: Proof::NotFromHardware,
        };
        Ok(codec::encode_into(&evidence, out)
            .map_err(|_| Refusal::TooLarge)?
            .len())
    }

    // These three are not inlined, so that their large frames are not part of every batch's stack.
    #[inline(never)]
    fn unlock(&self, worker: &mut Worker, payload: &[u8]) -> Result<(), Refusal> {
        let mut running = self.running.write().unwrap_or_else(PoisonError::into_inner);
        if running.is_some() {
            return Err(Refusal::Unlocked);
        }
        let Unlocked {
            owner,
            grant,
            certificate: signed,
            policy,
        } = self.keys.open(payload)?;
        if signed.len() > MAX_CERTIFICATE_LEN {
            return Err(Refusal::Malformed);
        }
        let Certificate { scope, roles, .. } = owner.verify(signed)?;
        let policy: Policy = owner.verify(policy)?;
        if policy.scope != scope || scope.service != S::NAME {
            return Err(Refusal::Scope);
        }
        let service = S::start(roles, &grant, policy.rules).map_err(Refusal::Rules)?;
        let (keys, ledgers) = (self.keys.clone(), self.ledgers.clone());
        *running = Some(Box::new(Running {
            service,
            instance: Instance::new(owner, scope, signed, keys, ledgers, &mut worker.random),
            roles,
            grant,
            policy_version: policy.version,
            key_ids: policy.key_ids,
        }));
        Ok(())
    }

    #[inline(never)]
    fn update(&self, payload: &[u8]) -> Result<(), Refusal> {
        let mut running = self.running.write().unwrap_or_else(PoisonError::into_inner);
        running
            .as_mut()
            .ok_or(Refusal::Locked)?
            .adopt(payload, None)
    }

    #[inline(never)]
    fn regrant(&self, payload: &[u8]) -> Result<(), Refusal> {
        let mut running = self.running.write().unwrap_or_else(PoisonError::into_inner);
        let running = running.as_mut().ok_or(Refusal::Locked)?;
        let terms = self.keys.open(payload)?;
        if terms.owner != running.instance.owner {
            return Err(SignatureError::Stranger.into());
        }
        running.adopt(terms.policy, Some(terms.grant))
    }

    fn batch(&self, worker: &mut Worker, payload: &[u8], out: &mut [u8]) -> Result<usize, Refusal> {
        let running = self.running.read().unwrap_or_else(PoisonError::into_inner);
        let running = running.as_ref().ok_or(Refusal::Locked)?;
        let calls = Items::parse(payload).map_err(|_| Refusal::Malformed)?;
        let mut replies = ItemWriter::new(out);
        running
            .service
            .handle(&running.instance, worker, calls, &mut replies);
        Ok(replies.written().len())
    }
}

impl<S: Service> Running<S> {
    /// Moves to a newer policy of the pinned owner. After an error nothing has changed.
    fn adopt(&mut self, signed_policy: &[u8], grant: Option<Grant>) -> Result<(), Refusal> {
        let policy: Policy = self.instance.owner.verify(signed_policy)?;
        if policy.scope != self.instance.scope {
            return Err(Refusal::Scope);
        }
        if policy.version <= self.policy_version {
            return Err(Refusal::Stale {
                offered: policy.version,
                held: self.policy_version,
            });
        }
        if grant.is_none() && policy.key_ids != self.key_ids {
            return Err(Refusal::NeedsGrant);
        }
        self.service = S::start(
            self.roles,
            grant.as_ref().unwrap_or(&self.grant),
            policy.rules,
        )
        .map_err(Refusal::Rules)?;
        if let Some(grant) = grant {
            self.grant = grant;
        }
        (self.policy_version, self.key_ids) = (policy.version, policy.key_ids);
        Ok(())
    }
}
