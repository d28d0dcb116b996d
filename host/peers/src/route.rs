//! Addressing a request to a peer, directly or through an SCP (TS 29.500 §6.10).

use std::sync::Arc;

use bytes::Bytes;
use http::{
    HeaderName, HeaderValue, Method, Request,
    header::{ACCEPT, CONTENT_TYPE, USER_AGENT},
};

use crate::{ApiRoot, NfType, PeerError};

pub(crate) const JSON: &str = "application/json";

const TARGET_API_ROOT: HeaderName = HeaderName::from_static("3gpp-sbi-target-apiroot");
const TARGET_NF_TYPE: HeaderName = HeaderName::from_static("3gpp-sbi-discovery-target-nf-type");
const SERVICE_NAMES: HeaderName = HeaderName::from_static("3gpp-sbi-discovery-service-names");

/// The way to a peer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Route {
    /// Straight to this root.
    Direct(ApiRoot),
    /// Through a service communication proxy.
    Scp {
        /// The proxy.
        scp: ApiRoot,
        /// The peer behind it. If there is none, the proxy chooses.
        target: Option<ApiRoot>,
    },
}

/// A service that we call.
#[derive(Clone, Copy)]
pub(crate) struct Service {
    pub nf_type: &'static str,
    pub name: &'static str,
}

impl Service {
    pub const MANAGEMENT: Self = Self {
        nf_type: "NRF",
        name: "nnrf-nfm",
    };
    pub const DISCOVERY: Self = Self {
        nf_type: "NRF",
        name: "nnrf-disc",
    };
    pub const TOKENS: Self = Self {
        nf_type: "NRF",
        name: "nnrf-oauth2",
    };
    pub const UE_AUTHENTICATION: Self = Self {
        nf_type: "UDM",
        name: "nudm-ueau",
    };
}

/// A request that is not yet addressed.
pub(crate) struct Call<'a> {
    pub service: Service,
    pub method: Method,
    pub path: &'a str,
    /// The media type and the body.
    pub content: Option<(&'static str, Bytes)>,
}

impl Route {
    /// The route that two optional settings describe, or `None` if neither is set.
    pub fn new(target: Option<ApiRoot>, scp: Option<ApiRoot>) -> Option<Self> {
        match scp {
            Some(scp) => Some(Self::Scp { scp, target }),
            None => target.map(Self::Direct),
        }
    }

    /// The root that we connect to.
    pub fn next_hop(&self) -> &ApiRoot {
        match self {
            Self::Direct(root) | Self::Scp { scp: root, .. } => root,
        }
    }

    pub(crate) fn peer(&self) -> Arc<str> {
        self.next_hop().origin()
    }

    pub(crate) fn request(
        &self,
        from: NfType,
        call: &Call<'_>,
    ) -> Result<Request<Bytes>, PeerError> {
        let mut request = Request::new(Bytes::new());
        *request.method_mut() = call.method.clone();
        *request.uri_mut() = self.next_hop().join(call.path)?;
        let headers = request.headers_mut();
        // Open5GS's SCP takes the requester's type from here, and logs a warning for each request
        // that also has 3gpp-Sbi-Discovery-requester-nf-type.
        headers.insert(USER_AGENT, HeaderValue::from_static(from.as_str()));
        headers.insert(
            ACCEPT,
            HeaderValue::from_static("application/json,application/problem+json"),
        );
        match self {
            Self::Direct(_) => {}
            Self::Scp {
                target: Some(target),
                ..
            } => {
                let target = HeaderValue::try_from(target.to_string()).map_err(|_| {
                    PeerError::InvalidRequest("its target does not fit in a header")
                })?;
                headers.insert(TARGET_API_ROOT, target);
            }
            Self::Scp { target: None, .. } => {
                headers.insert(
                    TARGET_NF_TYPE,
                    HeaderValue::from_static(call.service.nf_type),
                );
                headers.insert(SERVICE_NAMES, HeaderValue::from_static(call.service.name));
            }
        }
        if let Some((media_type, body)) = &call.content {
            headers.insert(CONTENT_TYPE, HeaderValue::from_static(media_type));
            *request.body_mut() = body.clone();
        }
        Ok(request)
    }
}
