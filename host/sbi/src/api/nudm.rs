//! Nudm_UEAuthentication (TS 29.503 5.4.2), for a stock AUSF or another Corekeep.

use std::borrow::Cow;

use corekeep_aka::{Identity, Method, Supi};
use corekeep_wire::auth::{Delivery, Handover, Reply, Vector, VectorKeys};
use corekeep_wire::codec;
use http::StatusCode;
use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Call;
use super::json::{self, Hex, JSON, Response, Resynchronization, Text};
use super::nausf::auth_type;
use crate::failure::{Failure, Kind};
use crate::vectors::VectorRequest;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct AuthenticationInfoRequest<'a> {
    #[serde(borrow)]
    serving_network_name: Option<Text<'a>>,
    #[serde(borrow)]
    resynchronization_info: Option<Resynchronization<'a>>,
    #[serde(borrow)]
    corekeep_ticket: Option<Text<'a>>,
}

impl AuthenticationInfoRequest<'_> {
    /// `ausfInstanceId` is mandatory too, but nothing here needs it and free5GC sends it empty.
    pub(super) fn check<'a>(&'a self, identity: &'a str) -> Result<VectorRequest<'a>, Failure> {
        VectorRequest::new(
            identity,
            json::required("servingNetworkName", self.serving_network_name.as_deref())?,
            self.resynchronization_info
                .as_ref()
                .map(Resynchronization::check)
                .transpose()?,
        )
    }
}

/// The mandatory members of an `AuthEvent`. Only they are passed on and repeated.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct AuthEvent {
    nf_instance_id: Option<String>,
    success: Option<bool>,
    time_stamp: Option<String>,
    auth_type: Option<String>,
    serving_network_name: Option<String>,
}

impl Call<'_> {
    pub(super) async fn generate_auth_data(&self, who: &str) -> Result<Response, Failure> {
        let (identity, info) = (
            unescape(who)?,
            json::parse::<AuthenticationInfoRequest>(&self.body)?,
        );
        let request = info.check(&identity)?;
        let ticket = info.corekeep_ticket.as_deref();
        let ticket = ticket
            .map(|text| json::base64_member("corekeepTicket", text))
            .transpose()?;
        let delivery = match &ticket {
            Some(bytes) => Delivery::Peer(json::opaque("corekeepTicket", bytes)?),
            None => Delivery::Export,
        };
        let replied = self
            .server
            .local_vector(&self.server.enclave()?, &request, delivery)
            .await?;
        let Reply::Vector { eap, vector, .. } = replied.read()? else {
            return Err(Kind::Internal.into());
        };
        let method = if eap {
            Method::EapAkaPrime
        } else {
            Method::FiveGAka
        };
        self.server.metrics.challenged(method.as_str());
        let result = match vector {
            Handover::Clear(vector) => {
                json!({ "authType": auth_type(method), "supi": vector.supi, "authenticationVector": clear(&vector) })
            }
            Handover::Sealed(parcel) => {
                json!({ "authType": auth_type(method), "corekeepSealedVector": json::to_base64(&codec::encode(&parcel)) })
            }
        };
        Ok(json::respond(StatusCode::OK, JSON, &result))
    }

    /// Corekeep keeps no events. It passes them to the UDM that holds the rest of the subscription.
    pub(super) async fn auth_event(&self, who: &str) -> Result<Response, Failure> {
        let (supi, event) = self.read_event(who)?;
        if self.server.peers.udm.is_some() {
            let body = serde_json::to_vec(&event).map_err(|_| Kind::Internal)?;
            self.server
                .pass_on_event(self.dialect(), supi.as_str(), body.into())
                .await?;
        }
        let location = self.url(format_args!(
            "/nudm-ueau/v1/{who}/auth-events/{:016x}",
            rand::random::<u64>()
        ));
        Ok(json::created(JSON, &location, &event))
    }

    pub(super) fn remove_auth_event(&self, who: &str) -> Result<Response, Failure> {
        self.read_event(who).map(|_| json::no_content())
    }

    fn read_event(&self, who: &str) -> Result<(Supi, AuthEvent), Failure> {
        let Identity::Supi(supi) = Identity::parse(&unescape(who)?)? else {
            return Err(Kind::BadIdentity.with("an event names a SUPI, not a SUCI"));
        };
        let mut event: AuthEvent = json::parse(&self.body)?;
        json::required("nfInstanceId", event.nf_instance_id.as_ref())?;
        json::required("timeStamp", event.time_stamp.as_ref())?;
        json::required("authType", event.auth_type.as_ref())?;
        json::required("servingNetworkName", event.serving_network_name.as_ref())?;
        // Generated Go clients leave out a member that is false.
        event.success.get_or_insert(false);
        Ok((supi, event))
    }
}

pub(super) fn unescape(segment: &str) -> Result<Cow<'_, str>, Failure> {
    percent_decode_str(segment)
        .decode_utf8()
        .map_err(|_| Kind::BadIdentity.into())
}

fn clear(vector: &Vector<'_>) -> Value {
    let (rand, autn) = (Hex(&vector.rand), Hex(&vector.autn));
    match &vector.keys {
        VectorKeys::Aka { xres_star, kausf } => json!({
            "avType": "5G_HE_AKA", "rand": rand, "autn": autn, "xresStar": Hex(xres_star), "kausf": Hex(kausf),
        }),
        VectorKeys::Eap {
            xres,
            ck_prime,
            ik_prime,
        } => json!({
            "avType": "EAP_AKA_PRIME", "rand": rand, "autn": autn,
            "xres": Hex(xres), "ckPrime": Hex(ck_prime), "ikPrime": Hex(ik_prime),
        }),
    }
}
