//! The bodies of Nausf_UEAuthentication (TS 29.509 6.1.6).

use serde::ser::SerializeMap;
use serde::{Deserialize, Serialize, Serializer};

use crate::api::json::{self, Hex, Resynchronization, Text};
use crate::failure::{Failure, Kind};
use crate::settings::Dialect;
use crate::vectors::VectorRequest;

/// The most bytes in an EAP packet: the MTU that every lower layer gives (RFC 3748 3.1).
const MAX_EAP_LEN: usize = 1020;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(in crate::api) struct AuthenticationInfo<'a> {
    #[serde(borrow)]
    supi_or_suci: Option<Text<'a>>,
    #[serde(borrow)]
    serving_network_name: Option<Text<'a>>,
    #[serde(borrow)]
    resynchronization_info: Option<Resynchronization<'a>>,
}

impl AuthenticationInfo<'_> {
    pub(in crate::api) fn check(&self) -> Result<VectorRequest<'_>, Failure> {
        VectorRequest::new(
            json::required("supiOrSuci", self.supi_or_suci.as_deref())?,
            json::required("servingNetworkName", self.serving_network_name.as_deref())?,
            self.resynchronization_info
                .as_ref()
                .map(Resynchronization::check)
                .transpose()?,
        )
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(in crate::api) struct ConfirmationData<'a> {
    #[serde(borrow, default, deserialize_with = "json::nullable")]
    res_star: Option<Option<Text<'a>>>,
    #[serde(borrow)]
    pub(super) corekeep_ticket: Option<Text<'a>>,
}

impl ConfirmationData<'_> {
    pub(in crate::api) fn check(&self) -> Result<Option<[u8; 16]>, Failure> {
        let res_star = json::required("resStar", self.res_star.as_ref())?.as_deref();
        res_star
            .map(|text| json::hex_member("resStar", Some(text)))
            .transpose()
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(in crate::api) struct EapSession<'a> {
    #[serde(borrow, default, deserialize_with = "json::nullable")]
    eap_payload: Option<Option<Text<'a>>>,
    #[serde(borrow)]
    pub(super) corekeep_ticket: Option<Text<'a>>,
}

impl EapSession<'_> {
    /// A null payload reads as an empty packet, which ends the exchange.
    pub(in crate::api) fn check(&self) -> Result<Vec<u8>, Failure> {
        let payload = json::required("eapPayload", self.eap_payload.as_ref())?;
        let packet = json::base64_member("eapPayload", payload.as_deref().unwrap_or(""))?;
        if packet.len() > MAX_EAP_LEN {
            return Err(Kind::BadField.with(format!("eapPayload is over {MAX_EAP_LEN} bytes")));
        }
        Ok(packet)
    }
}

#[derive(Deserialize)]
pub(super) struct DeregistrationInfo<'a> {
    #[serde(borrow)]
    pub(super) supi: Option<Text<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct UeAuthenticationCtx<'a> {
    pub(super) auth_type: &'a str,
    #[serde(rename = "5gAuthData")]
    pub(super) auth_data: AuthData<'a>,
    #[serde(rename = "_links")]
    pub(super) links: Links<'a>,
    pub(super) serving_network_name: &'a str,
}

#[derive(Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
pub(super) enum AuthData<'a> {
    Aka {
        rand: Hex<'a>,
        autn: Hex<'a>,
        hxres_star: Hex<'a>,
    },
    Eap(String),
}

/// The `_links` member, in the shape that the caller's core reads.
pub(super) struct Links<'a> {
    pub(super) relation: &'static str,
    pub(super) href: &'a str,
    pub(super) dialect: Dialect,
}

impl Serialize for Links<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Link<'a> {
            href: &'a str,
        }
        let link = Link { href: self.href };
        let mut links = serializer.serialize_map(None)?;
        match self.dialect {
            Dialect::Free5gc => links.serialize_entry(self.relation, &[&link])?,
            _ => links.serialize_entry(self.relation, &link)?,
        }
        if matches!(self.dialect, Dialect::Oai | Dialect::OaiLegacy) && self.relation == "5g-aka" {
            links.serialize_entry("5G_AKA", &link)?;
        }
        links.end()
    }
}

/// `ConfirmationDataResponse` or `EapSession`, which spell KSEAF differently.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Conclusion<'a> {
    pub(super) auth_result: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) supi: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) kseaf: Option<Hex<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) k_seaf: Option<Hex<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) corekeep_sealed_kseaf: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) eap_payload: Option<String>,
    #[serde(rename = "_links", skip_serializing_if = "Option::is_none")]
    pub(super) links: Option<Links<'a>>,
}
