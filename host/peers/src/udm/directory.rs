//! The UDMs that the NRF knows, and the choice among them.
//!
//! A list is used until a better one arrives. An absent NRF, or one that has restarted and knows
//! nobody yet, therefore stops no authentication.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use bytes::Bytes;
use http::{Method, Response};
use tokio::time::{Instant, timeout_at};

use super::search_result::{Found, SearchResult};
use crate::{
    ApiRoot, InstanceId, Nrf, PeerError, Route,
    cached::{Cached, Fetch, Lease},
    limits::{NRF_HOLD_OFF, NRF_TIMEOUT, UDM_PENALTY},
    route::{Call, Service},
    sync::lock,
};

type Answer = Result<Response<Bytes>, PeerError>;
type List = Vec<Arc<Instance>>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Vector,
    Event,
}

pub(super) struct Directory {
    search: Arc<Search>,
    list: Cached<List>,
    /// When a failure last made us ask the NRF ahead of time.
    doubted_at: Mutex<Option<Instant>>,
}

struct Search {
    nrf: Nrf,
    skip: Vec<InstanceId>,
    scp: Option<ApiRoot>,
    /// The last list, whose instances keep their health in the next.
    previous: Mutex<List>,
    failing: AtomicBool,
}

struct Instance {
    found: Found,
    route: Route,
    /// Set by a failure and cleared by a success. Until that time the instance is tried last.
    shunned_until: Mutex<Option<Instant>>,
}

impl Directory {
    pub fn new(nrf: Nrf, mut skip: Vec<InstanceId>, scp: Option<ApiRoot>) -> Self {
        skip.push(nrf.config().instance_id);
        let list = Cached::new(nrf.config().route.peer(), NRF_HOLD_OFF);
        let search = Search {
            nrf,
            skip,
            scp,
            previous: Mutex::default(),
            failing: AtomicBool::new(false),
        };
        Self {
            search: Arc::new(search),
            list,
            doubted_at: Mutex::default(),
        }
    }

    /// Tries the known UDMs, and then any others that the NRF knows by now.
    ///
    /// Both operations may be repeated: the cost is a skipped SQN or an event recorded twice.
    pub async fn send(&self, purpose: Purpose, call: &Call<'_>, deadline: Instant) -> Answer {
        let known = timeout_at(deadline, self.list.get(|| self.fetch()))
            .await
            .map_err(|_| PeerError::Timeout {
                peer: self.search.nrf.config().route.peer(),
            })??;
        let was_healthy = known
            .iter()
            .any(|instance| lock(&instance.shunned_until).is_none());
        let failure = match self.try_each(&known, purpose, call, deadline).await {
            Ok(answer) => return answer,
            Err(failure) => failure,
        };
        // A UDM that has just failed may have moved. One that had failed before is not worth
        // holding every caller up for a slow NRF.
        if !was_healthy {
            return failure;
        }
        match timeout_at(deadline, self.list.settled()).await {
            Ok(Some(Ok(fresh))) => {
                let is_new =
                    |instance: &&Arc<Instance>| !known.iter().any(|old| Arc::ptr_eq(old, instance));
                let new: List = fresh.iter().filter(is_new).cloned().collect();
                if new.is_empty() {
                    return failure;
                }
                self.try_each(&new, purpose, call, deadline)
                    .await
                    .unwrap_or_else(|failure| failure)
            }
            Ok(Some(Err(error @ PeerError::NoUdm { .. }))) => Err(error),
            _ => failure,
        }
    }

    /// `Ok` is an answer that another UDM would not improve. `Err` is the last UDM's failure.
    async fn try_each(
        &self,
        list: &List,
        purpose: Purpose,
        call: &Call<'_>,
        deadline: Instant,
    ) -> Result<Answer, Answer> {
        let nrf = &self.search.nrf;
        let mut untried: Vec<_> = list.iter().collect();
        // An event that any other UDM took would be reported as delivered, and be of no use.
        if purpose == Purpose::Event && untried.iter().any(|instance| instance.found.serves_amf) {
            untried.retain(|instance| instance.found.serves_amf);
        }
        let mut failure = Err(PeerError::NoUdm {
            peer: nrf.config().route.peer(),
        });
        while !untried.is_empty() {
            let instance = untried.remove(
                untried
                    .iter()
                    .position(|instance| instance.admits())
                    .unwrap_or(0),
            );
            let now = Instant::now();
            let left = deadline.saturating_duration_since(now);
            let share = if untried.is_empty() { left } else { left / 2 };
            let answer = nrf.send(&instance.route, call, now + share).await;
            if !instance.judge(&answer) {
                return Ok(answer);
            }
            failure = answer;
            self.doubt();
            if Instant::now() >= deadline {
                break;
            }
        }
        Err(failure)
    }

    fn doubt(&self) {
        let mut doubted_at = lock(&self.doubted_at);
        if doubted_at.is_none_or(|time| time.elapsed() >= NRF_HOLD_OFF) {
            *doubted_at = Some(Instant::now());
            self.list.refresh_in_background(|| self.fetch());
        }
    }

    fn fetch(&self) -> impl Fetch<List> + use<> {
        let search = self.search.clone();
        async move {
            let result = search.run().await;
            match (&result, search.failing.swap(result.is_err(), Relaxed)) {
                (Err(error), false) => tracing::warn!(%error, "cannot discover a UDM"),
                (Ok(_), true) => tracing::info!("UDM discovery works again"),
                _ => {}
            }
            result
        }
    }
}

impl Search {
    async fn run(&self) -> Result<Lease<List>, PeerError> {
        const WHAT: &str = "the search for a UDM";
        let config = self.nrf.config();
        // With `service-names` the NRF would leave out nudm-uecm, which marks the AMF's choice.
        let path = format!(
            "/nnrf-disc/v1/nf-instances?target-nf-type=UDM&requester-nf-type={}&requester-nf-instance-id={}",
            config.nf_type, config.instance_id,
        );
        let call = Call {
            service: Service::DISCOVERY,
            method: Method::GET,
            path: &path,
            content: None,
        };
        let body = self
            .nrf
            .call(WHAT, &call, Instant::now() + NRF_TIMEOUT)
            .await?;
        let peer = config.route.peer();
        let Some(result) = SearchResult::parse(&body, &self.skip) else {
            return Err(PeerError::Malformed { peer, what: WHAT });
        };
        if result.udms.is_empty() {
            return Err(PeerError::NoUdm { peer });
        }
        let mut previous = lock(&self.previous);
        if !previous
            .iter()
            .map(|instance| &instance.found)
            .eq(&result.udms)
        {
            let udms: Vec<_> = result.udms.iter().map(|found| &found.root).collect();
            tracing::info!(?udms, "discovered UDMs");
        }
        let instance = |found: Found| match previous.iter().find(|instance| instance.found == found)
        {
            Some(instance) => instance.clone(),
            None => Arc::new(Instance::new(found, self.scp.clone())),
        };
        let list: List = result.udms.into_iter().map(instance).collect();
        previous.clone_from(&list);
        Ok(Lease {
            value: Arc::new(list),
            refresh_at: Some(Instant::now() + result.validity),
            expires_at: None,
        })
    }
}

impl Instance {
    fn new(found: Found, scp: Option<ApiRoot>) -> Self {
        let route = match scp {
            Some(scp) => Route::Scp {
                scp,
                target: Some(found.root.clone()),
            },
            None => Route::Direct(found.root.clone()),
        };
        Self {
            found,
            route,
            shunned_until: Mutex::default(),
        }
    }

    /// Whether a call should go here. When a penalty ends, one call is let through as a probe.
    fn admits(&self) -> bool {
        match &mut *lock(&self.shunned_until) {
            None => true,
            Some(until) if Instant::now() < *until => false,
            Some(until) => {
                *until = Instant::now() + UDM_PENALTY;
                true
            }
        }
    }

    /// Records what `answer` says about this instance's health, and returns whether it failed.
    fn judge(&self, answer: &Answer) -> bool {
        let failed = match answer {
            // Open5GS's SCP answers 500 for a peer that it cannot reach.
            Ok(response) => match response.status().as_u16() {
                500 => matches!(self.route, Route::Scp { .. }),
                status => (502..=504).contains(&status),
            },
            Err(
                PeerError::Busy { peer }
                | PeerError::Timeout { peer }
                | PeerError::Unreachable { peer, .. }
                | PeerError::Broken { peer, .. },
            ) if *peer == self.route.peer() => true,
            // The NRF withheld a token, or the fault lies with this one call.
            Err(_) => return false,
        };
        let until = failed.then(|| Instant::now() + UDM_PENALTY);
        let had_failed = std::mem::replace(&mut *lock(&self.shunned_until), until).is_some();
        let udm = &self.found.root;
        match answer {
            _ if failed == had_failed => {}
            _ if !failed => tracing::info!(%udm, "a UDM works again"),
            Ok(response) => {
                tracing::warn!(%udm, status = response.status().as_u16(), "a UDM is failing")
            }
            Err(error) => tracing::warn!(%udm, %error, "a UDM is failing"),
        }
        failed
    }
}
