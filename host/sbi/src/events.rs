//! Tells the core's UDM of successful authentications (TS 29.503 5.4.2.3).

use std::sync::Arc;
use std::time::SystemTime;

use bytes::Bytes;
use serde_json::json;

use crate::Server;
use crate::failure::{Failure, Kind};
use crate::settings::{AuthEvents, Dialect};
use crate::vectors::remote;

impl Server {
    /// Reports an authentication that this AUSF judged.
    pub(crate) async fn report_success(
        self: &Arc<Self>,
        dialect: Dialect,
        supi: &str,
        auth_type: &str,
        network: &str,
    ) -> Result<(), Failure> {
        if self.peers.udm.is_none() || self.settings.udm.auth_events == AuthEvents::Off {
            return Ok(());
        }
        let event = json!({
            "nfInstanceId": self.peers.ausf_id.to_string(),
            "success": true,
            "timeStamp": humantime::format_rfc3339_millis(SystemTime::now()).to_string(),
            "authType": auth_type,
            "servingNetworkName": network,
        });
        Box::pin(self.pass_on_event(dialect, supi, event.to_string().into())).await
    }

    /// Sends an `AuthEvent`, as firmly as the settings and the caller's core demand.
    pub(crate) async fn pass_on_event(
        self: &Arc<Self>,
        dialect: Dialect,
        supi: &str,
        event: Bytes,
    ) -> Result<(), Failure> {
        match (self.settings.udm.auth_events, dialect) {
            (AuthEvents::Off, _) => Ok(()),
            // Open5GS's UDM answers the registration that follows with 404 unless it has met the
            // phone. Failing now, with 503, lets the phone try again instead.
            (AuthEvents::Required, _) | (AuthEvents::Auto, Dialect::Open5gs) => {
                self.send_event(supi, event).await
            }
            // The caller may need it, and may not.
            (AuthEvents::Auto, Dialect::Auto) => {
                self.send_event_or_log(supi, event).await;
                Ok(())
            }
            (AuthEvents::BestEffort | AuthEvents::Auto, _) => {
                match self.background.clone().try_acquire_owned() {
                    Ok(place) => {
                        let (server, supi) = (self.clone(), supi.to_owned());
                        tokio::spawn(async move {
                            server.send_event_or_log(&supi, event).await;
                            drop(place);
                        });
                    }
                    Err(_) => self.record(
                        "auth-event",
                        &Kind::AuthEvent.with("too many wait for the UDM"),
                    ),
                }
                Ok(())
            }
        }
    }

    async fn send_event_or_log(&self, supi: &str, event: Bytes) {
        if let Err(failure) = self.send_event(supi, event).await {
            self.record("auth-event", &failure);
        }
    }

    async fn send_event(&self, supi: &str, event: Bytes) -> Result<(), Failure> {
        let Some(udm) = &self.peers.udm else {
            return Ok(());
        };
        let reason = match udm.auth_event(supi, event).await {
            Ok(response) if response.status().is_success() => return Ok(()),
            Ok(response) if response.status() == 404 => {
                format!(
                    "{}; is the subscriber in the core's own database too?",
                    remote::describe(&response).1
                )
            }
            Ok(response) => remote::describe(&response).1,
            Err(error) => error.to_string(),
        };
        Err(Kind::AuthEvent.with(format!("the authentication event was not taken: {reason}")))
    }
}
