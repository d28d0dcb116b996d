//! The fixed ceilings on sizes, counts and waits. The adjustable ones are in
//! [`ClientConfig`](crate::ClientConfig) and [`UdmConfig`](crate::UdmConfig).

use std::time::Duration;

/// Bytes in an API root.
pub const MAX_API_ROOT_BYTES: usize = 512;
/// Bytes in one piece of PEM input.
pub const MAX_PEM_BYTES: usize = 1 << 20;
/// Characters of a peer's own text that an error or a log line repeats.
pub const MAX_EXCERPT_CHARS: usize = 200;

/// Times that a request is sent while the peer keeps declining to process it.
pub const MAX_ATTEMPTS: u32 = 8;
/// The pause before the third attempt. It doubles with each later one.
pub const RETRY_PAUSE: Duration = Duration::from_millis(1);
/// Addresses of one name that are tried.
pub const MAX_ADDRESSES: usize = 8;
/// Bytes in the headers of a response.
pub const MAX_RESPONSE_HEADER_BYTES: u32 = 16 << 10;
/// The HTTP/2 receive window of a connection.
pub const CONNECTION_WINDOW_BYTES: u32 = 4 << 20;
/// Streams opened before the peer has stated its own limit (RFC 9113 §6.5.2 recommends 100).
pub const INITIAL_STREAMS: usize = 100;
/// How long a failed connect answers for the calls that follow it.
pub const CONNECT_HOLD_OFF: Duration = Duration::from_millis(100);
/// How long a connection that is no longer wanted has to say goodbye.
pub const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);
/// Callers that may wait for one connect, token or discovery.
pub const MAX_WAITERS: usize = 16_384;

/// The deadline of one call to the NRF, with the token that it needs.
pub const NRF_TIMEOUT: Duration = Duration::from_secs(3);
/// How long a failed token request or discovery answers for the calls that follow it.
pub const NRF_HOLD_OFF: Duration = Duration::from_secs(1);
/// The pause after the first failed registration. It doubles with each later one.
pub const MIN_REGISTER_PAUSE: Duration = Duration::from_millis(250);
/// The longest pause between registration attempts.
pub const MAX_REGISTER_PAUSE: Duration = Duration::from_secs(5);
/// The heartbeat period that we propose.
pub const PROPOSED_HEARTBEAT: Duration = Duration::from_secs(10);
/// The longest heartbeat period that we follow. It bounds how long an NRF restart goes unnoticed.
pub const MAX_HEARTBEAT: Duration = Duration::from_secs(60);
/// The deadline of deregistration. free5GC's NRF sleeps before it answers.
pub const DEREGISTER_TIMEOUT: Duration = Duration::from_secs(2);

/// The lifetime assumed for a token whose issuer states none.
pub const DEFAULT_TOKEN_LIFETIME: Duration = Duration::from_secs(60);
/// The longest that an obtained token is used.
pub const MAX_TOKEN_LIFETIME: Duration = Duration::from_secs(24 * 3600);
/// The least time between two discards of a token, so a peer that refuses all cannot flood the NRF.
pub const MIN_TOKEN_DISCARD_GAP: Duration = Duration::from_secs(1);

/// Bytes in an access token, obtained or verified.
pub const MAX_TOKEN_BYTES: usize = 8 << 10;
/// Public keys of NRFs that a verifier holds.
pub const MAX_TOKEN_KEYS: usize = 16;
/// Verified tokens that are remembered.
pub const MAX_VERIFIED_TOKENS: usize = 1024;
/// How far an issuer's clock may run ahead of ours, for `nbf`. Expiry has no grace.
pub const MAX_CLOCK_SKEW: Duration = Duration::from_secs(30);

/// Bytes in a SUPI or SUCI, before percent-encoding.
pub const MAX_IDENTITY_BYTES: usize = 4096;
/// Discovered UDM addresses that are kept.
pub const MAX_UDMS: usize = 16;
/// The validity assumed for a discovery result that states none.
pub const DEFAULT_DISCOVERY_VALIDITY: Duration = Duration::from_secs(60);
/// The longest that a discovery result is used without asking again.
pub const MAX_DISCOVERY_VALIDITY: Duration = Duration::from_secs(300);
/// How long a UDM that failed is tried last.
pub const UDM_PENALTY: Duration = Duration::from_secs(5);
