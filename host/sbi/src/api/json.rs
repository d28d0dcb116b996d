//! Reading and writing the JSON of the APIs.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_PAD_INDIFFERENT};
use bytes::Bytes;
use http::{HeaderValue, StatusCode, header};
use http_body_util::Full;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::failure::{Failure, Kind};
use crate::vectors::ResyncInfo;

pub(crate) type Response = http::Response<Full<Bytes>>;

pub(crate) const JSON: &str = "application/json";
pub(crate) const HAL: &str = "application/3gppHal+json";
const PROBLEM: &str = "application/problem+json";

/// A string member, borrowed from the body unless it has escapes.
#[derive(Deserialize)]
pub(crate) struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl std::ops::Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

/// Parses a body. The parser's own message may quote an identity, so only its position is kept.
pub(crate) fn parse<'a, T: Deserialize<'a>>(body: &'a [u8]) -> Result<T, Failure> {
    if !body.trim_ascii_start().starts_with(b"{") {
        return Err(Kind::BadJson.into());
    }
    serde_json::from_slice(body).map_err(|error| {
        let (kind, what) = match error.is_data() {
            true => (
                Kind::BadField,
                "a member is repeated, or has the wrong type or range,",
            ),
            false => (Kind::BadJson, "the body stops being JSON"),
        };
        kind.with(format!(
            "{what} at line {}, column {}",
            error.line(),
            error.column()
        ))
    })
}

/// For `deserialize_with`: tells a member that is `null` from one that is absent.
pub(crate) fn nullable<'de, D, T>(deserializer: D) -> Result<Option<Option<T>>, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de>,
{
    Option::deserialize(deserializer).map(Some)
}

pub(crate) fn required<T>(name: &str, member: Option<T>) -> Result<T, Failure> {
    member.ok_or_else(|| Kind::MissingField.with(format!("{name} is missing")))
}

pub(crate) fn hex_bytes<const N: usize>(text: &str) -> Option<[u8; N]> {
    let mut bytes = [0; N];
    (base16ct::mixed::decode(text, &mut bytes).ok()?.len() == N).then_some(bytes)
}

pub(crate) fn hex_member<const N: usize>(
    name: &str,
    member: Option<&str>,
) -> Result<[u8; N], Failure> {
    hex_bytes(required(name, member)?)
        .ok_or_else(|| Kind::BadField.with(format!("{name} must be {} hex digits", 2 * N)))
}

pub(crate) fn from_base64(text: &str) -> Option<Vec<u8>> {
    STANDARD_PAD_INDIFFERENT.decode(text).ok()
}

pub(crate) fn to_base64(bytes: &[u8]) -> String {
    STANDARD.encode(bytes)
}

pub(crate) fn base64_member(name: &str, text: &str) -> Result<Vec<u8>, Failure> {
    from_base64(text).ok_or_else(|| Kind::BadField.with(format!("{name} must be base64")))
}

/// Decodes a ticket or a parcel that a member carried.
pub(crate) fn opaque<'a, T: Deserialize<'a>>(name: &str, bytes: &'a [u8]) -> Result<T, Failure> {
    corekeep_wire::codec::decode(bytes)
        .map_err(|_| Kind::BadField.with(format!("{name} is not as Corekeep gave it")))
}

/// `ResynchronizationInfo` (TS 29.503 6.3.6.2.6).
#[derive(Deserialize)]
pub(crate) struct Resynchronization<'a> {
    #[serde(borrow)]
    rand: Option<Text<'a>>,
    #[serde(borrow)]
    auts: Option<Text<'a>>,
}

impl Resynchronization<'_> {
    pub(crate) fn check(&self) -> Result<ResyncInfo, Failure> {
        Ok(ResyncInfo {
            rand: hex_member("resynchronizationInfo.rand", self.rand.as_deref())?,
            auts: hex_member("resynchronizationInfo.auts", self.auts.as_deref())?,
        })
    }
}

/// Up to 32 bytes as lower-case hex, which is the only case that free5GC takes.
pub(crate) struct Hex<'a>(pub(crate) &'a [u8]);

impl Serialize for Hex<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut digits = [0; 64];
        let text =
            base16ct::lower::encode_str(self.0, &mut digits).map_err(serde::ser::Error::custom)?;
        serializer.serialize_str(text)
    }
}

pub(crate) fn respond(
    status: StatusCode,
    content_type: &'static str,
    body: &impl Serialize,
) -> Response {
    let mut json = Vec::with_capacity(512);
    serde_json::to_writer(&mut json, body).expect("every body is valid JSON");
    let mut response = Response::new(json.into());
    *response.status_mut() = status;
    response
        .headers_mut()
        .insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

pub(crate) fn created(
    content_type: &'static str,
    location: &str,
    body: &impl Serialize,
) -> Response {
    let mut response = respond(StatusCode::CREATED, content_type, body);
    if let Ok(mut location) = HeaderValue::from_str(location) {
        // No location repeats, so it would only push useful entries out of HPACK's table.
        location.set_sensitive(true);
        response.headers_mut().insert(header::LOCATION, location);
    }
    response
}

pub(crate) fn no_content() -> Response {
    let mut response = Response::default();
    *response.status_mut() = StatusCode::NO_CONTENT;
    response
}

/// `ProblemDetails` (TS 29.571 5.2.4.1).
pub(crate) fn problem(failure: &Failure) -> Response {
    let status = failure.status();
    let body = serde_json::json!({
        "status": status.as_u16(),
        "title": status.canonical_reason(),
        "cause": failure.cause(),
        "detail": failure.detail(),
    });
    let mut response = respond(status, PROBLEM, &body);
    if status == StatusCode::SERVICE_UNAVAILABLE {
        response
            .headers_mut()
            .insert(header::RETRY_AFTER, HeaderValue::from_static("1"));
    }
    if let Some(token) = failure.token {
        response
            .headers_mut()
            .insert(header::WWW_AUTHENTICATE, token.www_authenticate());
    }
    response
}
