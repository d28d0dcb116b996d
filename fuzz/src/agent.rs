//! The replies of the Confidential Containers agent.

use base64::Engine;
use corekeep_wire::unlock::{Hardware, Proof};

const REPORT: &[u8] = include_bytes!("../../enclave/guest/tests/data/genoa.bin");
const SNP: &str = include_str!("../../enclave/guest/tests/data/genoa.json");

pub fn run(input: &[u8]) {
    match corekeep_guest::agent::parse(input, REPORT[0x50..].first_chunk().unwrap()) {
        Ok(Proof::Hardware {
            kind,
            evidence,
            certificates,
        }) => {
            assert!(kind == Hardware::Tdx || evidence.len() == REPORT.len());
            assert!(certificates.len() <= 16 * 1024);
        }
        Ok(Proof::NotFromHardware) => panic!("a missing proof must be an error"),
        Err(reason) => assert!(!reason.contains(char::is_control)),
    }
}

pub fn seeds() -> Vec<Vec<u8>> {
    let quote = base64::engine::general_purpose::STANDARD.encode(&REPORT[..0x90]);
    let tdx = format!(r#"{{"cc_eventlog":null,"quote":"{quote}"}}"#);
    [("200 OK", SNP), ("200 OK", &tdx), ("500 Error", "no")]
        .map(|(status, body)| format!("HTTP/1.0 {status}\r\n\r\n{body}").into())
        .into()
}
