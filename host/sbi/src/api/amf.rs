//! The key API for AMFs that leave KAMF in an enclave. `docs/amf-keys.openapi.yaml` defines it.

use std::time::Instant;

use corekeep_aka::Supi;
use corekeep_wire::auth::{self, AnchorKey, Derivation, Derived, Handover, Reply};
use corekeep_wire::codec;
use http::StatusCode;
use serde::Deserialize;
use serde_json::json;

use super::Call;
use super::json::{self, Hex, JSON, Response};
use crate::failure::{Failure, Kind};
use crate::state::lock;

/// An algorithm's id has four bits (TS 33.501 A.8), and a NAS COUNT has 24 (TS 24.501 4.4.3.1).
const MAX_ALGORITHM: u8 = 15;
const MAX_COUNT: u32 = (1 << 24) - 1;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct NewContext {
    supi: Option<String>,
    kseaf: Option<String>,
    sealed_kseaf: Option<String>,
    abba: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct NasKeysRequest {
    ciphering_algorithm: Option<u8>,
    integrity_algorithm: Option<u8>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct KgnbRequest {
    uplink_nas_count: Option<u32>,
    access_type: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct NhRequest {
    sync_input: Option<String>,
}

impl Call<'_> {
    pub(super) async fn ticket(&self) -> Result<Response, Failure> {
        let replied = self.server.enclave()?.call(&auth::Call::Ticket).await?;
        let Reply::Ticket(ticket) = replied.read()? else {
            return Err(Kind::Internal.into());
        };
        Ok(json::respond(
            StatusCode::OK,
            JSON,
            &json!({ "ticket": json::to_base64(&codec::encode(&ticket)) }),
        ))
    }

    pub(super) async fn new_handle(&self) -> Result<Response, Failure> {
        let request: NewContext = json::parse(&self.body)?;
        let abba = (base16ct::mixed::decode_vec(request.abba.as_deref().unwrap_or("0000")).ok())
            .filter(|abba| (2..=255).contains(&abba.len()))
            .ok_or_else(|| Kind::BadField.with("abba must be 2 to 255 bytes in hex"))?;
        let (parcel, supi);
        let key = match (&request.sealed_kseaf, &request.kseaf) {
            (Some(_), Some(_)) => {
                return Err(Kind::BadField.with("give kseaf or sealedKseaf, not both"));
            }
            (Some(sealed), None) => {
                parcel = json::base64_member("sealedKseaf", sealed)?;
                Handover::Sealed(json::opaque("sealedKseaf", &parcel)?)
            }
            (None, kseaf) => {
                let kseaf = json::hex_member("kseaf", kseaf.as_deref())?;
                supi = json::required("supi", request.supi.as_deref())?.parse::<Supi>()?;
                Handover::Clear(AnchorKey {
                    supi: supi.as_str(),
                    kseaf,
                })
            }
        };
        let replied = self
            .server
            .enclave()?
            .call(&auth::Call::Anchor { key, abba: &abba })
            .await?;
        let Reply::Kamf { supi, sealed } = replied.read()? else {
            return Err(Kind::Internal.into());
        };
        let handle = lock(&self.server.handles)
            .insert(sealed, Instant::now())
            .ok_or(Kind::TooManyHandles)?;
        let handle = base16ct::lower::encode_string(&handle);
        let location = self.url(format_args!("/corekeep-amf/v1/security-contexts/{handle}"));
        Ok(json::created(
            JSON,
            &location,
            &json!({ "handle": handle, "supi": supi }),
        ))
    }

    pub(super) async fn nas_keys(&self, handle: &str) -> Result<Response, Failure> {
        let request: NasKeysRequest = json::parse(&self.body)?;
        let ciphering = at_most(
            "cipheringAlgorithm",
            request.ciphering_algorithm,
            MAX_ALGORITHM,
        )?;
        let integrity = at_most(
            "integrityAlgorithm",
            request.integrity_algorithm,
            MAX_ALGORITHM,
        )?;
        self.derive(
            handle,
            Derivation::Nas {
                ciphering,
                integrity,
            },
        )
        .await
    }

    pub(super) async fn kgnb(&self, handle: &str) -> Result<Response, Failure> {
        let request: KgnbRequest = json::parse(&self.body)?;
        let uplink_count = at_most("uplinkNasCount", request.uplink_nas_count, MAX_COUNT)?;
        let non_3gpp = match request.access_type.as_deref() {
            None | Some("3GPP_ACCESS") => false,
            Some("NON_3GPP_ACCESS") => true,
            Some(_) => {
                return Err(
                    Kind::BadField.with("accessType must be 3GPP_ACCESS or NON_3GPP_ACCESS")
                );
            }
        };
        self.derive(
            handle,
            Derivation::Gnb {
                uplink_count,
                non_3gpp,
            },
        )
        .await
    }

    pub(super) async fn next_hop(&self, handle: &str) -> Result<Response, Failure> {
        let request: NhRequest = json::parse(&self.body)?;
        let sync_input = json::hex_member("syncInput", request.sync_input.as_deref())?;
        self.derive(handle, Derivation::NextHop { sync_input })
            .await
    }

    pub(super) fn delete_handle(&self, handle: &str) -> Result<Response, Failure> {
        let removed = json::hex_bytes(handle)
            .is_some_and(|handle| lock(&self.server.handles).remove(&handle));
        if removed {
            Ok(json::no_content())
        } else {
            Err(Kind::UnknownHandle.into())
        }
    }

    async fn derive(&self, handle: &str, derivation: Derivation) -> Result<Response, Failure> {
        let enclave = self.server.enclave()?;
        let kamf = json::hex_bytes(handle)
            .and_then(|handle| lock(&self.server.handles).get(&handle, Instant::now()))
            .ok_or(Kind::UnknownHandle)?;
        let replied = enclave
            .call(&auth::Call::Derive {
                kamf: &kamf,
                derivation,
            })
            .await?;
        let keys = match (replied.read()?, derivation) {
            (
                Reply::Derived(Derived::Nas {
                    ciphering,
                    integrity,
                }),
                _,
            ) => {
                json!({ "kNasEnc": Hex(&ciphering), "kNasInt": Hex(&integrity) })
            }
            (Reply::Derived(Derived::Key(key)), Derivation::Gnb { .. }) => {
                json!({ "kgnb": Hex(&key) })
            }
            (Reply::Derived(Derived::Key(key)), _) => json!({ "nh": Hex(&key) }),
            _ => return Err(Kind::Internal.into()),
        };
        Ok(json::respond(StatusCode::OK, JSON, &keys))
    }
}

fn at_most<T: PartialOrd + std::fmt::Display>(
    name: &str,
    member: Option<T>,
    most: T,
) -> Result<T, Failure> {
    let value = json::required(name, member)?;
    if value > most {
        Err(Kind::BadField.with(format!("{name} must be from 0 to {most}")))
    } else {
        Ok(value)
    }
}
