//! A value that is slow to get and shared by many callers: a connection, a token, a list of UDMs.
//!
//! One fetch runs at a time, in a task of its own, so a caller that gives up takes nothing from the
//! others. Fetches start only when a caller asks; there is no timer.

use std::{
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use tokio::{sync::watch, time::Instant};

use crate::{PeerError, limits::MAX_WAITERS, sync::lock};

/// A fetched value and how long it lasts.
pub(crate) struct Lease<T> {
    pub value: Arc<T>,
    /// From then on a caller starts a fetch, but does not wait for it.
    pub refresh_at: Option<Instant>,
    /// From then on the value is not handed out.
    pub expires_at: Option<Instant>,
}

/// A fetch. It must have a deadline of its own.
pub(crate) trait Fetch<T>:
    Future<Output = Result<Lease<T>, PeerError>> + Send + 'static
{
}
impl<T, F: Future<Output = Result<Lease<T>, PeerError>> + Send + 'static> Fetch<T> for F {}

type Outcome<T> = Result<Arc<T>, PeerError>;
/// A fetch in progress. Each waiter holds a clone, which is how they are counted.
type Flight<T> = Arc<watch::Receiver<Option<Outcome<T>>>>;

pub(crate) struct Cached<T> {
    peer: Arc<str>,
    hold_off: Duration,
    state: Arc<Mutex<State<T>>>,
}

struct State<T> {
    lease: Option<Lease<T>>,
    flight: Option<Flight<T>>,
    /// The last fetch's error, and when it stops answering for new fetches.
    failure: Option<(PeerError, Instant)>,
}

impl<T: Send + Sync + 'static> Cached<T> {
    /// After a failed fetch from `peer`, none starts for `hold_off`.
    pub fn new(peer: Arc<str>, hold_off: Duration) -> Self {
        let state = State {
            lease: None,
            flight: None,
            failure: None,
        };
        Self {
            peer,
            hold_off,
            state: Arc::new(Mutex::new(state)),
        }
    }

    /// The value. It waits only if there is none that can be used.
    pub async fn get<F: Fetch<T>>(&self, fetch: impl FnOnce() -> F) -> Outcome<T> {
        let passed = |time: Option<Instant>| time.is_some_and(|time| time <= Instant::now());
        let waiter = {
            let state = lock(&self.state);
            match state
                .lease
                .as_ref()
                .filter(|lease| !passed(lease.expires_at))
            {
                Some(lease) => {
                    let value = lease.value.clone();
                    if passed(lease.refresh_at) {
                        drop(self.join(state, fetch));
                    }
                    return Ok(value);
                }
                None => self.join(state, fetch)?,
            }
        };
        self.wait(waiter).await
    }

    /// The outcome of the fetch in progress, or else of the last one. It starts none.
    pub async fn settled(&self) -> Option<Outcome<T>> {
        let flight = match &*lock(&self.state) {
            State {
                flight: Some(flight),
                ..
            } if Arc::strong_count(flight) <= MAX_WAITERS => flight.clone(),
            State {
                failure: Some((error, _)),
                ..
            } => return Some(Err(error.clone())),
            State { lease, .. } => return lease.as_ref().map(|lease| Ok(lease.value.clone())),
        };
        Some(self.wait(flight).await)
    }

    /// Starts a fetch unless one is running or has just failed. A failure keeps the old value.
    pub fn refresh_in_background<F: Fetch<T>>(&self, fetch: impl FnOnce() -> F) {
        drop(self.join(lock(&self.state), fetch));
    }

    /// Forgets `value`, unless another has already replaced it.
    pub fn discard(&self, value: &Arc<T>) {
        lock(&self.state)
            .lease
            .take_if(|lease| Arc::ptr_eq(&lease.value, value));
    }

    /// Ends the hold-off after a failed fetch.
    pub fn forget_failure(&self) {
        lock(&self.state).failure = None;
    }

    async fn wait(&self, flight: Flight<T>) -> Outcome<T> {
        let mut receiver = (*flight).clone();
        let outcome = receiver
            .wait_for(Option::is_some)
            .await
            .ok()
            .and_then(|done| done.clone());
        outcome.unwrap_or_else(|| {
            Err(PeerError::Unreachable {
                peer: self.peer.clone(),
                cause: "the runtime is stopping".into(),
            })
        })
    }

    fn join<F: Fetch<T>>(
        &self,
        mut state: MutexGuard<'_, State<T>>,
        fetch: impl FnOnce() -> F,
    ) -> Result<Flight<T>, PeerError> {
        // A flight whose sender is gone died with its runtime.
        if let Some(flight) = state
            .flight
            .as_ref()
            .filter(|flight| flight.has_changed().is_ok())
        {
            if Arc::strong_count(flight) > MAX_WAITERS {
                return Err(PeerError::Busy {
                    peer: self.peer.clone(),
                });
            }
            return Ok(flight.clone());
        }
        if let Some((error, _)) = state
            .failure
            .as_ref()
            .filter(|(_, until)| Instant::now() < *until)
        {
            return Err(error.clone());
        }
        let (done, receiver) = watch::channel(None);
        let flight = state.flight.insert(Arc::new(receiver)).clone();
        drop(state);

        let (fetch, shared, hold_off) = (fetch(), self.state.clone(), self.hold_off);
        tokio::spawn(async move {
            let fetched = fetch.await;
            let mut state = lock(&shared);
            state.flight = None;
            state.failure = fetched
                .as_ref()
                .err()
                .map(|error| (error.clone(), Instant::now() + hold_off));
            let outcome = fetched.map(|lease| state.lease.insert(lease).value.clone());
            drop(state);
            done.send_replace(Some(outcome));
        });
        Ok(flight)
    }
}
