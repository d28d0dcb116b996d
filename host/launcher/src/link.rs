//! Calls to one run of an enclave. A lone call goes at once, and those that arrive meanwhile form
//! the next batch.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::{Buf, BufMut, Bytes, BytesMut};
use corekeep_wire::codec;
use corekeep_wire::frame::{HEADER_LEN, Header, Items, Kind, MAX_ITEM_LEN, MAX_ITEMS};
use serde::Serialize;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep_until};

use crate::Allowance;

/// The most calls that wait. More are refused as [`LinkError::Busy`].
const MAX_WAITING: usize = 65_536;
/// With this many calls waiting, a batch is sent ahead so that a worker never waits for the host.
const SEND_AHEAD: usize = 64;
/// An enclave that answers nothing for this long is given up.
const PATIENCE: Duration = Duration::from_secs(10);
const READ_SIZE: usize = 64 * 1024;

/// Told the size and the round-trip time of each batch.
pub type Crossed = Arc<dyn Fn(usize, Duration) + Send + Sync>;

/// Why a call got no reply.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum LinkError {
    /// The enclave died or hung.
    #[error("the enclave is restarting")]
    Down,
    /// Too many calls wait.
    #[error("too many calls wait for the enclave")]
    Busy,
    /// The grant is used up, and no new one came in time.
    #[error("the enclave's grant has expired, and its owner has not renewed it")]
    Expired,
    /// The call is over [`MAX_ITEM_LEN`].
    #[error("the call is over the limit of {MAX_ITEM_LEN} bytes")]
    TooLarge,
    /// The enclave refused the whole frame.
    #[error("the enclave refused: {0}")]
    Refused(String),
}

type Waiter = oneshot::Sender<Result<Bytes, LinkError>>;

struct Job {
    kind: Kind,
    message: Vec<u8>,
    waiter: Waiter,
}

/// The host's end of an enclave's channel.
pub struct Link {
    jobs: mpsc::Sender<Job>,
    /// What is left of the enclave's grant.
    pub allowance: Allowance,
}

impl Link {
    /// Wraps a channel. The future runs it, and ends with the reason why the enclave is lost.
    pub fn new<S: AsyncRead + AsyncWrite>(
        stream: S,
        workers: u8,
        crossed: Crossed,
    ) -> (Self, impl Future<Output = io::Error>) {
        let (jobs, queue) = mpsc::channel(MAX_WAITING);
        let driver = Driver {
            workers: workers.into(),
            crossed,
            waiting: Vec::new(),
            in_flight: VecDeque::new(),
            next_id: 0,
            outgoing: BytesMut::new(),
            incoming: BytesMut::new(),
        };
        (
            Self {
                jobs,
                allowance: Allowance::unlimited(),
            },
            async move {
                let Err(lost) = driver.run(stream, queue).await;
                lost
            },
        )
    }

    /// Sends one call as part of a batch, and gives its encoded reply.
    pub async fn call(&self, call: &impl Serialize) -> Result<Bytes, LinkError> {
        let message = codec::encode_into(call, &mut [0; MAX_ITEM_LEN])
            .map_err(|_| LinkError::TooLarge)?
            .to_vec();
        if !self.allowance.take().await {
            return Err(LinkError::Expired);
        }
        let reply = self.submit(Kind::Batch, message).await;
        reply.inspect_err(|_| self.allowance.refund())
    }

    /// Sends a newer signed policy.
    pub async fn update(&self, signed_policy: Vec<u8>) -> Result<(), LinkError> {
        self.submit(Kind::Update, signed_policy).await.map(drop)
    }

    /// Sends a newer policy with a new grant.
    pub async fn regrant(&self, terms: Vec<u8>) -> Result<(), LinkError> {
        self.submit(Kind::Regrant, terms).await.map(drop)
    }

    /// Whether the enclave is lost.
    pub fn is_down(&self) -> bool {
        self.jobs.is_closed()
    }

    /// Sends a frame of any other kind, and gives the reply's payload.
    pub async fn submit(&self, kind: Kind, message: Vec<u8>) -> Result<Bytes, LinkError> {
        let (waiter, reply) = oneshot::channel();
        self.jobs
            .try_send(Job {
                kind,
                message,
                waiter,
            })
            .map_err(|error| match error {
                mpsc::error::TrySendError::Full(_) => LinkError::Busy,
                mpsc::error::TrySendError::Closed(_) => LinkError::Down,
            })?;
        reply.await.map_err(|_| LinkError::Down)?
    }
}

struct Driver {
    workers: usize,
    crossed: Crossed,
    waiting: Vec<Job>,
    in_flight: VecDeque<Sent>,
    next_id: u32,
    outgoing: BytesMut,
    incoming: BytesMut,
}

struct Sent {
    header: Header,
    at: Instant,
    waiters: Vec<Waiter>,
}

impl Driver {
    async fn run<S: AsyncRead + AsyncWrite>(
        mut self,
        stream: S,
        mut queue: mpsc::Receiver<Job>,
    ) -> io::Result<std::convert::Infallible> {
        let (mut reader, mut writer) = tokio::io::split(stream);
        loop {
            self.dispatch();
            if self.incoming.capacity() - self.incoming.len() < READ_SIZE / 4 {
                self.incoming.reserve(READ_SIZE);
            }
            let room = MAX_ITEMS.saturating_sub(self.waiting.len());
            let oldest = self.in_flight.front().map(|sent| sent.at);
            tokio::select! {
                biased;
                written = writer.write_buf(&mut self.outgoing), if !self.outgoing.is_empty() => {
                    written?;
                }
                received = queue.recv_many(&mut self.waiting, room), if room > 0 => {
                    if received == 0 {
                        return Err(io::Error::other("the host let go of it"));
                    }
                }
                read = reader.read_buf(&mut self.incoming) => {
                    if read? == 0 {
                        return Err(io::Error::other("it closed its channel"));
                    }
                    self.deliver()?;
                }
                () = async { sleep_until(oldest.unwrap_or_else(Instant::now) + PATIENCE).await },
                    if oldest.is_some() =>
                {
                    return Err(io::Error::other(format!("it gave no answer in {PATIENCE:?}")));
                }
            }
        }
    }

    /// Turns waiting jobs into frames, for as long as a worker can take one.
    fn dispatch(&mut self) {
        while let Some(first) = self.waiting.first() {
            let depth = if self.waiting.len() >= SEND_AHEAD {
                2
            } else {
                1
            };
            if self.in_flight.len() >= depth * self.workers {
                return;
            }
            let kind = first.kind;
            let calls = self
                .waiting
                .iter()
                .take_while(|job| job.kind == Kind::Batch)
                .count();
            let jobs: Vec<_> = self.waiting.drain(..calls.max(1)).collect();
            let prefix = if kind == Kind::Batch { 2 } else { 0 };
            let len = jobs.iter().map(|job| prefix + job.message.len()).sum();
            let Ok(header) = Header::new(kind, self.next_id, len) else {
                jobs.into_iter()
                    .for_each(|job| drop(job.waiter.send(Err(LinkError::TooLarge))));
                continue;
            };
            self.next_id = self.next_id.wrapping_add(1);
            self.outgoing.put_slice(&header.to_bytes());
            for job in &jobs {
                self.outgoing.put_uint(job.message.len() as u64, prefix);
                self.outgoing.put_slice(&job.message);
            }
            let waiters = jobs.into_iter().map(|job| job.waiter).collect();
            self.in_flight.push_back(Sent {
                header,
                at: Instant::now(),
                waiters,
            });
        }
    }

    /// Hands out every reply that has arrived whole.
    fn deliver(&mut self) -> io::Result<()> {
        while let Some(header) = self.incoming.first_chunk::<HEADER_LEN>() {
            let header = Header::parse(*header).map_err(io::Error::other)?;
            if self.incoming.len() < HEADER_LEN + header.payload_len() {
                break;
            }
            self.incoming.advance(HEADER_LEN);
            let payload = self.incoming.split_to(header.payload_len()).freeze();
            let sent = (self
                .in_flight
                .iter()
                .position(|sent| sent.header.id == header.id))
            .and_then(|place| self.in_flight.remove(place))
            .ok_or_else(|| io::Error::other("it answered a frame that was never sent"))?;

            if header.kind == Kind::Done && sent.header.kind == Kind::Batch {
                let items = (Items::parse(&payload).ok())
                    .filter(|items| items.len() == sent.waiters.len())
                    .ok_or_else(|| io::Error::other("its reply does not match the batch"))?;
                (self.crossed)(items.len(), sent.at.elapsed());
                for (waiter, item) in sent.waiters.into_iter().zip(items) {
                    let _ = waiter.send(Ok(payload.slice_ref(item)));
                }
            } else {
                let result = match header.kind {
                    Kind::Done => Ok(payload),
                    _ => Err(LinkError::Refused(
                        String::from_utf8_lossy(&payload).into_owned(),
                    )),
                };
                sent.waiters
                    .into_iter()
                    .for_each(|waiter| drop(waiter.send(result.clone())));
            }
        }
        Ok(())
    }
}
