//! Times each role's function on the enclave's own channel, with no host in between.

use std::ffi::OsString;
use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use corekeep_wire::auth::{
    AMF, AUSF, AnchorKey, Call, Delivery, Handover, Outcome, Record, SealedCard, UDM, Vector,
    VectorKeys,
};
use corekeep_wire::codec;
use corekeep_wire::frame::{HEADER_LEN, Header, ItemWriter, Items, Kind, MAX_PAYLOAD_LEN};

use super::median;
use super::response::Role;
use crate::crowd::Crowd;
use crate::vault::Vault;

/// The function's time is what each of this many more calls adds to a lone one.
const MORE: u8 = 64;
/// Round trips of each kind in a round.
const REPEATS: usize = 100;
/// How long the enclave has for an answer.
const PATIENCE: Duration = Duration::from_secs(10);

/// An unlocked enclave with every role. It is stopped when dropped.
pub struct Boundary {
    child: Child,
    channel: UnixStream,
    reply: Vec<u8>,
}

/// One role's call as a frame of one, and as a frame of many.
pub struct Frames([Vec<u8>; 2]);

/// Microseconds.
#[derive(Clone, Copy)]
pub struct Timing {
    /// Inside the enclave.
    pub function: f64,
    /// From the write of a lone call to the read of its reply.
    pub total: f64,
}

impl Boundary {
    /// On the crowd's back end.
    pub fn protected(crowd: &Crowd) -> Result<Self> {
        let deployment = &crowd.deployment;
        Self::start(
            crowd,
            deployment.config.enclave.backend.arguments(deployment)?,
        )
    }

    /// In an ordinary process.
    pub fn unprotected(crowd: &Crowd) -> Result<Self> {
        let words = ["internal", "unprotected", "--channel"];
        Self::start(crowd, crowd.deployment.paths.command(&words))
    }

    fn start(crowd: &Crowd, arguments: Vec<OsString>) -> Result<Self> {
        let (channel, theirs) = UnixStream::pair()?;
        let child = Command::new("/proc/self/exe")
            .args(arguments)
            .env_clear()
            .stdin(OwnedFd::from(theirs.try_clone()?))
            .stdout(OwnedFd::from(theirs))
            .spawn()?;
        let boundary = Self {
            child,
            channel,
            reply: vec![0; HEADER_LEN + MAX_PAYLOAD_LEN],
        };
        let roles = (UDM | AUSF | AMF).0.to_string();
        let owner = Command::new("/proc/self/exe")
            .args((crowd.deployment.paths).command(&["internal", "unlock", "--roles", &roles]))
            .stdin(OwnedFd::from(boundary.channel.try_clone()?))
            .output()?;
        let said = String::from_utf8_lossy(&owner.stderr);
        ensure!(owner.status.success(), "{}", said.trim());
        boundary.channel.set_read_timeout(Some(PATIENCE))?;
        Ok(boundary)
    }

    /// The medians of one round.
    pub fn time(&mut self, frames: &Frames) -> Result<Timing> {
        let mut repeat = |frame| {
            let times = (0..REPEATS).map(|_| self.round_trip(frame));
            times.collect::<Result<_>>().map(median)
        };
        let (alone, together) = (repeat(&frames.0[0])?, repeat(&frames.0[1])?);
        Ok(Timing {
            function: (together - alone) / f64::from(MORE),
            total: alone,
        })
    }

    fn round_trip(&mut self, frame: &[u8]) -> Result<f64> {
        let started = Instant::now();
        self.channel.write_all(frame)?;
        let mut filled = 0;
        let header = loop {
            let read = self.channel.read(&mut self.reply[filled..]);
            let len = read.context("the enclave did not answer")?;
            ensure!(len > 0, "the enclave ended");
            filled += len;
            if let Some(header) = self.reply[..filled].first_chunk() {
                let header = Header::parse(*header)?;
                if filled >= HEADER_LEN + header.payload_len() {
                    break header;
                }
            }
        };
        let took = started.elapsed();
        let payload = &self.reply[HEADER_LEN..filled];
        let said = || String::from_utf8_lossy(payload);
        ensure!(header.kind == Kind::Done, "the enclave refused: {}", said());
        for reply in Items::parse(payload)? {
            codec::decode::<Outcome>(reply)?
                .map_err(|refusal| anyhow!("the enclave refused a call: {refusal:?}"))?;
        }
        Ok(took.as_secs_f64() * 1e6)
    }
}

impl Drop for Boundary {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

impl Frames {
    /// The UDM opens a record and makes a vector, the AUSF derives HXRES* and KSEAF and seals
    /// them, and the AMF derives and seals KAMF.
    pub fn new(crowd: &Crowd, role: Role) -> Result<Self> {
        let (keys, subscriber) = (Vault::open(&crowd.deployment)?.keys, crowd.subscriber(0));
        let (index, supi) = (keys.index(&subscriber.supi), &subscriber.supi.to_string());
        let record = Record {
            subscriber,
            suspended: false,
        };
        let (record, network) = (
            &keys.seal(index, &record),
            &crowd.naming.home.serving_network_name(),
        );
        let call = match role {
            Role::Udm => Call::Challenge {
                card: SealedCard { index, record },
                sqn: [0, 0, 0, 0, 1, 0],
                network,
                delivery: Delivery::Export,
            },
            Role::Ausf => Call::Adopt {
                vector: Handover::Clear(Vector {
                    supi,
                    network,
                    rand: rand::random(),
                    autn: rand::random(),
                    keys: VectorKeys::Aka {
                        xres_star: rand::random(),
                        kausf: rand::random(),
                    },
                }),
                eap_id: 0,
            },
            Role::Amf => Call::Anchor {
                key: Handover::Clear(AnchorKey {
                    supi,
                    kseaf: rand::random(),
                }),
                abba: &[0, 0],
            },
        };
        let frame = |count| {
            let mut buffer = vec![0; MAX_PAYLOAD_LEN];
            let mut items = ItemWriter::new(&mut buffer);
            (0..count).try_for_each(|_| items.push(&call))?;
            let header = Header::new(Kind::Batch, 0, items.written().len())?;
            anyhow::Ok([&header.to_bytes(), items.written()].concat())
        };
        Ok(Self([frame(1)?, frame(1 + MORE)?]))
    }
}
