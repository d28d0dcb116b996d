//! SEV-SNP's derived key. The messages are MSG_KEY_REQ and MSG_KEY_RSP of AMD's firmware ABI.

use std::fs::File;

use corekeep_wire::seal::Secret;
use zeroize::Zeroizing;

use crate::sys::{self, KeyRequest};

const DEVICE: &str = "/dev/sev-guest";
/// Bits of GUEST_FIELD_SELECT. Without the first a debuggable guest would get the same key, without
/// the second any guest would, and without the third so would older firmware.
const POLICY: u64 = 1 << 0;
const MEASUREMENT: u64 = 1 << 3;
const TCB_VERSION: u64 = 1 << 5;
/// Where a report has COMMITTED_TCB. Unlike the reported TCB, the host cannot lower it.
const COMMITTED_TCB_AT: usize = 0x1e0;

/// The key of this guest on this chip, under the firmware that a fresh `report` names.
pub(crate) fn key(report: &[u8]) -> Result<Secret, String> {
    let tcb = report
        .get(COMMITTED_TCB_AT..)
        .and_then(<[u8]>::first_chunk)
        .ok_or("the SNP report is cut short")?;
    let request = KeyRequest {
        guest_field_select: POLICY | MEASUREMENT | TCB_VERSION,
        tcb_version: u64::from_le_bytes(*tcb),
        ..KeyRequest::default()
    };
    let mut response = Zeroizing::new([0; 64]);
    File::open(DEVICE)
        .and_then(|device| sys::derive_key(&device, &request, &mut response))
        .map_err(|error| format!("{DEVICE} gives no sealing key: {error}"))?;
    // The driver passes a refusal on as a success, with a key of zeros.
    match &*response {
        [0, 0, 0, 0, ..] => Ok(Secret::from_bytes(
            response.last_chunk().expect("32 is less than 64"),
        )),
        [status, ..] => Err(format!(
            "the secure processor refused a sealing key, with the status {status:#x}"
        )),
    }
}
