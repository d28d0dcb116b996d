//! One HTTP/2 connection, and the task that drives and watches it.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use bytes::{Bytes, BytesMut};
use h2::{Ping, PingPong, Reason, RecvStream, client::SendRequest};
use http::{Request, Response, request::Parts};
use tokio::{
    io::BufWriter,
    sync::{Notify, oneshot},
    time::{sleep, timeout},
};

use super::{ClientConfig, dial::Stream};
use crate::limits::{
    CLOSE_TIMEOUT, CONNECTION_WINDOW_BYTES, INITIAL_STREAMS, MAX_RESPONSE_HEADER_BYTES,
};

pub(super) struct Connection {
    sender: SendRequest<Bytes>,
    activity: Arc<Activity>,
    config: ClientConfig,
    tls_generation: u64,
    /// Dropping it tells the task that no call will use the connection again.
    _wanted: oneshot::Sender<()>,
}

#[derive(Default)]
struct Activity {
    sent: Notify,
    answers: AtomicUsize,
    sent_since_answer: AtomicUsize,
}

pub(super) enum Failure {
    /// The request was not processed, and the connection takes no more.
    Closing(h2::Error),
    /// The request was not processed, and the connection is still good (RFC 9113 §8.7).
    Refused(h2::Error),
    /// The request may have been processed.
    Broken(h2::Error),
    TooLarge(usize),
    Invalid,
}

impl Connection {
    pub async fn start(
        stream: Box<dyn Stream>,
        config: ClientConfig,
        tls_generation: u64,
    ) -> Result<Self, h2::Error> {
        // free5GC counts its 1 ms of idleness from the preface. The preface therefore waits in this
        // buffer, and the task below waits for the first request, so that both leave in one write.
        let (sender, mut connection) = h2::client::Builder::new()
            .enable_push(false)
            .initial_max_send_streams(INITIAL_STREAMS)
            .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
            .max_header_list_size(MAX_RESPONSE_HEADER_BYTES)
            .max_concurrent_reset_streams(config.max_in_flight)
            .handshake(BufWriter::new(stream))
            .await?;
        let pings = connection.ping_pong().ok_or(Reason::INTERNAL_ERROR)?;
        let (wanted, unwanted) = oneshot::channel();
        let activity = Arc::<Activity>::default();
        let watched = activity.clone();
        tokio::spawn(async move {
            let run = async {
                drop(timeout(config.ping_after, watched.sent.notified()).await);
                tokio::select! {
                    _ = connection => {}
                    () = watched.until_dead(pings, &config) => {}
                }
            };
            let abandoned = async {
                drop(unwanted.await);
                sleep(CLOSE_TIMEOUT).await;
            };
            tokio::select! {
                () = run => {}
                () = abandoned => {}
            }
        });
        Ok(Self {
            sender,
            activity,
            config,
            tls_generation,
            _wanted: wanted,
        })
    }

    /// Whether new calls need another connection although this one may be open.
    ///
    /// A peer that answers PINGs but admits no stream would make cancelled requests queue forever.
    pub fn is_spent(&self, tls_generation: u64) -> bool {
        self.tls_generation != tls_generation
            || self.activity.sent_since_answer.load(Relaxed) / 2 > self.config.max_in_flight
    }

    pub async fn exchange(&self, head: Parts, body: Bytes) -> Result<Response<Bytes>, Failure> {
        let mut sender = self
            .sender
            .clone()
            .ready()
            .await
            .map_err(Failure::Closing)?;
        let (response, mut stream) = sender
            .send_request(Request::from_parts(head, ()), body.is_empty())
            .map_err(|error| {
                if error.is_io() || error.is_go_away() {
                    Failure::Closing(error)
                } else {
                    Failure::Invalid
                }
            })?;
        if !body.is_empty() {
            // If the stream has already ended, the response says how.
            drop(stream.send_data(body, true));
        }
        drop((sender, stream));
        self.activity.sent_since_answer.fetch_add(1, Relaxed);
        self.activity.sent.notify_one();

        let response = response.await.map_err(|error| match error.reason() {
            // Only the streams above a GOAWAY's last stream id end with it.
            _ if error.is_remote() && error.is_go_away() => Failure::Closing(error),
            Some(Reason::REFUSED_STREAM) if error.is_remote() => Failure::Refused(error),
            _ => Failure::Broken(error),
        })?;
        self.activity.answers.fetch_add(1, Relaxed);
        self.activity.sent_since_answer.store(0, Relaxed);
        let (head, body) = response.into_parts();
        Ok(Response::from_parts(
            head,
            collect(body, self.config.max_response_bytes).await?,
        ))
    }
}

impl Activity {
    /// Returns when a PING goes unanswered. Only silence after a request causes one.
    async fn until_dead(&self, mut pings: PingPong, config: &ClientConfig) {
        loop {
            let answers = self.answers.load(Relaxed);
            sleep(config.ping_after).await;
            if self.answers.load(Relaxed) == answers
                && self.sent_since_answer.load(Relaxed) > 0
                && timeout(config.ping_timeout, pings.ping(Ping::opaque()))
                    .await
                    .is_err()
            {
                return;
            }
            self.sent.notified().await;
        }
    }
}

/// Reads a body. One that arrives as a single frame, as most do, is not copied.
async fn collect(mut body: RecvStream, limit: usize) -> Result<Bytes, Failure> {
    let mut whole = BytesMut::new();
    while let Some(chunk) = body.data().await {
        let chunk = chunk.map_err(Failure::Broken)?;
        if whole.len() + chunk.len() > limit {
            return Err(Failure::TooLarge(limit));
        }
        drop(body.flow_control().release_capacity(chunk.len()));
        if whole.is_empty() && body.is_end_stream() {
            return Ok(chunk);
        }
        whole.extend_from_slice(&chunk);
    }
    Ok(whole.freeze())
}
