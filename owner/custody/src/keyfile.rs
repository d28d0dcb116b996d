//! `owner.key`: a short TOML file of hex keys, so that it can be printed and typed back in.

use std::fmt::Write;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use corekeep_wire::seal::Secret;
use serde::Deserialize;
use zeroize::{ZeroizeOnDrop, Zeroizing};

use crate::{CustodyError, Owner, Result, durable};

/// The format that this release writes.
const FORMAT: u32 = 1;
/// The most bytes that are read of a key file.
const MAX_LEN: u64 = 64 * 1024;

#[derive(Deserialize)]
struct Versioned {
    format: u32,
}

#[derive(Deserialize, ZeroizeOnDrop)]
struct Contents {
    signing: String,
    lasting: String,
    master: Vec<Master>,
}

#[derive(Deserialize, zeroize::Zeroize)]
struct Master {
    id: u32,
    key: String,
}

impl Owner {
    /// Reads a key file.
    pub fn load(path: &Path) -> Result<Self> {
        let mut bytes = Zeroizing::new(Vec::with_capacity(4096));
        File::open(path)
            .and_then(|file| file.take(MAX_LEN).read_to_end(&mut bytes))
            .map_err(CustodyError::file(path))?;
        // The parser's own errors quote the text, so they are never shown.
        let damaged = || CustodyError::DamagedKey(path.into());
        let text = str::from_utf8(&bytes).map_err(|_| damaged())?;
        let Versioned { format } = toml::from_str(text).map_err(|_| damaged())?;
        if format != FORMAT {
            return Err(CustodyError::NewerKey(path.into(), format));
        }
        toml::from_str(text)
            .ok()
            .and_then(|contents| Self::from_contents(&contents))
            .ok_or_else(damaged)
    }

    /// Writes a new key file that only this user can read. It never overwrites one.
    pub fn create(&self, path: &Path) -> Result<()> {
        durable::create(path, self.to_text().as_bytes()).map_err(CustodyError::file(path))
    }

    fn from_contents(contents: &Contents) -> Option<Self> {
        let masters = contents
            .master
            .iter()
            .map(|master| Some((master.id, from_hex(&master.key)?)));
        let owner = Self {
            signing: from_hex(&contents.signing)?,
            lasting: from_hex(&contents.lasting)?,
            masters: masters.collect::<Option<_>>()?,
        };
        (!owner.masters.is_empty()).then_some(owner)
    }

    fn to_text(&self) -> Zeroizing<String> {
        let mut text = Zeroizing::new(String::with_capacity(4096));
        let hex =
            |secret: &Secret| Zeroizing::new(base16ct::lower::encode_string(secret.as_bytes()));
        text.push_str(
            "# The key of a Corekeep owner. Without it no subscriber can be read: keep a copy.\n",
        );
        let (signing, lasting) = (hex(&self.signing), hex(&self.lasting));
        let _ = writeln!(
            text,
            "format = {FORMAT}\nsigning = {:?}\nlasting = {:?}",
            *signing, *lasting
        );
        for (id, master) in &self.masters {
            let _ = writeln!(text, "\n[[master]]\nid = {id}\nkey = {:?}", *hex(master));
        }
        text
    }
}

fn from_hex(text: &str) -> Option<Secret> {
    let mut bytes = Zeroizing::new([0; 32]);
    let len = base16ct::mixed::decode(text, &mut bytes[..]).ok()?.len();
    (len == 32).then(|| Secret::from_bytes(&bytes))
}
