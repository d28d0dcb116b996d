//! The state machine behind the channel. It does no I/O.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use corekeep_wire::codec;
use corekeep_wire::frame::{ItemWriter, Items, Kind, MAX_CONTROL_LEN};
use corekeep_wire::kept::{Kept, Unseal};
use corekeep_wire::protection::Protection;
use corekeep_wire::unlock::{Evidence, Hello, InstanceKeys, PROTOCOL, Proof};
use serde::Serialize;

use crate::refusal::Refusal;
use crate::running::Running;
use crate::{Ledgers, NoHardware, Platform, Random, Service};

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

/// An enclave that starts empty, is unlocked once, and then runs `S`.
pub struct Enclave<S> {
    protection: Protection,
    platform: Box<dyn Platform>,
    keys: Box<InstanceKeys>,
    ledgers: Arc<Ledgers>,
    hellos: AtomicU64,
    /// The calls that it has answered.
    operations: AtomicU64,
    running: RwLock<Option<Box<Running<S>>>>,
}

impl<S: Service> Enclave<S> {
    /// A locked enclave with fresh keys, and no hardware to vouch for it.
    pub fn new(protection: Protection, ledgers: Ledgers, worker: &mut Worker) -> Self {
        Self {
            protection,
            platform: Box::new(NoHardware),
            keys: Box::new(InstanceKeys::generate(&mut worker.random)),
            ledgers: Arc::new(ledgers),
            hellos: AtomicU64::new(0),
            operations: AtomicU64::new(0),
            running: RwLock::new(None),
        }
    }

    /// The same, with its evidence and its sealing key from `platform`.
    pub fn on(self, platform: impl Platform) -> Self {
        Self {
            platform: Box::new(platform),
            ..self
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
            Kind::Seal => self.seal(worker, out),
            Kind::Unseal => self.unseal(worker, payload, out),
            Kind::Done | Kind::Refused => Err(Refusal::Malformed),
        };
        match outcome {
            Ok(len) => (Kind::Done, len),
            Err(refusal) => {
                let reason = refusal.to_string();
                let len = reason.len().min(out.len());
                out[..len].copy_from_slice(&reason.as_bytes()[..len]);
                (Kind::Refused, len)
            }
        }
    }

    // Only `batch` may be inlined, so that the others' large frames are not part of its stack.
    #[inline(never)]
    fn hello(&self, payload: &[u8], out: &mut [u8]) -> Result<usize, Refusal> {
        let hello: Hello = codec::decode(payload).map_err(|_| Refusal::Malformed)?;
        if hello.protocol != PROTOCOL {
            return Err(Refusal::Protocol(hello.protocol));
        }
        let number = self.hellos.fetch_add(1, Relaxed) + 1;
        let mut evidence = Evidence {
            service: S::NAME.into(),
            nonce: hello.nonce,
            keys: self.keys.public(),
            mark: self.keys.mark(number, self.operations.load(Relaxed)),
            protection: self.protection.clone(),
            proof: Proof::NotFromHardware,
        };
        evidence.proof =
            (self.platform.attest(&evidence.report_data())).map_err(Refusal::Platform)?;
        reply(&evidence, out)
    }

    #[inline(never)]
    fn unlock(&self, worker: &mut Worker, payload: &[u8]) -> Result<(), Refusal> {
        let mut running = self.vacancy()?;
        let (terms, peer) = (self.keys.open(payload)?, self.keys.peer.clone());
        *running = Some(Running::start(terms, peer, self.ledgers.clone(), worker)?);
        Ok(())
    }

    #[inline(never)]
    fn update(&self, payload: &[u8]) -> Result<(), Refusal> {
        self.write()
            .as_mut()
            .ok_or(Refusal::Locked)?
            .update(payload)
    }

    #[inline(never)]
    fn regrant(&self, payload: &[u8]) -> Result<(), Refusal> {
        let mut running = self.write();
        let running = running.as_mut().ok_or(Refusal::Locked)?;
        running.regrant(self.keys.open(payload)?)
    }

    #[inline(never)]
    fn seal(&self, worker: &mut Worker, out: &mut [u8]) -> Result<usize, Refusal> {
        let kept = self.read().as_ref().ok_or(Refusal::Locked)?.keep()?;
        let key = self.platform.sealing_key().map_err(Refusal::Platform)?;
        let sealed = (kept.seal(&key, &mut worker.random)).map_err(|_| Refusal::TooLarge)?;
        out[..sealed.len()].copy_from_slice(&sealed);
        Ok(sealed.len())
    }

    #[inline(never)]
    fn unseal(
        &self,
        worker: &mut Worker,
        payload: &[u8],
        out: &mut [u8],
    ) -> Result<usize, Refusal> {
        let mut running = self.vacancy()?;
        let Unseal { sealed, policy } = codec::decode(payload).map_err(|_| Refusal::Malformed)?;
        let key = self.platform.sealing_key().map_err(Refusal::Platform)?;
        let kept = Kept::open(sealed, &key)?;
        let operations = kept.operations;
        *running = Some(Running::resume(kept, policy, self.ledgers.clone(), worker)?);
        reply(&operations, out)
    }

    fn batch(&self, worker: &mut Worker, payload: &[u8], out: &mut [u8]) -> Result<usize, Refusal> {
        let running = self.read();
        let running = running.as_ref().ok_or(Refusal::Locked)?;
        let calls = Items::parse(payload).map_err(|_| Refusal::Malformed)?;
        let count = |before: u64| {
            (before.checked_add(calls.len() as u64)).filter(|after| *after <= running.limit)
        };
        (self.operations.fetch_update(Relaxed, Relaxed, count)).map_err(|_| Refusal::Expired)?;
        let mut replies = ItemWriter::new(out);
        running
            .service
            .handle(&running.instance, worker, calls, &mut replies);
        Ok(replies.written().len())
    }

    fn read(&self) -> RwLockReadGuard<'_, Option<Box<Running<S>>>> {
        self.running.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self) -> RwLockWriteGuard<'_, Option<Box<Running<S>>>> {
        self.running.write().unwrap_or_else(PoisonError::into_inner)
    }

    /// The place for what an unlock starts, if it is still empty.
    fn vacancy(&self) -> Result<RwLockWriteGuard<'_, Option<Box<Running<S>>>>, Refusal> {
        Some(self.write())
            .filter(|running| running.is_none())
            .ok_or(Refusal::Unlocked)
    }
}

fn reply(message: &impl Serialize, out: &mut [u8]) -> Result<usize, Refusal> {
    let written = codec::encode_into(message, out).map_err(|_| Refusal::TooLarge)?;
    Ok(written.len())
}
