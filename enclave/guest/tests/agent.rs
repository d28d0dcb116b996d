//! The agent's client, against a stand-in on loopback.
//!
//! `data/*.bin` are unsigned reports with a different pattern in each field. `data/*.json` is what
//! the `sev` crate 6.3.1, which the agent uses, makes of them.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use corekeep_guest::agent::{self, MAX_REPLY_LEN};
use corekeep_wire::unlock::{Hardware, Proof};
use serde_json::{Value, json};

const GENOA: (&[u8], &str) = (
    include_bytes!("data/genoa.bin"),
    include_str!("data/genoa.json"),
);
const TURIN: (&[u8], &str) = (
    include_bytes!("data/turin.bin"),
    include_str!("data/turin.json"),
);

fn report_data(report: &[u8]) -> &[u8; 64] {
    report[0x50..].first_chunk().unwrap()
}

/// Asks an agent that answers `status` and `body`, and checks what it was asked.
fn ask(data: &[u8; 64], status: &str, body: &str) -> Result<Proof, String> {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let (mut stream, _) = listener.accept().unwrap();
            let lines = BufReader::new(&stream).lines().map(Result::unwrap);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let query = head[0].strip_prefix("GET /aa/evidence?runtime_data=");
            let sent = query.unwrap().strip_suffix("&encoding=base64 HTTP/1.0");
            assert_eq!(URL_SAFE_NO_PAD.decode(sent.unwrap()).unwrap(), data);
            let len = body.len();
            // The client hangs up on a reply that is too long.
            let _ = write!(
                stream,
                "HTTP/1.0 {status}\r\ncontent-length: {len}\r\n\r\n{body}"
            );
        });
        agent::attest(listener.local_addr().unwrap(), data)
    })
}

fn hardware(kind: Hardware, evidence: &[u8], certificates: &[u8]) -> Result<Proof, String> {
    Ok(Proof::Hardware {
        kind,
        evidence: evidence.into(),
        certificates: certificates.into(),
    })
}

#[test]
fn an_snp_report_comes_back_byte_for_byte() {
    let table = [
        &b"\x63\xda\x75\x8d\xe6\x64\x45\x64\xad\xc5\xf4\xb9\x3b\xe8\xac\xcd\x48\0\0\0\x04\0\0\0"[..],
        b"\xc0\xb4\x06\xa4\xa8\x03\x49\x52\x97\x43\x3f\xb6\x01\x4c\xd0\xae\x4c\0\0\0\x05\0\0\0",
        &[0; 24],
        b"leafroot!",
    ];
    for ((report, text), table) in [(GENOA, table.concat()), (TURIN, Vec::new())] {
        let proof = ask(report_data(report), "200 OK", text);
        assert_eq!(proof, hardware(Hardware::Snp, report, &table));
    }
}

#[test]
fn a_tdx_quote_comes_back_without_its_event_log() {
    let quote = [&[4; 568][..], &[0xfb; 64], &[5; 4000]].concat();
    let reply =
        json!({"cc_eventlog": STANDARD.encode([0; 65536]), "quote": STANDARD.encode(&quote)});
    let proof = ask(&[0xfb; 64], "200 OK", &reply.to_string());
    assert_eq!(proof, hardware(Hardware::Tdx, &quote, &[]));
}

#[test]
fn each_bad_reply_is_named() {
    let changed = |place: &str, value: Value| {
        let mut reply: Value = serde_json::from_str(GENOA.1).unwrap();
        *reply.pointer_mut(place).unwrap() = value;
        reply.to_string()
    };
    let too_old = "SNP Attester: Report data must be no more than 64 bytes";
    for (status, body, words) in [
        (
            "500 Internal Server Error",
            too_old.into(),
            "encoding=base64",
        ),
        (
            "404 Not Found",
            "Attestation Feature Not Enabled".into(),
            "404 \"Attestation Feature",
        ),
        (
            "200 OK",
            r#"{"svn":"1","report_data":"eHh4eA=="}"#.into(),
            "neither SEV-SNP nor TDX",
        ),
        ("200 OK", r#"{"quote":"*"}"#.into(), "not base64"),
        ("200 OK", GENOA.1[..900].into(), "unreadable"),
        (
            "200 OK",
            " ".repeat(MAX_REPLY_LEN),
            "more than 1048576 bytes",
        ),
        (
            "200 OK",
            changed("/attestation_report/chip_id", json!([1])),
            "0x1a0",
        ),
        (
            "200 OK",
            changed("/cert_chain/0/data", json!(vec![0; 16384])),
            "certificates",
        ),
    ] {
        let error = ask(report_data(GENOA.0), status, &body).unwrap_err();
        assert!(error.contains(words), "{error}");
    }
    let stale = ask(&[1; 64], "200 OK", GENOA.1).unwrap_err();
    assert!(stale.contains("other data"), "{stale}");
}
