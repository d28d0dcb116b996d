//! A PCCS and AMD's key service, on loopback.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::Value;

/// What a path answers. Any other path gets 404.
#[derive(Clone)]
pub enum Response {
    /// 200, with these header lines and this body.
    Ok(String, Vec<u8>),
    /// These bytes, and then the end of the connection.
    Raw(Vec<u8>),
    /// The start of a reply, and then nothing until the client leaves.
    Stall,
}

/// A server that answers one request at a time, until it is dropped.
pub struct Mock {
    address: SocketAddr,
    scheme: &'static str,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    routes: BTreeMap<String, Response>,
    requests: Vec<String>,
}

impl Mock {
    /// Starts serving HTTP, or HTTPS if there is a configuration for it.
    pub fn start(tls: Option<Arc<ServerConfig>>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mock = Self {
            address: listener.local_addr().unwrap(),
            scheme: if tls.is_some() { "https" } else { "http" },
            state: Arc::default(),
        };
        let state = Arc::downgrade(&mock.state);
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let Some(state) = state.upgrade() else { return };
                stream
                    .set_read_timeout(Some(Duration::from_secs(60)))
                    .unwrap();
                // A client that leaves early is what several tests are about.
                let _ = match tls.clone() {
                    Some(tls) => answer(
                        StreamOwned::new(ServerConnection::new(tls).unwrap(), stream),
                        &state,
                    ),
                    None => answer(stream, &state),
                };
            }
        });
        mock
    }

    /// Where it listens.
    pub fn url(&self) -> String {
        format!("{}://{}", self.scheme, self.address)
    }

    /// Sets the answer to a path with its query.
    pub fn route(&self, path: impl Into<String>, response: Response) {
        self.state
            .lock()
            .unwrap()
            .routes
            .insert(path.into(), response);
    }

    /// The paths asked for since the last call.
    pub fn requests(&self) -> Vec<String> {
        std::mem::take(&mut self.state.lock().unwrap().requests)
    }

    /// Serves a `collateral.json` as a PCCS does. `authority` is `platform` or `processor`.
    pub fn serve_intel(&self, collateral: &[u8], authority: &str) {
        let collateral: Value = serde_json::from_slice(collateral).unwrap();
        let field = |name: &str| collateral[name].as_str().unwrap();
        let chain = |header: &str, name: &str| {
            let pem = field(&format!("{name}_issuer_chain"));
            format!(
                "{header}-Issuer-Chain: {}\r\n",
                utf8_percent_encode(pem, NON_ALPHANUMERIC)
            )
        };
        let statement = |header, name, member: &str| {
            let signature = field(&format!("{name}_signature"));
            let body = format!(
                r#"{{"{member}":{},"signature":"{signature}"}}"#,
                field(name)
            );
            Response::Ok(chain(header, name), body.into())
        };
        let info: Value = serde_json::from_str(field("tcb_info")).unwrap();
        let (tee, fmspc) = (
            info["id"].as_str().unwrap().to_lowercase(),
            info["fmspc"].as_str().unwrap(),
        );
        self.route(
            format!("/{tee}/certification/v4/tcb?fmspc={fmspc}"),
            statement("TCB-Info", "tcb_info", "tcbInfo"),
        );
        self.route(
            format!("/{tee}/certification/v4/qe/identity"),
            statement("SGX-Enclave-Identity", "qe_identity", "enclaveIdentity"),
        );
        self.route(
            format!("/sgx/certification/v4/pckcrl?ca={authority}&encoding=der"),
            Response::Ok(
                chain("SGX-PCK-CRL", "pck_crl"),
                base16ct::mixed::decode_vec(field("pck_crl")).unwrap(),
            ),
        );
        self.route(
            "/sgx/certification/v4/rootcacrl",
            Response::Ok(String::new(), field("root_ca_crl").into()),
        );
    }

    /// Serves a collateral folder's files as AMD does. `vcek` is the chip id and query that get the VCEK.
    pub fn serve_amd(&self, files: &BTreeMap<String, Vec<u8>>, product: &str, vcek: Option<&str>) {
        let (key, issuer) = if vcek.is_some() {
            ("vcek", "ask.pem")
        } else {
            ("vlek", "asvk.pem")
        };
        let serve = |name: &str, body| {
            self.route(
                format!("/{key}/v1/{product}/{name}"),
                Response::Ok(String::new(), body),
            )
        };
        serve(
            "cert_chain",
            [&files[issuer][..], &files["ark.pem"]].concat(),
        );
        serve("crl", files["crl.der"].clone());
        if let Some(name) = vcek {
            serve(name, files["vcek.der"].clone());
        }
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        // Wakes the thread, which finds its state gone.
        self.state = Arc::default();
        let _ = TcpStream::connect(self.address);
    }
}

fn answer(mut stream: impl Read + Write, state: &Mutex<State>) -> io::Result<()> {
    let lines = BufReader::new(&mut stream).lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let Some(path) = head.first().and_then(|line| line.split(' ').nth(1)) else {
        return Ok(());
    };
    let response = {
        let mut state = state.lock().unwrap();
        state.requests.push(path.into());
        state.routes.get(path).cloned()
    };
    match response {
        Some(Response::Ok(headers, body)) => {
            let head = format!(
                "HTTP/1.1 200 OK\r\n{headers}Content-Length: {}\r\n\r\n",
                body.len()
            );
            stream.write_all(&[head.into_bytes(), body].concat())?;
        }
        Some(Response::Raw(bytes)) => stream.write_all(&bytes)?,
        Some(Response::Stall) => {
            stream.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\n{")?;
            io::copy(&mut stream, &mut io::sink())?;
        }
        None => stream.write_all(b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n")?,
    }
    stream.flush()
}
