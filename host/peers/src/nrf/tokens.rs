//! Access tokens that we obtain (TS 29.510 §5.4.2).

use std::{
    collections::HashMap,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use bytes::Bytes;
use http::{HeaderValue, Method, Request, Response, StatusCode, header::AUTHORIZATION};
use serde::Deserialize;
use tokio::time::{Instant, timeout_at};

use super::{NrfConfig, OAuth2, success};
use crate::{
    Client, PeerError,
    cached::{Cached, Fetch, Lease},
    limits::{
        DEFAULT_TOKEN_LIFETIME, MAX_TOKEN_BYTES, MAX_TOKEN_LIFETIME, MIN_TOKEN_DISCARD_GAP,
        NRF_HOLD_OFF, NRF_TIMEOUT,
    },
    route::{Call, Service},
    sync::lock,
};

pub(super) struct Tokens {
    client: Client,
    config: NrfConfig,
    demanded: AtomicBool,
    /// By target type and scope. The keys are this crate's constants, so the map stays small.
    slots: Mutex<HashMap<(&'static str, &'static str), Arc<Slot>>>,
}

struct Slot {
    service: Service,
    /// The whole value of the Authorization header.
    token: Cached<HeaderValue>,
    discarded_at: Mutex<Option<Instant>>,
    failing: AtomicBool,
}

#[derive(Deserialize)]
struct AccessTokenRsp {
    access_token: String,
    expires_in: Option<u64>,
}

impl Tokens {
    pub fn new(client: Client, config: NrfConfig) -> Self {
        Self {
            client,
            config,
            demanded: AtomicBool::new(false),
            slots: Mutex::default(),
        }
    }

    pub fn in_use(&self) -> bool {
        match self.config.oauth2 {
            OAuth2::Auto => self.demanded.load(Relaxed),
            mode => mode == OAuth2::On,
        }
    }

    /// Records what the NRF says about itself.
    pub fn set_demanded(&self, demanded: bool) {
        if self.demanded.swap(demanded, Relaxed) == demanded {
            return;
        }
        if demanded && self.config.oauth2 == OAuth2::Off {
            tracing::warn!("the NRF demands access tokens, but obtaining them is switched off");
        } else {
            tracing::info!(demanded, "the NRF stated whether it demands access tokens");
        }
    }

    /// Lets the next call ask for a token at once, though the last request for one failed.
    pub fn forget_failures(&self) {
        lock(&self.slots)
            .values()
            .for_each(|slot| slot.token.forget_failure());
    }

    /// Sends a request with a token for `service`, and once more with a new token after a 401.
    pub async fn send(
        &self,
        service: Service,
        request: impl Fn() -> Result<Request<Bytes>, PeerError>,
        deadline: Instant,
    ) -> Result<Response<Bytes>, PeerError> {
        let slot = self.slot(service);
        let send = |token: &HeaderValue| {
            let mut request = request()?;
            request.headers_mut().insert(AUTHORIZATION, token.clone());
            Ok(self.client.send_by(request, deadline))
        };
        let token = self.token(&slot, deadline).await?;
        let response = send(&token)?.await?;
        if response.status() != StatusCode::UNAUTHORIZED {
            return Ok(response);
        }
        slot.discard(&token);
        let fresh = self.token(&slot, deadline).await?;
        if Arc::ptr_eq(&token, &fresh) {
            Ok(response)
        } else {
            send(&fresh)?.await
        }
    }

    fn slot(&self, service: Service) -> Arc<Slot> {
        let new = || Slot {
            service,
            token: Cached::new(self.config.route.peer(), NRF_HOLD_OFF),
            discarded_at: Mutex::default(),
            failing: AtomicBool::new(false),
        };
        lock(&self.slots)
            .entry((service.nf_type, service.name))
            .or_insert_with(|| new().into())
            .clone()
    }

    async fn token(
        &self,
        slot: &Arc<Slot>,
        deadline: Instant,
    ) -> Result<Arc<HeaderValue>, PeerError> {
        timeout_at(deadline, slot.token.get(|| self.fetch(slot.clone())))
            .await
            .map_err(|_| PeerError::Timeout {
                peer: self.config.route.peer(),
            })?
    }

    fn fetch(&self, slot: Arc<Slot>) -> impl Fetch<HeaderValue> + use<> {
        let (client, config) = (self.client.clone(), self.config.clone());
        async move {
            let result = request_token(&client, &config, slot.service).await;
            let scope = slot.service.name;
            match (&result, slot.failing.swap(result.is_err(), Relaxed)) {
                (Err(error), false) => {
                    tracing::warn!(scope, %error, "cannot obtain an access token")
                }
                (Ok(_), true) => tracing::info!(scope, "obtained an access token again"),
                _ => {}
            }
            result
        }
    }
}

impl Slot {
    fn discard(&self, token: &Arc<HeaderValue>) {
        let mut discarded_at = lock(&self.discarded_at);
        if discarded_at.is_none_or(|time| time.elapsed() >= MIN_TOKEN_DISCARD_GAP) {
            *discarded_at = Some(Instant::now());
            self.token.discard(token);
        }
    }
}

async fn request_token(
    client: &Client,
    config: &NrfConfig,
    service: Service,
) -> Result<Lease<HeaderValue>, PeerError> {
    const WHAT: &str = "a token request";
    let NrfConfig {
        route,
        nf_type,
        instance_id,
        ..
    } = config;
    let form = format!(
        "grant_type=client_credentials&nfInstanceId={instance_id}&nfType={nf_type}&targetNfType={}&scope={}",
        service.nf_type, service.name,
    );
    let call = Call {
        service: Service::TOKENS,
        method: Method::POST,
        path: "/oauth2/token",
        content: Some(("application/x-www-form-urlencoded", form.into())),
    };
    let asked_at = Instant::now();
    let response = client
        .send_by(route.request(*nf_type, &call)?, asked_at + NRF_TIMEOUT)
        .await?;
    let malformed = || PeerError::Malformed {
        peer: route.peer(),
        what: WHAT,
    };
    let granted: AccessTokenRsp =
        serde_json::from_slice(&success(route, WHAT, response)?).map_err(|_| malformed())?;
    if !(1..=MAX_TOKEN_BYTES).contains(&granted.access_token.len()) {
        return Err(malformed());
    }
    let mut header = HeaderValue::try_from(format!("Bearer {}", granted.access_token))
        .map_err(|_| malformed())?;
    header.set_sensitive(true);
    let lifetime = granted
        .expires_in
        .filter(|seconds| *seconds > 0)
        .map_or(DEFAULT_TOKEN_LIFETIME, Duration::from_secs)
        .min(MAX_TOKEN_LIFETIME);
    // The second half of a token's life rides out an absent NRF. The last part is left unused, so
    // that no token expires on its way.
    Ok(Lease {
        value: Arc::new(header),
        refresh_at: Some(asked_at + lifetime / 2),
        expires_at: Some(asked_at + lifetime * 19 / 20),
    })
}
