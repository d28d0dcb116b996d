//! The calls to one scheme, host and port: admission, deadline and retries.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use bytes::Bytes;
use http::{
    Request, Response, Version,
    header::CONTENT_LENGTH,
    uri::{Authority, Scheme},
};
use tokio::{
    sync::Semaphore,
    time::{Instant, sleep, timeout_at},
};

use super::{
    ClientConfig,
    connection::{Connection, Failure},
    dial::dial,
};
use crate::{
    ApiRoot, PeerError, Tls,
    cached::{Cached, Fetch, Lease},
    error::excerpt,
    limits::{CONNECT_HOLD_OFF, MAX_ATTEMPTS, RETRY_PAUSE},
};

pub(super) struct Peer {
    authority: Authority,
    root: ApiRoot,
    config: ClientConfig,
    tls: Option<Tls>,
    slots: Semaphore,
    connection: Cached<Connection>,
    reported_down: AtomicBool,
}

impl Peer {
    pub fn new(
        scheme: &Scheme,
        authority: &Authority,
        config: ClientConfig,
        tls: Option<Tls>,
    ) -> Result<Self, PeerError> {
        let root: ApiRoot = format!("{scheme}://{authority}")
            .parse()
            .map_err(|_| PeerError::InvalidRequest("its host or port is not valid"))?;
        Ok(Self {
            authority: authority.clone(),
            config,
            tls: tls.filter(|_| root.is_https()),
            slots: Semaphore::new(config.max_in_flight.min(Semaphore::MAX_PERMITS)),
            connection: Cached::new(root.origin(), CONNECT_HOLD_OFF),
            reported_down: AtomicBool::new(false),
            root,
        })
    }

    pub fn is(&self, https: bool, authority: &Authority) -> bool {
        self.root.is_https() == https && self.authority == *authority
    }

    pub fn busy(&self) -> PeerError {
        PeerError::Busy {
            peer: self.root.origin(),
        }
    }

    pub async fn send(
        &self,
        request: Request<Bytes>,
        deadline: Instant,
    ) -> Result<Response<Bytes>, PeerError> {
        let _slot = self.slots.try_acquire().map_err(|_| self.busy())?;
        let result = timeout_at(deadline, self.deliver(request))
            .await
            .unwrap_or_else(|_| {
                Err(PeerError::Timeout {
                    peer: self.root.origin(),
                })
            });
        self.report(&result);
        result
    }

    async fn deliver(&self, request: Request<Bytes>) -> Result<Response<Bytes>, PeerError> {
        let (mut head, body) = request.into_parts();
        head.version = Version::HTTP_2;
        if !body.is_empty() {
            head.headers.insert(CONTENT_LENGTH, body.len().into());
        }
        let mut attempts = 0;
        loop {
            let mut connection = self.connection.get(|| self.connect()).await?;
            if connection.is_spent(self.tls_generation()) {
                self.connection.discard(&connection);
                connection = self.connection.get(|| self.connect()).await?;
            }
            let failure = match connection.exchange(head.clone(), body.clone()).await {
                Ok(response) => return Ok(response),
                Err(failure) => failure,
            };
            let peer = self.root.origin();
            let declined = match failure {
                Failure::Closing(cause) => {
                    self.connection.discard(&connection);
                    cause
                }
                Failure::Refused(cause) => cause,
                Failure::Broken(cause) => {
                    return Err(PeerError::Broken {
                        peer,
                        cause: excerpt(cause),
                    });
                }
                Failure::TooLarge(limit) => return Err(PeerError::TooLarge { peer, limit }),
                Failure::Invalid => {
                    return Err(PeerError::InvalidRequest(
                        "HTTP/2 does not allow its headers",
                    ));
                }
            };
            attempts += 1;
            match attempts {
                1 => {}
                MAX_ATTEMPTS => {
                    return Err(PeerError::Unreachable {
                        peer,
                        cause: excerpt(declined),
                    });
                }
                _ => sleep(RETRY_PAUSE * (1 << (attempts - 2))).await,
            }
        }
    }

    fn connect(&self) -> impl Fetch<Connection> + use<> {
        let (root, config, generation) = (self.root.clone(), self.config, self.tls_generation());
        let connector = self.tls.as_ref().and_then(Tls::connector);
        async move {
            let unreachable = |cause| PeerError::Unreachable {
                peer: root.origin(),
                cause,
            };
            let stream = dial(&root, connector, config.connect_timeout)
                .await
                .map_err(|error| unreachable(excerpt(error)))?;
            let connection = Connection::start(stream, config, generation)
                .await
                .map_err(|error| unreachable(excerpt(error)))?;
            Ok(Lease {
                value: Arc::new(connection),
                refresh_at: None,
                expires_at: None,
            })
        }
    }

    fn tls_generation(&self) -> u64 {
        self.tls.as_ref().map_or(0, Tls::generation)
    }

    /// Logs the loss and the return of the peer. Other failures concern one call, and its caller.
    fn report(&self, result: &Result<Response<Bytes>, PeerError>) {
        let down = match result {
            Ok(_) => false,
            Err(PeerError::Unreachable { .. }) => true,
            Err(_) => return,
        };
        let reported = &self.reported_down;
        if reported.load(Ordering::Relaxed) == down
            || reported.swap(down, Ordering::Relaxed) == down
        {
            return;
        }
        match result {
            Ok(_) => tracing::info!(peer = %self.root, "a peer answers again"),
            Err(error) => tracing::warn!(%error, "a peer is unreachable"),
        }
    }
}
