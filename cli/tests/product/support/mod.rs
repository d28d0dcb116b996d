//! Temporary deployments, running servers, and the callers and phones that use them.

mod caller;
mod cards;
mod command;
mod deployment;
pub mod gramine;
mod mock;
mod phone;
mod remote;
mod server;
pub mod sgx;

use std::time::{Duration, Instant};

pub use caller::{Caller, Reply, runtime};
pub use cards::{cards, csv, eap_card, tuak_card};
pub use command::{Reaped, Run, corekeep, run};
pub use deployment::Deployment;
pub use mock::{Act, Mock, Seen};
pub use phone::{AUTHENTICATIONS, Challenge, Phone};
pub use remote::Keyd;
pub use server::Server;

/// The home network of every [`Deployment::new`].
pub const HOME: &str = "001-01";
/// Its serving network name.
pub const NETWORK: &str = "5G:mnc001.mcc001.3gppnetwork.org";
/// How long anything may take on a loaded machine before a test gives up.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Polls until `probe` gives a value.
#[track_caller]
pub fn wait_for<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(value) = probe() {
            return value;
        }
        assert!(started.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Polls until `holds` does.
#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}

pub fn hex(bytes: &[u8]) -> String {
    base16ct::lower::encode_string(bytes)
}

pub fn unhex(text: &str) -> Vec<u8> {
    base16ct::mixed::decode_vec(text).expect("hex")
}

/// Text that ends in a hex digit, with another in its place.
pub fn with_last_digit_changed(text: &str) -> String {
    let (rest, last) = text.split_at(text.len() - 1);
    format!("{rest}{}", if last == "0" { "1" } else { "0" })
}
