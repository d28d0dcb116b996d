//! The task that keeps a profile registered (TS 29.510 §5.2.2).

use std::{convert::Infallible, net::IpAddr, time::Duration};

use bytes::Bytes;
use http::{Method, StatusCode};
use serde_json::Value;
use tokio::{
    sync::watch,
    time::{Instant, sleep, sleep_until, timeout},
};

use super::{
    Nrf,
    profile::{Dialect, Profile, resolve},
};
use crate::{
    PeerError,
    limits::{
        DEREGISTER_TIMEOUT, MAX_HEARTBEAT, MAX_REGISTER_PAUSE, MIN_REGISTER_PAUSE, NRF_TIMEOUT,
        PROPOSED_HEARTBEAT,
    },
    route::{Call, JSON, Service},
};

/// Where a registration stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RegistrationState {
    /// We are not ready to be found.
    #[default]
    Waiting,
    /// We are ready, and the NRF has not accepted the profile, or has since stopped answering.
    Registering,
    /// The NRF has the profile.
    Registered,
    /// The task has ended.
    Stopped,
}

impl RegistrationState {
    /// The state's name in lower case, for status pages and labels.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Waiting => "waiting",
            Self::Registering => "registering",
            Self::Registered => "registered",
            Self::Stopped => "stopped",
        }
    }
}

/// A registration's state and history.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RegistrationStatus {
    /// Where it stands.
    pub state: RegistrationState,
    /// Why the latest registration failed, until one succeeds.
    pub last_error: Option<PeerError>,
    /// Registrations that the NRF accepted.
    pub registrations: u64,
    /// Heartbeats that the NRF accepted.
    pub heartbeats: u64,
    /// Registrations and heartbeats that failed.
    pub failures: u64,
}

/// The handle of a registration's task. When the last clone is dropped, the task deregisters.
#[derive(Clone, Debug)]
pub struct Registration {
    goal: watch::Sender<Goal>,
    status: watch::Receiver<RegistrationStatus>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Goal {
    Hidden,
    Listed,
    Stopped,
}

impl Registration {
    pub(super) fn start(nrf: Nrf, profile: Profile) -> Self {
        let (goal, goals) = watch::channel(Goal::Hidden);
        let (publisher, status) = watch::channel(RegistrationStatus::default());
        let path = format!("/nnrf-nfm/v1/nf-instances/{}", nrf.config().instance_id);
        tokio::spawn(
            Task {
                nrf,
                profile,
                path,
                dialect: Dialect::Standard,
                unresolved: false,
                status: publisher,
            }
            .run(goals),
        );
        Self { goal, status }
    }

    /// Registers when `ready` becomes true, and deregisters when it becomes false.
    ///
    /// Nothing gentler would stop callers: Open5GS's NRF ignores a change of `nfStatus`.
    pub fn set_ready(&self, ready: bool) {
        let wanted = if ready { Goal::Listed } else { Goal::Hidden };
        self.goal.send_if_modified(|goal| {
            *goal != Goal::Stopped && std::mem::replace(goal, wanted) != wanted
        });
    }

    /// The status now.
    pub fn status(&self) -> RegistrationStatus {
        self.status.borrow().clone()
    }

    /// The status as it changes.
    pub fn watch(&self) -> watch::Receiver<RegistrationStatus> {
        self.status.clone()
    }

    /// Deregisters and ends the task, within [`DEREGISTER_TIMEOUT`].
    pub async fn shutdown(&self) {
        self.goal.send_replace(Goal::Stopped);
        let mut status = self.watch();
        let stopped = status.wait_for(|status| status.state == RegistrationState::Stopped);
        drop(timeout(DEREGISTER_TIMEOUT, stopped).await);
    }
}

struct Task {
    nrf: Nrf,
    profile: Profile,
    path: String,
    dialect: Dialect,
    /// Whether our name had no address when it last needed one.
    unresolved: bool,
    status: watch::Sender<RegistrationStatus>,
}

impl Task {
    async fn run(mut self, mut goals: watch::Receiver<Goal>) {
        let role = self.nrf.config().nf_type.as_str();
        while is_listed_next(&mut goals).await {
            self.enter(RegistrationState::Registering);
            tokio::select! {
                never = self.stay_registered() => match never {},
                _ = goals.wait_for(|goal| *goal != Goal::Listed) => {}
            }
            // Even a registration that seemed to fail, or was cut short just now, may have arrived.
            let was_registered = self.status.borrow().state == RegistrationState::Registered;
            match self.deregister().await {
                _ if !was_registered => {}
                Ok(()) => tracing::info!(role, "deregistered from the NRF"),
                Err(error) => tracing::warn!(role, %error, "cannot deregister from the NRF"),
            }
            self.enter(RegistrationState::Waiting);
        }
        self.enter(RegistrationState::Stopped);
    }

    /// Any failed heartbeat leads to a new registration, which is harmless if the NRF still knows
    /// us. A restarted NRF does not always say 404: free5GC's refuses the token request instead.
    async fn stay_registered(&mut self) -> Infallible {
        let role = self.nrf.config().nf_type.as_str();
        let mut reported_at = None;
        loop {
            let period = self.register_until_accepted().await;
            let error = self.beat_until_failure(period).await;
            self.status.send_modify(|status| status.failures += 1);
            let heartbeats = Some(self.status.borrow().heartbeats);
            if std::mem::replace(&mut reported_at, heartbeats) != heartbeats {
                tracing::warn!(role, %error, "a heartbeat failed; registering with the NRF again");
            }
        }
    }

    async fn register_until_accepted(&mut self) -> Duration {
        let role = self.nrf.config().nf_type.as_str();
        let mut pause = MIN_REGISTER_PAUSE;
        loop {
            let result = self.register().await;
            let before = self.status.borrow().clone();
            match result {
                Ok(period) => {
                    if before.state != RegistrationState::Registered {
                        let (id, advertised) =
                            (self.nrf.config().instance_id, &self.profile.advertised);
                        tracing::info!(role, %id, %advertised, "registered with the NRF");
                    }
                    self.status.send_modify(|status| {
                        status.state = RegistrationState::Registered;
                        status.last_error = None;
                        status.registrations += 1;
                    });
                    return period;
                }
                Err(error) => {
                    if before.last_error.as_ref().map(std::mem::discriminant)
                        != Some(std::mem::discriminant(&error))
                    {
                        tracing::warn!(role, %error, "cannot register with the NRF; still trying");
                    }
                    self.status.send_modify(|status| {
                        status.state = RegistrationState::Registering;
                        status.last_error = Some(error);
                        status.failures += 1;
                    });
                }
            }
            sleep(jittered(pause)).await;
            pause = MAX_REGISTER_PAUSE.min(pause * 2);
        }
    }

    /// Registers, and returns the heartbeat period.
    async fn register(&mut self) -> Result<Duration, PeerError> {
        let mut reply = self.put().await?;
        // Only free5GC's NRF sends this member, and it always does.
        let is_free5gc = reply["customInfo"]["oauth2"].is_boolean();
        let dialect = if is_free5gc && self.profile.depends_on_dialect() {
            Dialect::Free5gc
        } else {
            Dialect::Standard
        };
        if dialect != self.dialect {
            // Its PUT merges, so the members that must go would otherwise stay.
            drop(self.deregister().await);
            self.dialect = dialect;
            reply = self.put().await?;
        }
        Ok(heartbeat_period(&reply).unwrap_or(PROPOSED_HEARTBEAT))
    }

    async fn resolve_our_name(&mut self) -> Option<IpAddr> {
        let name = self.profile.name_needing_address(self.dialect)?;
        let address = resolve(name, self.nrf.config().route.next_hop().host()).await;
        if !std::mem::replace(&mut self.unresolved, address.is_none()) && address.is_none() {
            tracing::warn!(
                name,
                "the advertised name does not resolve here, so Open5GS would ignore its port; advertise an address"
            );
        }
        address
    }

    async fn put(&mut self) -> Result<Value, PeerError> {
        let resolved = self.resolve_our_name().await;
        let config = self.nrf.config();
        let profile =
            self.profile
                .to_json(config.nf_type, config.instance_id, self.dialect, resolved);
        let call = self.call(Method::PUT, Some((JSON, profile.to_string().into())));
        // free5GC issues tokens only to functions that are already registered.
        let reply = self
            .nrf
            .call_without_token_first("the registration", &call, Instant::now() + NRF_TIMEOUT)
            .await?;
        let reply: Value = serde_json::from_slice(&reply).unwrap_or_default();
        let tokens = &self.nrf.0.tokens;
        if let Some(demanded) = reply["customInfo"]["oauth2"].as_bool() {
            tokens.set_demanded(demanded);
        }
        tokens.forget_failures();
        Ok(reply)
    }

    async fn beat_until_failure(&self, mut period: Duration) -> PeerError {
        const PATCH: &[u8] = br#"[{"op":"replace","path":"/nfStatus","value":"REGISTERED"}]"#;
        let call = self.call(
            Method::PATCH,
            Some(("application/json-patch+json", Bytes::from_static(PATCH))),
        );
        let mut sent_at = Instant::now();
        loop {
            // Early, because Open5GS drops a function that is one second late.
            sleep_until(sent_at + period * 2 / 3).await;
            sent_at = Instant::now();
            match self
                .nrf
                .call("a heartbeat", &call, sent_at + NRF_TIMEOUT)
                .await
            {
                Ok(reply) => {
                    let reply = serde_json::from_slice(&reply).unwrap_or_default();
                    period = heartbeat_period(&reply).unwrap_or(period);
                    self.status.send_modify(|status| status.heartbeats += 1);
                }
                Err(error) => return error,
            }
        }
    }

    async fn deregister(&self) -> Result<(), PeerError> {
        let call = self.call(Method::DELETE, None);
        match self
            .nrf
            .call(
                "the deregistration",
                &call,
                Instant::now() + DEREGISTER_TIMEOUT,
            )
            .await
        {
            Ok(_)
            | Err(PeerError::Refused {
                status: StatusCode::NOT_FOUND,
                ..
            }) => Ok(()),
            Err(error) => Err(error),
        }
    }

    fn call(&self, method: Method, content: Option<(&'static str, Bytes)>) -> Call<'_> {
        Call {
            service: Service::MANAGEMENT,
            method,
            path: &self.path,
            content,
        }
    }

    fn enter(&self, state: RegistrationState) {
        self.status.send_modify(|status| status.state = state);
    }
}

/// Waits until we are to be listed, or returns false if we never will be again.
async fn is_listed_next(goals: &mut watch::Receiver<Goal>) -> bool {
    let next = goals.wait_for(|goal| *goal != Goal::Hidden).await;
    let listed = next.is_ok_and(|goal| *goal == Goal::Listed);
    // The last goal stays readable after its handles are dropped.
    listed && goals.has_changed().is_ok()
}

fn heartbeat_period(profile: &Value) -> Option<Duration> {
    let seconds = profile["heartBeatTimer"]
        .as_u64()
        .filter(|seconds| *seconds > 0)?;
    Some(Duration::from_secs(seconds).min(MAX_HEARTBEAT))
}

/// From half of `pause` to all of it, so that replicas do not return to a restarted NRF in step.
fn jittered(pause: Duration) -> Duration {
    let mut random = [0];
    // Without randomness the pause is merely the shortest one.
    let _ = aws_lc_rs::rand::fill(&mut random);
    pause / 2 + pause * u32::from(random[0]) / 512
}
