//! The NFProfile that we register (TS 29.510 §6.1.6.2.2).

use std::net::IpAddr;

use serde_json::{Value, json};
use tokio::{net::lookup_host, time::timeout};

use crate::{
    ApiRoot, Host, InstanceId, NfType, Plmn,
    limits::{MAX_ADDRESSES, NRF_TIMEOUT, PROPOSED_HEARTBEAT},
};

/// What the rest of the core is told about one of our roles.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Profile {
    /// Where callers reach us. Behind NAT this differs from where we listen.
    pub advertised: ApiRoot,
    /// The networks that we serve. If there are none, the NRF assumes its own.
    ///
    /// Open5GS's NRF refuses a list that has none of the networks that it is configured to serve.
    pub plmns: Vec<Plmn>,
}

/// How a profile gives our address.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Dialect {
    Standard,
    /// free5GC's functions take `fqdn` for a whole URL and do not read IPv6 end points. They do
    /// read a whole URL from `apiPrefix`, provided that there is no `fqdn`.
    Free5gc,
}

impl Profile {
    /// Whether free5GC needs a profile of its own.
    pub(super) fn depends_on_dialect(&self) -> bool {
        !matches!(self.advertised.host(), Host::Ip(IpAddr::V4(_)))
            || !self.advertised.prefix().is_empty()
    }

    /// The name that needs an address beside it: Open5GS's NRF drops an end point that has only a
    /// port, and its functions then call the scheme's default port.
    pub(super) fn name_needing_address(&self, dialect: Dialect) -> Option<&str> {
        let default_port = if self.advertised.is_https() { 443 } else { 80 };
        match self.advertised.host() {
            Host::Name(name)
                if dialect == Dialect::Standard && self.advertised.port() != default_port =>
            {
                Some(name)
            }
            _ => None,
        }
    }

    /// It has `nfServices` and no `nfServiceList`, which free5GC drops. `resolved` is an address of
    /// the advertised name.
    pub(super) fn to_json(
        &self,
        nf_type: NfType,
        id: InstanceId,
        dialect: Dialect,
        resolved: Option<IpAddr>,
    ) -> Value {
        let root = &self.advertised;
        let mut profile = json!({
            "nfInstanceId": id.to_string(),
            "nfInstanceName": format!("corekeep-{}", nf_type.as_str().to_ascii_lowercase()),
            "nfType": nf_type.as_str(),
            "nfStatus": "REGISTERED",
            "heartBeatTimer": PROPOSED_HEARTBEAT.as_secs(),
        });
        let mut service = json!({
            "serviceInstanceId": nf_type.service(),
            "serviceName": nf_type.service(),
            "versions": [{ "apiVersionInUri": "v1", "apiFullVersion": "1.0.0" }],
            "scheme": root.scheme(),
            "nfServiceStatus": "REGISTERED",
        });
        let mut end_point = json!({ "transport": "TCP", "port": root.port() });
        match root.host() {
            Host::Ip(IpAddr::V4(address)) => {
                profile["ipv4Addresses"] = json!([address]);
                end_point["ipv4Address"] = json!(address);
            }
            Host::Ip(IpAddr::V6(address)) => {
                profile["ipv6Addresses"] = json!([address]);
                end_point["ipv6Address"] = json!(address);
            }
            Host::Name(name) if dialect == Dialect::Standard => {
                profile["fqdn"] = json!(**name);
                service["fqdn"] = json!(**name);
                if let Some(address) = resolved {
                    let member = if address.is_ipv4() {
                        "ipv4Address"
                    } else {
                        "ipv6Address"
                    };
                    end_point[member] = json!(address);
                }
            }
            Host::Name(_) => {}
        }
        if dialect == Dialect::Free5gc {
            service["apiPrefix"] = json!(root);
        } else if !root.prefix().is_empty() {
            service["apiPrefix"] = json!(root.prefix());
        }
        if !self.plmns.is_empty() {
            profile["plmnList"] = json!(self.plmns);
        }
        service["ipEndPoints"] = json!([end_point]);
        profile["nfServices"] = json!([service]);
        profile
    }
}

/// An address of our own `name` that is of use to a core whose NRF or SCP is at `core`.
pub(super) async fn resolve(name: &str, core: &Host) -> Option<IpAddr> {
    let core_is_local = match core {
        Host::Ip(address) => address.is_loopback(),
        Host::Name(name) => &**name == "localhost",
    };
    let found = timeout(NRF_TIMEOUT, lookup_host((name, 0)))
        .await
        .ok()?
        .ok()?;
    found
        .take(MAX_ADDRESSES)
        .map(|address| address.ip())
        .filter(|address| core_is_local || !address.is_loopback())
        .min_by_key(IpAddr::is_ipv6)
}
