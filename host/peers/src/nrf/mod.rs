//! One network function's dealings with the NRF (TS 29.510).

mod profile;
mod registration;
mod tokens;

use std::{fmt, sync::Arc};

use bytes::Bytes;
use http::{Response, StatusCode};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::time::Instant;

use self::tokens::Tokens;
pub use self::{
    profile::Profile,
    registration::{Registration, RegistrationState, RegistrationStatus},
};
use crate::{Client, InstanceId, NfType, PeerError, Route, error::excerpt, route::Call};

/// Whether our calls carry access tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OAuth2 {
    /// Once the NRF asks for them, by `customInfo.oauth2` or by answering 401.
    #[default]
    Auto,
    /// Always.
    On,
    /// Never.
    Off,
}

/// Where the NRF is, and who we are to it.
#[derive(Clone, Debug)]
pub struct NrfConfig {
    /// The way to the NRF.
    pub route: Route,
    /// Our role.
    pub nf_type: NfType,
    /// Our id in that role.
    pub instance_id: InstanceId,
    /// Whether to obtain access tokens.
    pub oauth2: OAuth2,
}

/// The NRF, as one of our roles sees it. Clones share the tokens.
#[derive(Clone)]
pub struct Nrf(Arc<Shared>);

struct Shared {
    client: Client,
    config: NrfConfig,
    tokens: Tokens,
}

impl Nrf {
    /// Sends nothing, and starts no task.
    pub fn new(client: Client, config: NrfConfig) -> Self {
        Self(Arc::new(Shared {
            tokens: Tokens::new(client.clone(), config.clone()),
            client,
            config,
        }))
    }

    /// Starts the task that keeps `profile` registered, on the current runtime.
    ///
    /// It sends nothing until [`Registration::set_ready`].
    pub fn register(&self, profile: Profile) -> Registration {
        Registration::start(self.clone(), profile)
    }

    /// The settings that it was made with.
    pub fn config(&self) -> &NrfConfig {
        &self.0.config
    }

    /// Whether calls carry access tokens at present.
    pub fn uses_tokens(&self) -> bool {
        self.0.tokens.in_use()
    }

    /// Sends `call` to any peer, with a token if tokens are in use.
    pub(crate) async fn send(
        &self,
        route: &Route,
        call: &Call<'_>,
        deadline: Instant,
    ) -> Result<Response<Bytes>, PeerError> {
        let request = || route.request(self.config().nf_type, call);
        if self.uses_tokens() {
            self.0.tokens.send(call.service, request, deadline).await
        } else {
            self.0.client.send_by(request()?, deadline).await
        }
    }

    /// Calls the NRF itself, and returns the body of a success.
    pub(crate) async fn call(
        &self,
        what: &'static str,
        call: &Call<'_>,
        deadline: Instant,
    ) -> Result<Bytes, PeerError> {
        if !self.uses_tokens() {
            return self.call_without_token_first(what, call, deadline).await;
        }
        let route = &self.config().route;
        success(route, what, self.send(route, call, deadline).await?)
    }

    /// Like [`call`](Self::call), but obtains a token only if the NRF answers 401.
    async fn call_without_token_first(
        &self,
        what: &'static str,
        call: &Call<'_>,
        deadline: Instant,
    ) -> Result<Bytes, PeerError> {
        let Shared {
            client,
            config,
            tokens,
        } = &*self.0;
        let request = || config.route.request(config.nf_type, call);
        let mut response = client.send_by(request()?, deadline).await?;
        if response.status() == StatusCode::UNAUTHORIZED && config.oauth2 != OAuth2::Off {
            response = tokens.send(call.service, request, deadline).await?;
            tokens.set_demanded(true);
        }
        success(&config.route, what, response)
    }
}

/// The body of a 2xx response, or the NRF's reason for any other.
fn success(
    route: &Route,
    what: &'static str,
    response: Response<Bytes>,
) -> Result<Bytes, PeerError> {
    let status = response.status();
    if status.is_success() {
        return Ok(response.into_body());
    }
    // The members of ProblemDetails and of AccessTokenErr that explain.
    let problem: Value = serde_json::from_slice(response.body()).unwrap_or_default();
    let reasons = ["cause", "title", "detail", "error", "error_description"];
    let reasons: Vec<_> = reasons
        .iter()
        .filter_map(|name| problem[name].as_str())
        .collect();
    Err(PeerError::Refused {
        peer: route.peer(),
        what,
        status,
        detail: excerpt(reasons.join("; ")),
    })
}

impl fmt::Debug for Nrf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Nrf").field(self.config()).finish()
    }
}
