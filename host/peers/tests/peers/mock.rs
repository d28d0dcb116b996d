//! Stand-ins for peers: an HTTP/2 server that records its requests, and one that speaks raw frames.

use std::{
    net::SocketAddr,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use bytes::Bytes;
use corekeep_peers::{ApiRoot, Tls};
use h2::{Reason, RecvStream, server::SendResponse};
use http::{HeaderMap, Method, Request, Response};
use serde_json::Value;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::{TcpListener, TcpSocket, TcpStream},
    task::{JoinHandle, JoinSet},
    time::{sleep, timeout},
};

/// A request as the mock received it.
#[derive(Clone, Debug)]
pub struct Seen {
    pub method: Method,
    /// With the query.
    pub path: String,
    pub headers: HeaderMap,
    pub body: String,
}

impl Seen {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }
}

pub enum Reply {
    Body(u16, String),
    Reset(Reason),
    /// No answer, until the caller resets the stream.
    Stall,
}

pub fn status(status: u16) -> Reply {
    Reply::Body(status, String::new())
}

pub fn json(status: u16, body: Value) -> Reply {
    Reply::Body(status, body.to_string())
}

type Handler = Box<dyn FnMut(&Seen) -> Reply + Send>;

pub struct Mock {
    pub root: ApiRoot,
    address: SocketAddr,
    state: Arc<State>,
    task: Option<JoinHandle<()>>,
    /// Bound and never listening, so that nothing else takes the port while the mock is stopped.
    _reservation: TcpSocket,
}

struct State {
    tls: Option<Tls>,
    handler: Mutex<Handler>,
    seen: Mutex<Vec<Seen>>,
    accepted: AtomicUsize,
    closed: AtomicUsize,
    resets: AtomicUsize,
}

impl Mock {
    pub fn start(handler: impl FnMut(&Seen) -> Reply + Send + 'static) -> Self {
        Self::start_on("127.0.0.1:0", None, handler).unwrap()
    }

    pub fn start_on(
        address: &str,
        tls: Option<Tls>,
        handler: impl FnMut(&Seen) -> Reply + Send + 'static,
    ) -> std::io::Result<Self> {
        let reservation = bind(address.parse().unwrap())?;
        let address = reservation.local_addr()?;
        let root = ApiRoot::from_address(tls.is_some(), address);
        let state = Arc::new(State {
            tls,
            handler: Mutex::new(Box::new(handler)),
            seen: Mutex::default(),
            accepted: 0.into(),
            closed: 0.into(),
            resets: 0.into(),
        });
        let mut mock = Self {
            root,
            address,
            state,
            task: None,
            _reservation: reservation,
        };
        mock.resume();
        Ok(mock)
    }

    pub fn set(&self, handler: impl FnMut(&Seen) -> Reply + Send + 'static) {
        *self.state.handler.lock().unwrap() = Box::new(handler);
    }

    /// Closes the listener and every connection.
    pub async fn stop(&mut self) {
        let task = self.task.take().unwrap();
        task.abort();
        drop(task.await);
        sleep(Duration::from_millis(20)).await;
    }

    pub fn resume(&mut self) {
        let listener = bind(self.address).unwrap().listen(128).unwrap();
        let state = self.state.clone();
        self.task = Some(tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((tcp, _)) = listener.accept().await {
                state.accepted.fetch_add(1, SeqCst);
                tcp.set_nodelay(true).unwrap();
                let state = state.clone();
                connections.spawn(async move {
                    match state.tls.as_ref().and_then(Tls::acceptor) {
                        Some(acceptor) => {
                            if let Ok(tls) = acceptor.accept(tcp).await {
                                serve(tls, &state).await;
                            }
                        }
                        None => serve(tcp, &state).await,
                    }
                    state.closed.fetch_add(1, SeqCst);
                });
            }
        }));
    }

    pub fn seen(&self) -> Vec<Seen> {
        self.state.seen.lock().unwrap().clone()
    }

    /// The requests whose method and path start with `line`, such as `"PUT /nnrf-nfm"`.
    pub fn matching(&self, line: &str) -> Vec<Seen> {
        let mut seen = self.seen();
        seen.retain(|seen| format!("{} {}", seen.method, seen.path).starts_with(line));
        seen
    }

    pub fn count(&self, line: &str) -> usize {
        self.matching(line).len()
    }

    pub fn accepted(&self) -> usize {
        self.state.accepted.load(SeqCst)
    }

    pub fn closed(&self) -> usize {
        self.state.closed.load(SeqCst)
    }

    /// Stalled streams that the caller gave up.
    pub fn resets(&self) -> usize {
        self.state.resets.load(SeqCst)
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        self.task.iter().for_each(JoinHandle::abort);
    }
}

fn bind(address: SocketAddr) -> std::io::Result<TcpSocket> {
    let socket = if address.is_ipv4() {
        TcpSocket::new_v4()
    } else {
        TcpSocket::new_v6()
    }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    Ok(socket)
}

async fn serve(stream: impl AsyncRead + AsyncWrite + Unpin, state: &Arc<State>) {
    let Ok(mut connection) = h2::server::handshake(stream).await else {
        return;
    };
    while let Some(Ok((request, respond))) = connection.accept().await {
        tokio::spawn(answer(request, respond, state.clone()));
    }
}

async fn answer(request: Request<RecvStream>, mut respond: SendResponse<Bytes>, state: Arc<State>) {
    let (head, mut stream) = request.into_parts();
    let mut body = String::new();
    while let Some(Ok(chunk)) = stream.data().await {
        drop(stream.flow_control().release_capacity(chunk.len()));
        body.push_str(std::str::from_utf8(&chunk).unwrap());
    }
    let path = head.uri.path_and_query().unwrap().to_string();
    let seen = Seen {
        method: head.method,
        path,
        headers: head.headers,
        body,
    };
    let reply = state.handler.lock().unwrap()(&seen);
    state.seen.lock().unwrap().push(seen);
    match reply {
        Reply::Body(status, body) => {
            let response = Response::builder().status(status).body(()).unwrap();
            if let Ok(mut stream) = respond.send_response(response, body.is_empty())
                && !body.is_empty()
            {
                drop(stream.send_data(body.into(), true));
            }
        }
        Reply::Reset(reason) => respond.send_reset(reason),
        Reply::Stall => {
            drop(std::future::poll_fn(|context| respond.poll_reset(context)).await);
            state.resets.fetch_add(1, SeqCst);
        }
    }
}

/// A listener whose connections a test scripts frame by frame.
pub struct Raw {
    pub root: ApiRoot,
    listener: TcpListener,
}

pub struct Frames(pub TcpStream);

pub const HEADERS: u8 = 1;
pub const SETTINGS: u8 = 4;
pub const PING: u8 = 6;
pub const GOAWAY: u8 = 7;

impl Raw {
    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        Self {
            root: ApiRoot::from_address(false, listener.local_addr().unwrap()),
            listener,
        }
    }

    /// Accepts a connection, reads its preface and sends `settings`.
    pub async fn accept(&self, settings: &[u8]) -> Frames {
        let mut frames = Frames(self.accept_tcp().await);
        frames.0.read_exact(&mut [0; 24]).await.unwrap();
        frames.write(SETTINGS, 0, 0, settings).await;
        frames
    }

    pub async fn accept_tcp(&self) -> TcpStream {
        let (tcp, _) = timeout(PATIENCE, self.listener.accept())
            .await
            .expect("no connection")
            .unwrap();
        tcp.set_nodelay(true).unwrap();
        tcp
    }
}

impl Frames {
    /// Skips to the next frame of type `kind`, and returns its stream and payload.
    pub async fn next(&mut self, kind: u8) -> Option<(u32, Vec<u8>)> {
        loop {
            let length_and_kind = self.0.read_u32().await.ok()?;
            self.0.read_u8().await.ok()?;
            let stream = self.0.read_u32().await.ok()?;
            let mut payload = vec![0; (length_and_kind >> 8) as usize];
            self.0.read_exact(&mut payload).await.ok()?;
            if length_and_kind.to_be_bytes()[3] == kind {
                return Some((stream, payload));
            }
        }
    }

    pub async fn write(&mut self, kind: u8, flags: u8, stream: u32, payload: &[u8]) {
        let length = u32::try_from(payload.len()).unwrap().to_be_bytes();
        let frame = [&length[1..], &[kind, flags], &stream.to_be_bytes(), payload].concat();
        self.0.write_all(&frame).await.unwrap();
    }

    pub async fn go_away(&mut self, last_stream: u32) {
        self.write(GOAWAY, 0, 0, &[last_stream.to_be_bytes(), [0; 4]].concat())
            .await;
    }

    /// Answers the next request with an empty 200: END_STREAM, END_HEADERS and HPACK's entry 8.
    pub async fn answer(&mut self) {
        let (stream, _) = self.next(HEADERS).await.unwrap();
        self.write(HEADERS, 0x5, stream, &[0x88]).await;
    }
}

/// How long a test waits for something that should happen.
pub const PATIENCE: Duration = Duration::from_secs(15);

pub async fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let wait = async {
        while !condition() {
            sleep(Duration::from_millis(5)).await;
        }
    };
    assert!(
        timeout(PATIENCE, wait).await.is_ok(),
        "never happened: {what}"
    );
}

pub fn post(root: &ApiRoot, path: &str) -> Request<Bytes> {
    Request::post(root.join(path).unwrap())
        .body(Bytes::from_static(b"{}"))
        .unwrap()
}

pub fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}
