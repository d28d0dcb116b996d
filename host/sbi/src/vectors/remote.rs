//! The AUSF role alone: asks another UDM for the vector (TS 29.503 5.4.2.2).

use std::sync::Arc;

use bytes::Bytes;
use corekeep_aka::Identity;
use corekeep_wire::auth::{Call, Handover, Reply, Vector, VectorKeys};
use corekeep_wire::codec;
use http::Response;
use serde::Deserialize;
use serde_json::json;

use super::VectorRequest;
use crate::Server;
use crate::api::json::{Hex, from_base64, hex_bytes, to_base64};
use crate::enclave::{Enclave, Replied};
use crate::failure::{Failure, Kind};

/// The most characters of a UDM's cause that are repeated.
const MAX_CAUSE_LEN: usize = 48;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct AuthenticationInfoResult {
    authentication_vector: Option<AuthenticationVector>,
    supi: Option<String>,
    corekeep_sealed_vector: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AuthenticationVector {
    av_type: String,
    rand: String,
    autn: String,
    xres_star: Option<String>,
    kausf: Option<String>,
    xres: Option<String>,
    ck_prime: Option<String>,
    ik_prime: Option<String>,
}

impl Server {
    pub(super) async fn remote_challenge(
        &self,
        enclave: &Arc<Enclave>,
        request: &VectorRequest<'_>,
        eap_id: u8,
    ) -> Result<Replied, Failure> {
        let udm = self.peers.udm.as_ref().ok_or(Kind::Udm)?;
        // A stock UDM ignores the ticket. A Corekeep one seals the vector to it.
        let ticket = enclave.call(&Call::Ticket).await?;
        let Reply::Ticket(ticket) = ticket.read()? else {
            return Err(Kind::Internal.into());
        };
        let mut body = json!({
            "servingNetworkName": request.network,
            "ausfInstanceId": self.peers.ausf_id.to_string(),
            "corekeepTicket": to_base64(&codec::encode(&ticket)),
        });
        if let Some(resync) = &request.resync {
            body["resynchronizationInfo"] =
                json!({ "rand": Hex(&resync.rand), "auts": Hex(&resync.auts) });
        }
        // A stock UDM does not take the bare IMSI that an older AMF sends.
        let supi = match Identity::parse(request.identity)? {
            Identity::Supi(supi) => Some(supi),
            Identity::Suci(_) => None,
        };
        let identity = supi.as_ref().map_or(request.identity, |supi| supi.as_str());
        let response = udm
            .generate_auth_data(identity, body.to_string().into())
            .await?;
        if !response.status().is_success() {
            return Err(refusal(&response));
        }

        let malformed = || Kind::Udm.with("the UDM's answer holds no usable vector");
        let result: AuthenticationInfoResult =
            serde_json::from_slice(response.body()).map_err(|_| malformed())?;
        let (parcel, mut xres);
        let vector = match &result.corekeep_sealed_vector {
            Some(sealed) => {
                parcel = from_base64(sealed).ok_or_else(malformed)?;
                Handover::Sealed(codec::decode(&parcel).map_err(|_| malformed())?)
            }
            None => {
                xres = [0; 32];
                Handover::Clear(
                    result
                        .vector(identity, request.network, &mut xres)
                        .ok_or_else(malformed)?,
                )
            }
        };
        let replied = enclave.call(&Call::Adopt { vector, eap_id }).await?;
        match replied.read() {
            Err(failure) if matches!(failure.kind, Kind::BadIdentity | Kind::Internal) => {
                Err(malformed())
            }
            _ => Ok(replied),
        }
    }
}

impl AuthenticationInfoResult {
    /// `identity` stands in for the SUPI, which a UDM leaves out when it was given one.
    pub(crate) fn vector<'a>(
        &'a self,
        identity: &'a str,
        network: &'a str,
        xres: &'a mut [u8; 32],
    ) -> Option<Vector<'a>> {
        let vector = self.authentication_vector.as_ref()?;
        let keys = match vector.av_type.as_str() {
            "5G_HE_AKA" => VectorKeys::Aka {
                xres_star: hex_bytes(vector.xres_star.as_ref()?)?,
                kausf: hex_bytes(vector.kausf.as_ref()?)?,
            },
            "EAP_AKA_PRIME" => VectorKeys::Eap {
                xres: base16ct::mixed::decode(vector.xres.as_ref()?, xres).ok()?,
                ck_prime: hex_bytes(vector.ck_prime.as_ref()?)?,
                ik_prime: hex_bytes(vector.ik_prime.as_ref()?)?,
            },
            _ => return None,
        };
        let supi = self.supi.as_deref().unwrap_or(identity);
        Some(Vector {
            supi,
            network,
            rand: hex_bytes(&vector.rand)?,
            autn: hex_bytes(&vector.autn)?,
            keys,
        })
    }
}

/// Passes on only a refusal that the UDM says is about the subscriber. A bare 404 may as well come
/// from a proxy or from a UDM that is starting, and must not reach the phone.
fn refusal(response: &Response<Bytes>) -> Failure {
    let (cause, said) = describe(response);
    Kind::from_upstream(response.status(), &cause)
        .unwrap_or(Kind::Udm)
        .with(said)
}

/// The cause of a UDM's refusal, and a sentence about it. Its free text may hold an identity.
pub(crate) fn describe(response: &Response<Bytes>) -> (String, String) {
    let problem: serde_json::Value = serde_json::from_slice(response.body()).unwrap_or_default();
    let is_name = |cause: &&str| {
        cause.len() <= MAX_CAUSE_LEN
            && cause
                .bytes()
                .all(|byte| byte.is_ascii_uppercase() || byte == b'_')
    };
    let cause = problem["cause"]
        .as_str()
        .filter(is_name)
        .unwrap_or("no cause");
    (
        cause.into(),
        format!(
            "the UDM answered {} with {cause}",
            response.status().as_u16()
        ),
    )
}
