//! Where a host's admin listener, or `keyd`, is.

use std::fmt;
use std::io;
use std::net::{SocketAddr, TcpStream, ToSocketAddrs};
use std::str::FromStr;
use std::time::Duration;

use corekeep_peers::{ApiRoot, Host};

/// How long each of a name's addresses is tried, and how many of them.
const CONNECT_WAIT: Duration = Duration::from_secs(5);
const MAX_ADDRESSES: usize = 4;

/// `http[s]://HOST:PORT`. The connection is encrypted under either scheme.
#[derive(Debug, Clone)]
pub struct Address(ApiRoot);

impl FromStr for Address {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        (text.parse().ok())
            .filter(|root: &ApiRoot| root.prefix().is_empty())
            .map(Self)
            .ok_or("expected a URL without a path, such as https://10.0.0.5:9777")
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Address {
    pub fn connect(&self) -> io::Result<TcpStream> {
        let addresses: Vec<SocketAddr> = match self.0.host() {
            Host::Ip(ip) => vec![(*ip, self.0.port()).into()],
            Host::Name(name) => (&**name, self.0.port()).to_socket_addrs()?.collect(),
        };
        let mut outcome = Err(io::Error::other("the name has no address"));
        for address in addresses.iter().take(MAX_ADDRESSES) {
            outcome = outcome.or_else(|_| TcpStream::connect_timeout(address, CONNECT_WAIT));
        }
        outcome
    }
}
