//! Sends floods of SUCIs to the GPU enclave. Whatever that does not answer goes to the CPU's.

use std::convert::Infallible;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use corekeep_admin::{GpuStatus, Status};
use corekeep_launcher::Link;
use corekeep_wire::auth::{Call, Reply};
use corekeep_wire::policy::Policy;
use corekeep_wire::protection::{Protection, Safeguard};
use corekeep_wire::signed;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::watch;
use tracing::{info, warn};

use crate::Server;
use crate::enclave::{Enclave, Replied};
use crate::failure::Failure;
use crate::state::lock;

const EXPOSURE: &str = "the home network keys are outside the CPU's enclave, in the GPU enclave's ordinary memory and on the card";
const THREAT: &str = "memory reads, for the home network keys that the GPU enclave holds";

#[derive(Default)]
pub(crate) struct Offload {
    /// The signed policy of the CPU's enclave.
    pub(crate) policy: watch::Sender<Vec<u8>>,
    gpu: Mutex<Option<Arc<Gpu>>>,
    /// SUCIs that are being deconcealed on either side, while there is a GPU.
    waiting: AtomicUsize,
}

struct Gpu {
    link: Link,
    device: String,
    protection: Protection,
    crossover: usize,
    version: AtomicU64,
    deconcealed: AtomicU64,
    /// The ticket of one run of the CPU's enclave.
    recipient: Mutex<Option<(u32, Replied)>>,
}

/// Counts one SUCI as waiting for as long as it lives.
struct Waiting<'a>(&'a AtomicUsize);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

impl Server {
    /// Uses an unlocked GPU enclave until it is lost or refuses a policy. Closing its channel ends it.
    pub async fn use_gpu(
        &self,
        channel: impl AsyncRead + AsyncWrite,
        workers: u8,
        protection: Protection,
        signed_policy: &[u8],
    ) {
        let (link, driver) = Link::new(channel, workers, Arc::new(|_, _| ()));
        let reason = tokio::select! {
            lost = driver => lost.to_string(),
            Err(refused) = self.offload.keep_current(link, protection, version(signed_policy)) => refused,
        };
        // A successor may already have taken its place.
        lock(&self.offload.gpu).take_if(|gpu| gpu.link.is_down());
        warn!(reason, "lost the GPU enclave; its work moves to the CPU");
    }
}

impl Offload {
    async fn keep_current(
        &self,
        link: Link,
        protection: Protection,
        held: u64,
    ) -> Result<Infallible, String> {
        let described = Replied(
            link.call(&Call::Device)
                .await
                .map_err(|error| error.to_string())?,
        );
        let Ok(Reply::Device { name, crossover }) = described.read() else {
            return Err("it names no device".into());
        };
        let expected = [Safeguard::SecretMemory, Safeguard::Seccomp];
        for missing in
            (protection.missing.iter()).filter(|missing| !expected.contains(&missing.safeguard))
        {
            warn!("{missing}; the GPU enclave runs without it");
        }
        let gpu = Arc::new(Gpu {
            link,
            device: name.into(),
            protection,
            crossover: crossover.into(),
            version: held.into(),
            deconcealed: 0.into(),
            recipient: Mutex::default(),
        });
        *lock(&self.gpu) = Some(gpu.clone());
        info!(device = name, crossover, exposure = EXPOSURE, "using a GPU");
        let mut policies = self.policy.subscribe();
        loop {
            let policy = policies.borrow_and_update().clone();
            let newest = version(&policy);
            if newest > gpu.version.load(Relaxed) {
                gpu.link
                    .update(policy)
                    .await
                    .map_err(|error| error.to_string())?;
                gpu.version.store(newest, Relaxed);
            }
            policies
                .changed()
                .await
                .map_err(|error| error.to_string())?;
        }
    }

    /// Answers [`Call::Identify`] for a concealed SUCI.
    pub(crate) async fn identify(
        &self,
        enclave: &Enclave,
        identity: &str,
        network: &str,
    ) -> Result<Replied, Failure> {
        let gpu = lock(&self.gpu).clone();
        let mut _waiting = None;
        if let Some(gpu) = gpu {
            let waiting = self.waiting.fetch_add(1, Relaxed) + 1;
            _waiting = Some(Waiting(&self.waiting));
            if waiting >= gpu.crossover
                && gpu.version.load(Relaxed) == enclave.policy_version()
                && let Some(replied) = Box::pin(gpu.identify(enclave, identity, network)).await
            {
                return Ok(replied);
            }
        }
        enclave.call(&Call::Identify { identity, network }).await
    }

    pub(crate) fn report(&self, status: &mut Status) {
        let Some(gpu) = lock(&self.gpu).clone() else {
            return;
        };
        if let Some(enclave) = &mut status.enclave {
            enclave.exposed_to.push(THREAT.into());
        }
        status.gpu = Some(GpuStatus {
            device: gpu.device.clone(),
            exposure: EXPOSURE.into(),
            missing_safeguards: gpu.protection.missing.clone(),
            crossover: gpu.crossover,
            deconcealed: gpu.deconcealed.load(Relaxed),
            policy_version: gpu.version.load(Relaxed),
        });
    }
}

impl Gpu {
    /// Gives only an index. After any refusal the CPU has the last word, so that a card which has
    /// begun to miscalculate turns no subscriber away.
    async fn identify(&self, enclave: &Enclave, suci: &str, network: &str) -> Option<Replied> {
        let known = lock(&self.recipient).clone();
        let ticket = match known.filter(|(boot, _)| *boot == enclave.boot) {
            Some((_, ticket)) => ticket,
            None => {
                let ticket = enclave.call(&Call::Ticket).await.ok()?;
                ticket.read().ok()?;
                *lock(&self.recipient) = Some((enclave.boot, ticket.clone()));
                ticket
            }
        };
        let Reply::Ticket(recipient) = ticket.read().ok()? else {
            return None;
        };
        let sealed = Replied(
            self.link
                .call(&Call::Deconceal { suci, recipient })
                .await
                .ok()?,
        );
        let Reply::Deconcealed(supi) = sealed.read().ok()? else {
            return None;
        };
        let index = enclave
            .call(&Call::Recognise { supi, network })
            .await
            .ok()?;
        index.read().ok()?;
        self.deconcealed.fetch_add(1, Relaxed);
        Some(index)
    }
}

fn version(signed_policy: &[u8]) -> u64 {
    signed::read_unverified::<Policy>(signed_policy).map_or(0, |policy| policy.version)
}
