//! A pooled HTTP/2 client.
//!
//! It drives `h2`, the HTTP/2 layer under hyper, from the caller's own task. That saves a channel
//! and a task switch on each call, and shows exactly which requests a peer did not process.

mod connection;
mod dial;
mod peer;

use std::{
    fmt,
    sync::{Arc, Mutex},
    time::Duration,
};

use bytes::Bytes;
use http::{Request, Response, Uri, uri::Scheme};
use tokio::time::Instant;

use self::peer::Peer;
use crate::{PeerError, Tls, sync::lock};

/// The limits of a [`Client`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ClientConfig {
    /// The deadline of [`Client::send`], from the call to the last byte. Default: 3 s.
    pub timeout: Duration,
    /// The deadline for resolving, connecting and the TLS handshake together. Default: 2 s.
    pub connect_timeout: Duration,
    /// How long a connection may be silent after a request before it gets a PING. Default: 1 s.
    pub ping_after: Duration,
    /// How long the PING may go unanswered before the connection is closed. Default: 2 s.
    pub ping_timeout: Duration,
    /// Bytes in the body of a response. Default: 1 MiB.
    pub max_response_bytes: usize,
    /// Calls in progress to one peer, so that a stalled peer starves no other. Default: 4,096.
    pub max_in_flight: usize,
    /// Peers in the pool. The idle one that was used longest ago makes room. Default: 64.
    pub max_peers: usize,
}

impl Default for ClientConfig {
    fn default() -> Self {
        Self {
            timeout: Duration::from_secs(3),
            connect_timeout: Duration::from_secs(2),
            ping_after: Duration::from_secs(1),
            ping_timeout: Duration::from_secs(2),
            max_response_bytes: 1 << 20,
            max_in_flight: 4096,
            max_peers: 64,
        }
    }
}

/// An HTTP/2 client with one connection to each peer. Clones share the connections.
///
/// A connection's task runs on the runtime of the call that opened it.
#[derive(Clone)]
pub struct Client(Arc<Shared>);

struct Shared {
    config: ClientConfig,
    tls: Option<Tls>,
    /// The most recently used comes first.
    peers: Mutex<Vec<Arc<Peer>>>,
}

impl Client {
    /// A client with no connection yet. `https` peers need a `tls` that has a server CA.
    pub fn new(config: ClientConfig, tls: Option<Tls>) -> Self {
        Self(Arc::new(Shared {
            config,
            tls,
            peers: Mutex::default(),
        }))
    }

    /// Sends a request with an absolute URI, and returns the whole response, whatever its status.
    ///
    /// The request is repeated only if the peer provably did not process it. Redirects are not
    /// followed. Dropping the future resets the stream.
    pub async fn send(&self, request: Request<Bytes>) -> Result<Response<Bytes>, PeerError> {
        self.send_by(request, deadline_in(self.0.config.timeout))
            .await
    }

    /// Like [`send`](Self::send), with the caller's deadline in place of the configured one.
    pub async fn send_by(
        &self,
        request: Request<Bytes>,
        deadline: Instant,
    ) -> Result<Response<Bytes>, PeerError> {
        self.peer(request.uri())?.send(request, deadline).await
    }

    fn peer(&self, uri: &Uri) -> Result<Arc<Peer>, PeerError> {
        let (Some(scheme), Some(authority)) = (uri.scheme(), uri.authority()) else {
            return Err(PeerError::InvalidRequest("its URI is not absolute"));
        };
        let https = *scheme == Scheme::HTTPS;
        if !https && *scheme != Scheme::HTTP {
            return Err(PeerError::InvalidRequest(
                "its scheme is neither http nor https",
            ));
        }
        let Shared { config, tls, peers } = &*self.0;
        let mut peers = lock(peers);
        if let Some(index) = peers.iter().position(|peer| peer.is(https, authority)) {
            peers[..=index].rotate_right(1);
            return Ok(peers[0].clone());
        }
        let peer = Arc::new(Peer::new(scheme, authority, *config, tls.clone())?);
        if peers.len() >= config.max_peers {
            let idle = peers.iter().rposition(|peer| Arc::strong_count(peer) == 1);
            peers.remove(idle.ok_or_else(|| peer.busy())?);
        }
        peers.insert(0, peer.clone());
        Ok(peer)
    }
}

/// The time `timeout` from now. An absurd setting means a year rather than an overflow.
pub(crate) fn deadline_in(timeout: Duration) -> Instant {
    Instant::now() + timeout.min(Duration::from_secs(365 * 24 * 3600))
}

impl Default for Client {
    /// A cleartext client with the default limits.
    fn default() -> Self {
        Self::new(ClientConfig::default(), None)
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client")
            .field("config", &self.0.config)
            .finish_non_exhaustive()
    }
}
