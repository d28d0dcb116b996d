//! A blocking HTTP/2 caller.

use std::sync::LazyLock;

use bytes::Bytes;
use corekeep_peers::{Client, ClientConfig, PeerError, Tls};
use http::{HeaderMap, Request};
use serde_json::Value;
use tokio::runtime::{Builder, Runtime};

use super::PATIENCE;

/// The runtime of every caller and mock.
pub fn runtime() -> &'static Runtime {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
        let mut builder = Builder::new_multi_thread();
        builder.worker_threads(2).enable_all().build().unwrap()
    });
    &RUNTIME
}

/// Clones share one connection.
#[derive(Clone)]
pub struct Caller {
    /// `http://ADDRESS`, which goes before every target that is only a path.
    pub root: String,
    pub client: Client,
    headers: Vec<(&'static str, String)>,
}

impl Caller {
    pub fn new(root: String) -> Self {
        Self::with_tls(root, None)
    }

    pub fn with_tls(root: String, tls: Option<Tls>) -> Self {
        let config = ClientConfig {
            timeout: PATIENCE,
            connect_timeout: PATIENCE,
            ping_timeout: PATIENCE,
            ..ClientConfig::default()
        };
        Self {
            root,
            client: Client::new(config, tls),
            headers: Vec::new(),
        }
    }

    /// A caller that also sends this header.
    pub fn with_header(&self, name: &'static str, value: &str) -> Self {
        let mut caller = self.clone();
        caller.headers.push((name, value.into()));
        caller
    }

    #[track_caller]
    pub fn get(&self, target: &str) -> Reply {
        self.send("GET", target, "")
    }

    #[track_caller]
    pub fn post(&self, target: &str, body: &Value) -> Reply {
        self.send("POST", target, body.to_string())
    }

    #[track_caller]
    pub fn put(&self, target: &str, body: &Value) -> Reply {
        self.send("PUT", target, body.to_string())
    }

    #[track_caller]
    pub fn delete(&self, target: &str) -> Reply {
        self.send("DELETE", target, "")
    }

    #[track_caller]
    pub fn send(&self, method: &str, target: &str, body: impl Into<Bytes>) -> Reply {
        self.try_send(method, target, body).unwrap()
    }

    pub fn try_send(
        &self,
        method: &str,
        target: &str,
        body: impl Into<Bytes>,
    ) -> Result<Reply, PeerError> {
        runtime().block_on(self.call(method, target, body.into()))
    }

    /// POSTs all the bodies at once, so that they share batches.
    pub fn post_together(&self, target: &str, bodies: Vec<String>) -> Vec<Reply> {
        let start = |body: String| runtime().spawn(self.call("POST", target, body.into()));
        let calls: Vec<_> = bodies.into_iter().map(start).collect();
        let finish = |call| runtime().block_on(call);
        (calls.into_iter().map(finish))
            .map(|outcome: Result<Result<_, _>, _>| outcome.unwrap().unwrap())
            .collect()
    }

    /// One call, which dropping cancels.
    pub fn call(
        &self,
        method: &str,
        target: &str,
        body: Bytes,
    ) -> impl Future<Output = Result<Reply, PeerError>> + use<> {
        let root = if target.starts_with('/') {
            &self.root[..]
        } else {
            ""
        };
        let mut request = Request::builder()
            .method(method)
            .uri(format!("{root}{target}"));
        if !body.is_empty() {
            request = request.header("content-type", "application/json");
        }
        for (name, value) in &self.headers {
            request = request.header(*name, value);
        }
        let (client, request) = (self.client.clone(), request.body(body).unwrap());
        async move {
            let (head, body) = client.send(request).await?.into_parts();
            Ok(Reply {
                status: head.status.as_u16(),
                headers: head.headers,
                text: String::from_utf8_lossy(&body).into(),
                json: serde_json::from_slice(&body).unwrap_or_default(),
            })
        }
    }
}

#[derive(Debug, Clone)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
    /// Null unless the body is JSON.
    pub json: Value,
}

impl Reply {
    /// Asserts the status.
    #[track_caller]
    pub fn expect(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{}", self.text);
        self
    }

    /// Asserts that this is a ProblemDetails with this status and cause.
    #[track_caller]
    pub fn refused(&self, status: u16, cause: &str) {
        let found = (self.status, self.json["cause"].as_str());
        assert_eq!(found, (status, Some(cause)), "{}", self.text);
        assert_eq!(self.json["status"], status);
        assert_eq!(self.header("content-type"), "application/problem+json");
        assert_eq!(self.header("retry-after") == "1", status == 503);
    }

    /// A header's value, or nothing.
    pub fn header(&self, name: &str) -> &str {
        (self.headers.get(name)).map_or("", |value| value.to_str().unwrap())
    }
}
