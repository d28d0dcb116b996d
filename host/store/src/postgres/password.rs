//! Finds the password: in `passfile=`, `PGPASSWORD`, `PGPASSFILE` or `~/.pgpass`, in that order.

use std::env;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::url::{Address, Parameters, read_file, unusable};
use crate::Result;

/// Lines of libpq's password file: host, port, database, user and password.
#[derive(Default)]
pub(super) struct Passwords(Vec<[String; 5]>);

impl Passwords {
    pub(super) fn find(parameters: &Parameters, base: &Path) -> Result<Self> {
        let variable = |name| env::var(name).ok().filter(|value| !value.is_empty());
        if let Some(path) = parameters.get("passfile") {
            Self::read("passfile", &base.join(path))
        } else if let Some(password) = variable("PGPASSWORD") {
            Ok(Self::everywhere(&password))
        } else if let Some(path) = variable("PGPASSFILE") {
            Self::read("PGPASSFILE", Path::new(&path))
        } else {
            let path = env::home_dir().map(|home| home.join(".pgpass"));
            let found = path.and_then(|path| Self::read("", &path).ok());
            Ok(found.unwrap_or_default())
        }
    }

    pub(super) fn lookup(&self, address: &Address, database: &str, user: &str) -> Option<&str> {
        let wanted = [&address.host, &address.port.to_string(), database, user];
        let fits = |(field, wanted): (&String, &str)| field == "*" || field == wanted;
        let mut lines = self.0.iter();
        let [.., password] = lines.find(|line| line.iter().zip(wanted).all(fits))?;
        Some(password)
    }

    fn everywhere(password: &str) -> Self {
        Self(vec![["*", "*", "*", "*", password].map(String::from)])
    }

    /// Reads libpq's format, or a file of one line that is only the password.
    fn read(setting: &str, path: &Path) -> Result<Self> {
        let refuse = |why| unusable(setting, path, why);
        let bytes = read_file(setting, path)?;
        if (path.metadata()).is_ok_and(|file| file.permissions().mode() & 0o004 != 0) {
            return Err(refuse("every user may read it; run \"chmod 600\" on it"));
        }
        let text = str::from_utf8(&bytes).map_err(|_| refuse("it is not UTF-8 text"))?;
        let lines = text.trim_start_matches('\u{feff}').lines();
        let lines: Vec<_> = lines.filter(|line| !line.is_empty()).collect();
        let entries = lines.iter().filter(|line| !line.starts_with('#'));
        let entries: Vec<_> = entries.filter_map(|line| fields(line)).collect();
        match (entries.is_empty(), &lines[..]) {
            (false, _) => Ok(Self(entries)),
            (true, [password]) => Ok(Self::everywhere(password)),
            (true, _) => Err(refuse(
                "it must hold the password alone, or lines of HOST:PORT:DATABASE:USER:PASSWORD",
            )),
        }
    }
}

/// Splits at colons, where a backslash makes the next character plain.
fn fields(line: &str) -> Option<[String; 5]> {
    let (mut fields, mut characters) = (vec![String::new()], line.chars());
    while let Some(character) = characters.next() {
        match character {
            ':' if fields.len() < 5 => fields.push(String::new()),
            '\\' => fields.last_mut()?.push(characters.next().unwrap_or('\\')),
            plain => fields.last_mut()?.push(plain),
        }
    }
    fields.try_into().ok()
}
