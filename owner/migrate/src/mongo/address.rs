//! MongoDB connection strings. One may hold a password by mistake, so no error repeats any of it.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};
use percent_encoding::percent_decode_str;

const DEFAULT_PORT: u16 = 27017;
const MAX_HOSTS: usize = 16;

/// Options that make no difference to a client of one primary.
const IGNORED: [&str; 7] = [
    "appname",
    "directconnection",
    "replicaset",
    "retryreads",
    "retrywrites",
    "readpreference",
    "w",
];

/// `mongodb://[USER@]HOST[:PORT][,HOST…][/DATABASE][?OPTIONS]`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Address {
    pub(crate) hosts: Vec<(String, u16)>,
    pub(crate) user: Option<String>,
    pub(crate) database: Option<String>,
    pub(crate) auth_source: Option<String>,
    pub(crate) tls: bool,
}

impl FromStr for Address {
    type Err = anyhow::Error;

    fn from_str(url: &str) -> Result<Self> {
        let rest = url.trim().strip_prefix("mongodb://").context(
            "the URL must begin with mongodb://, as in mongodb://localhost/open5gs; for mongodb+srv, name the hosts",
        )?;
        let (user, rest) = match rest.rsplit_once('@') {
            Some((user, rest)) => (Some(user), rest),
            None => (None, rest),
        };
        ensure!(
            !user.is_some_and(|user| user.contains(':')),
            "the URL holds a password, which other users of this machine can see; leave only USER@ there, and use --password-file"
        );
        let (rest, options) = rest.split_once('?').unwrap_or((rest, ""));
        let (hosts, database) = rest.split_once('/').unwrap_or((rest, ""));
        let mut address = Self {
            hosts: hosts.split(',').map(host).collect::<Result<_>>()?,
            user: user.map(decode).transpose()?,
            database: Some(decode(database)?).filter(|name| !name.is_empty()),
            auth_source: None,
            tls: false,
        };
        ensure!(
            address.hosts.len() <= MAX_HOSTS,
            "the URL has more than {MAX_HOSTS} hosts"
        );
        for option in options.split('&').filter(|option| !option.is_empty()) {
            let (name, value) = option.split_once('=').unwrap_or((option, ""));
            match (name.to_ascii_lowercase().as_str(), value) {
                ("authsource", _) => address.auth_source = Some(decode(value)?),
                ("tls" | "ssl", "true" | "false") => address.tls = value == "true",
                ("authmechanism", "SCRAM-SHA-256") => {}
                (name, _) if IGNORED.contains(&name) => {}
                _ => bail!(
                    "the URL has an option that is not supported; keep only authSource, tls=true and authMechanism=SCRAM-SHA-256"
                ),
            }
        }
        Ok(address)
    }
}

fn host(text: &str) -> Result<(String, u16)> {
    let (name, port) = match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
        Some((name, port)) => (name, port.parse().ok()),
        None => (text, Some(DEFAULT_PORT)),
    };
    let name = name.trim_start_matches('[').trim_end_matches(']');
    let is_name = |c: char| c.is_ascii_alphanumeric() || "-._:".contains(c);
    let port = port.filter(|_| !name.is_empty() && name.chars().all(is_name));
    Ok((
        name.into(),
        port.context("a host in the URL is not HOST or HOST:PORT")?,
    ))
}

fn decode(text: &str) -> Result<String> {
    let text = percent_decode_str(text).decode_utf8().ok();
    let text = text.filter(|text| !text.contains(char::is_control));
    Ok(text.context("a name in the URL is not text")?.into())
}

/// The hosts alone.
impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hosts = self
            .hosts
            .iter()
            .map(|(name, port)| match name.contains(':') {
                true => format!("[{name}]:{port}"),
                false => format!("{name}:{port}"),
            });
        f.write_str(&hosts.collect::<Vec<_>>().join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn urls_give_their_parts() {
        let url = "mongodb://a%40b@db1,[::1]:7/core?authSource=admin&tls=true&replicaSet=rs";
        let address: Address = url.parse().unwrap();
        assert_eq!(address.to_string(), "db1:27017,[::1]:7");
        let names = [address.user, address.database, address.auth_source];
        assert_eq!(names.map(Option::unwrap), ["a@b", "core", "admin"]);
        assert!(address.tls);
    }

    #[test]
    fn no_error_shows_a_password() {
        for url in [
            "mongodb://me:hunter2@db/core",
            "mongodb://me:hunter2/x?y@db",
            "mongodb://me:hunter2",
            "mongodb+srv://me:hunter2@db",
            "mongodb://db/?password=hunter2",
        ] {
            let error = url.parse::<Address>().unwrap_err();
            assert!(!format!("{error:?}").contains("hunter2"), "{url}");
        }
    }
}
