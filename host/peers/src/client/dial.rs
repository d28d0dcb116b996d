//! From an API root to a byte stream on which HTTP/2 may start.

use std::{io, net::SocketAddr, time::Duration};

use rustls::pki_types::ServerName;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpStream, lookup_host},
    time::{Instant, timeout_at},
};
use tokio_rustls::TlsConnector;

use super::deadline_in;
use crate::{ApiRoot, Host, limits::MAX_ADDRESSES};

pub(super) trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

pub(super) async fn dial(
    root: &ApiRoot,
    connector: Option<TlsConnector>,
    timeout: Duration,
) -> io::Result<Box<dyn Stream>> {
    if root.is_https() && connector.is_none() {
        return Err(io::Error::other(
            "no server CA is configured to check its certificate with",
        ));
    }
    let deadline = deadline_in(timeout);
    let addresses = step("resolving its name", deadline, resolve(root)).await?;
    let tcp = connect(&addresses, deadline).await?;
    tcp.set_nodelay(true)?;
    let Some(connector) = connector else {
        return Ok(Box::new(tcp));
    };
    let name = match root.host() {
        Host::Ip(address) => ServerName::from(*address),
        Host::Name(name) => ServerName::try_from(name.to_string()).map_err(io::Error::other)?,
    };
    let tls = step("the TLS handshake", deadline, connector.connect(name, tcp)).await?;
    if tls.get_ref().1.alpn_protocol() != Some(b"h2") {
        return Err(io::Error::other("it does not offer HTTP/2 over TLS"));
    }
    Ok(Box::new(tls))
}

async fn resolve(root: &ApiRoot) -> io::Result<Vec<SocketAddr>> {
    Ok(match root.host() {
        Host::Ip(address) => vec![SocketAddr::new(*address, root.port())],
        Host::Name(name) => lookup_host((&**name, root.port()))
            .await?
            .take(MAX_ADDRESSES)
            .collect(),
    })
}

/// Tries each address for its share of the time left, so a silent one does not hide the others.
async fn connect(addresses: &[SocketAddr], deadline: Instant) -> io::Result<TcpStream> {
    let mut result = Err(io::Error::other("its name has no address"));
    for (index, address) in addresses.iter().enumerate() {
        let now = Instant::now();
        let untried = u32::try_from(addresses.len() - index).unwrap_or(u32::MAX);
        let share = deadline.saturating_duration_since(now) / untried;
        result = step("connecting", now + share, TcpStream::connect(address)).await;
        if result.is_ok() {
            break;
        }
    }
    result
}

async fn step<T>(
    what: &str,
    deadline: Instant,
    work: impl Future<Output = io::Result<T>>,
) -> io::Result<T> {
    match timeout_at(deadline, work).await {
        Ok(Ok(value)) => Ok(value),
        Ok(Err(error)) => Err(io::Error::other(format!("{what} failed: {error}"))),
        Err(_) => Err(io::Error::other(format!("{what} took too long"))),
    }
}
