//! Reading UDM addresses out of the NRF's SearchResult (TS 29.510 §6.2.6.2.2).
//!
//! It is read member by member, so that one odd profile does not hide the others.

use std::time::Duration;

use serde_json::Value;

use crate::{
    ApiRoot, InstanceId,
    limits::{DEFAULT_DISCOVERY_VALIDITY, MAX_DISCOVERY_VALIDITY, MAX_UDMS},
    route::Service,
};

pub(super) struct SearchResult {
    /// In the NRF's order. Stock AMFs take the first and ignore `priority`, so we do too.
    pub udms: Vec<Found>,
    pub validity: Duration,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Found {
    pub root: ApiRoot,
    /// Whether an AMF can register a phone with this instance.
    pub serves_amf: bool,
}

impl SearchResult {
    pub fn parse(body: &[u8], skip: &[InstanceId]) -> Option<Self> {
        let result: Value = serde_json::from_slice(body).ok().filter(Value::is_object)?;
        let mut udms: Vec<Found> = Vec::new();
        for found in list(&result["nfInstances"])
            .filter(|profile| is_wanted(profile, skip))
            .flat_map(addresses)
        {
            if udms.len() == MAX_UDMS {
                break;
            }
            if udms.iter().all(|known| known.root != found.root) {
                udms.push(found);
            }
        }
        let validity = result["validityPeriod"]
            .as_u64()
            .filter(|seconds| *seconds > 0);
        let validity = validity.map_or(DEFAULT_DISCOVERY_VALIDITY, Duration::from_secs);
        Some(Self {
            udms,
            validity: validity.min(MAX_DISCOVERY_VALIDITY),
        })
    }
}

fn is_wanted(profile: &Value, skip: &[InstanceId]) -> bool {
    let id = text(&profile["nfInstanceId"]).and_then(|id| id.parse().ok());
    profile["nfType"] == "UDM"
        && is_registered(&profile["nfStatus"])
        && id.is_none_or(|id| !skip.contains(&id))
}

fn addresses(profile: &Value) -> Vec<Found> {
    let map = profile["nfServiceList"]
        .as_object()
        .into_iter()
        .flat_map(|map| map.values());
    let services: Vec<_> = map.chain(list(&profile["nfServices"])).collect();
    let named = |name: &'static str| {
        services.iter().filter(move |service| {
            service["serviceName"] == name && is_registered(&service["nfServiceStatus"])
        })
    };
    let serves_amf = named("nudm-uecm").next().is_some();
    named(Service::UE_AUTHENTICATION.name)
        .flat_map(|service| roots(profile, service))
        .take(MAX_UDMS)
        .map(|root| Found { root, serves_amf })
        .collect()
}

/// The roots of one service. Over TLS a name comes first, because certificates hold names; in
/// cleartext an address does, because it needs no resolver.
fn roots(profile: &Value, service: &Value) -> Vec<ApiRoot> {
    let prefix = text(&service["apiPrefix"]).unwrap_or_default();
    // free5GC puts the whole root here.
    if let Ok(root) = prefix.parse() {
        return vec![root];
    }
    let prefix = if prefix.contains("://") {
        ""
    } else {
        prefix.trim_start_matches('/')
    };
    let scheme = text(&service["scheme"]).unwrap_or("http");
    let root = |host: &str, end_point: &Value| {
        let host = if host.contains(':') {
            format!("[{host}]")
        } else {
            host.to_owned()
        };
        let port = end_point["port"].as_u64().filter(|port| *port > 0);
        let port = port.map(|port| format!(":{port}")).unwrap_or_default();
        format!("{scheme}://{host}{port}/{prefix}")
            .parse::<ApiRoot>()
            .ok()
    };
    let first = &service["ipEndPoints"][0];
    let name = text(&service["fqdn"])
        .or(text(&profile["fqdn"]))
        .and_then(|name| root(name, first));

    let mut roots: Vec<_> = list(&service["ipEndPoints"])
        .flat_map(|end_point| {
            ["ipv4Address", "ipv6Address"].map(|family| root(text(&end_point[family])?, end_point))
        })
        .flatten()
        .take(MAX_UDMS)
        .collect();
    if roots.is_empty() {
        let hosts = list(&profile["ipv4Addresses"]).chain(list(&profile["ipv6Addresses"]));
        roots.extend(
            hosts
                .take(MAX_UDMS)
                .filter_map(|host| root(text(host)?, first)),
        );
    }
    if let Some(name) = name {
        roots.insert(if name.is_https() { 0 } else { roots.len() }, name);
    }
    roots
}

fn is_registered(status: &Value) -> bool {
    text(status).is_none_or(|status| status == "REGISTERED")
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn text(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}
