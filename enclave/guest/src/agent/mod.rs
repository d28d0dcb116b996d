//! Evidence from the Confidential Containers agent, for a pod that sees neither device.

mod snp;

use std::io::{self, Read, Write};
use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpStream};
use std::time::{Duration, Instant};

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use corekeep_wire::unlock::{Hardware, Proof};
use serde::Deserialize;

/// Where the agent's REST server listens in a pod.
pub const ADDRESS: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 8006);
/// The most bytes in a reply. TDX's carries the whole event log.
pub const MAX_REPLY_LEN: usize = 1 << 20;
/// The longest wait for a whole reply. The kernel waits 30 s for a TDX quote.
const PATIENCE: Duration = Duration::from_secs(40);

/// What the agent's SNP and TDX attesters write.
#[derive(Deserialize)]
struct Reply {
    attestation_report: Option<snp::Report>,
    cert_chain: Option<Vec<snp::Certificate>>,
    quote: Option<String>,
}

/// Has the agent at `address` vouch for `report_data`.
pub fn attest(address: SocketAddr, report_data: &[u8; 64]) -> Result<Proof, String> {
    let data = URL_SAFE_NO_PAD.encode(report_data);
    // HTTP/1.0, so that the reply has no chunks and ends with the connection.
    let request = format!(
        "GET /aa/evidence?runtime_data={data}&encoding=base64 HTTP/1.0\r\nHost: {address}\r\n\r\n"
    );
    exchange(address, &request)
        .map_err(|error| {
            format!("did not answer: {error}; start it with agent.guest_components_rest_api=all")
        })
        .and_then(|reply| parse(&reply, report_data))
        .map_err(|reason| format!("the Confidential Containers agent at {address} {reason}"))
}

fn exchange(address: SocketAddr, request: &str) -> io::Result<Vec<u8>> {
    let deadline = Instant::now() + PATIENCE;
    let mut stream = TcpStream::connect_timeout(&address, PATIENCE)?;
    stream.write_all(request.as_bytes())?;
    let (mut reply, mut piece) = (Vec::new(), [0; 8192]);
    while reply.len() <= MAX_REPLY_LEN {
        let left = deadline.checked_duration_since(Instant::now());
        stream.set_read_timeout(Some(left.ok_or(io::ErrorKind::TimedOut)?))?;
        match stream.read(&mut piece) {
            Ok(0) => break,
            Ok(len) => reply.extend_from_slice(&piece[..len]),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(reply)
}

/// Reads the agent's HTTP reply. An error continues a sentence about the agent.
pub fn parse(reply: &[u8], report_data: &[u8; 64]) -> Result<Proof, String> {
    if reply.len() > MAX_REPLY_LEN {
        return Err(format!("sent more than {MAX_REPLY_LEN} bytes"));
    }
    let reply = String::from_utf8_lossy(reply);
    let (status, body) = (reply.split_once("\r\n\r\n"))
        .and_then(|(head, body)| Some((head.strip_prefix("HTTP/1.")?.get(2..5)?, body)))
        .ok_or("does not speak HTTP")?;
    if status != "200" {
        let (status, said) = (status.escape_debug(), format!("{body:.200}"));
        // One that is too old takes the 86 letters of base64 for the data, and finds them too many.
        return Err(format!(
            "answered {status} {said:?}; it must have attestation enabled, and know encoding=base64"
        ));
    }
    let reply: Reply = serde_json::from_str(body)
        .map_err(|error| format!("sent unreadable evidence: {:.200}", error.to_string()))?;
    let (kind, evidence, certificates) = match (reply.attestation_report, reply.quote) {
        (Some(report), None) => (
            Hardware::Snp,
            report.to_bytes()?,
            snp::table(&reply.cert_chain.unwrap_or_default())?,
        ),
        (None, Some(quote)) => {
            let quote = (STANDARD.decode(quote)).map_err(|_| "sent a quote that is not base64")?;
            (Hardware::Tdx, quote, Vec::new())
        }
        _ => return Err("sent evidence of neither SEV-SNP nor TDX".into()),
    };
    // The owner decides what the evidence is worth. This only names the cause where it is known.
    if !evidence.windows(64).any(|field| field == report_data) {
        return Err("sent evidence for other data than it was given".into());
    }
    Ok(Proof::Hardware {
        kind,
        evidence,
        certificates,
    })
}
