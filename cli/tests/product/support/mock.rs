//! A stand-in for another network function, which records its requests.

use std::convert::Infallible;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use http::{HeaderMap, Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http2;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::{JoinHandle, JoinSet};

use super::{Caller, runtime, wait_for};

/// A request as the mock received it.
#[derive(Debug, Clone)]
pub struct Seen {
    /// The method, a space, and the path with its query.
    pub line: String,
    pub headers: HeaderMap,
    pub text: String,
    /// Null unless the body is JSON.
    pub json: Value,
    /// What the mock answered, unless it stalled.
    pub answer: Value,
}

impl Seen {
    /// A header's value, or nothing.
    pub fn header(&self, name: &str) -> &str {
        (self.headers.get(name)).map_or("", |value| value.to_str().unwrap())
    }
}

/// What a mock does with a request.
#[derive(Clone)]
pub enum Act {
    /// Null stands for no body.
    Answer(u16, Value),
    /// Passes it on, and the reply back.
    Forward(Caller),
    /// Says nothing until the caller gives up.
    Stall,
}

type Handler = Box<dyn FnMut(&Seen) -> Act + Send>;

pub struct Mock {
    pub url: String,
    state: Arc<State>,
    task: JoinHandle<()>,
}

struct State {
    handler: Mutex<Handler>,
    seen: Mutex<Vec<Seen>>,
    stalled: AtomicUsize,
    up: watch::Sender<bool>,
}

impl Mock {
    pub fn start(handler: impl FnMut(&Seen) -> Act + Send + 'static) -> Self {
        let listener = (runtime().block_on(TcpListener::bind("127.0.0.1:0"))).unwrap();
        let state = Arc::new(State {
            handler: Mutex::new(Box::new(handler)),
            seen: Mutex::default(),
            stalled: AtomicUsize::new(0),
            up: watch::Sender::new(true),
        });
        Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            task: runtime().spawn(accept(listener, state.clone())),
            state,
        }
    }

    pub fn set(&self, handler: impl FnMut(&Seen) -> Act + Send + 'static) {
        *self.state.handler.lock().unwrap() = Box::new(handler);
    }

    /// A mock that is down drops every connection. It keeps its port, so that no other test takes it.
    pub fn set_up(&self, up: bool) {
        self.state.up.send_replace(up);
    }

    /// The requests whose line starts so, such as `"PUT /nnrf-nfm"`.
    pub fn seen(&self, start: &str) -> Vec<Seen> {
        let mut seen = self.state.seen.lock().unwrap().clone();
        seen.retain(|seen| seen.line.starts_with(start));
        seen
    }

    /// Waits for the `number`th such request, counted from 1.
    #[track_caller]
    pub fn wait_for(&self, number: usize, start: &str) -> Seen {
        wait_for(start, || self.seen(start).into_iter().nth(number - 1))
    }

    /// How many stalled requests their callers still wait for.
    pub fn stalled(&self) -> usize {
        self.state.stalled.load(SeqCst)
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn accept(listener: TcpListener, state: Arc<State>) {
    let mut connections = JoinSet::new();
    while let Ok((stream, _)) = listener.accept().await {
        let (state, mut up) = (state.clone(), state.up.subscribe());
        let _ = stream.set_nodelay(true);
        connections.spawn(async move {
            let service = service_fn(|request| answer(state.clone(), request));
            let builder = http2::Builder::new(TokioExecutor::new());
            tokio::select! {
                biased;
                _ = up.wait_for(|up| !up) => {}
                _ = builder.serve_connection(TokioIo::new(stream), service) => {}
            }
        });
    }
}

async fn answer(
    state: Arc<State>,
    request: Request<Incoming>,
) -> hyper::Result<Response<Full<Bytes>>> {
    let (head, body) = request.into_parts();
    let (body, path) = (body.collect().await?.to_bytes(), head.uri.path_and_query());
    let (method, path) = (head.method.as_str(), path.unwrap().as_str());
    let mut seen = Seen {
        line: format!("{method} {path}"),
        headers: head.headers,
        text: String::from_utf8_lossy(&body).into(),
        json: serde_json::from_slice(&body).unwrap_or_default(),
        answer: Value::Null,
    };
    let act = state.handler.lock().unwrap()(&seen);
    let (status, answer) = match act {
        Act::Answer(status, answer) => (status, answer),
        Act::Forward(next) => match next.call(method, path, body).await {
            Ok(reply) => (reply.status, reply.json),
            Err(_) => (504, Value::Null),
        },
        Act::Stall => {
            state.seen.lock().unwrap().push(seen);
            match stall(&state.stalled).await {}
        }
    };
    let body = (!answer.is_null()).then(|| answer.to_string());
    seen.answer = answer;
    state.seen.lock().unwrap().push(seen);
    let response = Response::builder().status(status);
    Ok(response.body(body.unwrap_or_default().into()).unwrap())
}

async fn stall(count: &AtomicUsize) -> Infallible {
    struct Counted<'a>(&'a AtomicUsize);
    impl Drop for Counted<'_> {
        fn drop(&mut self) {
            self.0.fetch_sub(1, SeqCst);
        }
    }
    count.fetch_add(1, SeqCst);
    let _counted = Counted(count);
    std::future::pending().await
}
