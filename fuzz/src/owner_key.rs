//! `owner.key`.

use std::path::Path;

use corekeep_custody::{KeyFile, Owner};

/// The check is the start of SHA-256 over the number of masters and the three keys.
const FILE: &str = r#"format = 1
check = "998a3b0a8a176dc7"
signing = "1111111111111111111111111111111111111111111111111111111111111111"
lasting = "2222222222222222222222222222222222222222222222222222222222222222"
masters = ["3333333333333333333333333333333333333333333333333333333333333333"]
retired = []
"#;

pub(crate) fn owner() -> Owner {
    KeyFile::parse(Path::new("owner.key"), FILE.as_bytes())
        .and_then(|file| file.open(b""))
        .unwrap()
}

pub fn run(input: &[u8]) {
    // Hashing a passphrase is slow by design.
    if let Ok(file) = KeyFile::parse(Path::new("owner.key"), input)
        && !file.has_passphrase()
        && let Ok(opened) = file.open(b"")
    {
        assert_eq!(
            opened.key_ids(),
            owner().key_ids(),
            "the check missed a change"
        );
    }
}

pub fn seeds() -> Vec<Vec<u8>> {
    let locked = format!("{FILE}[passphrase]\nmemory_kib = 8\npasses = 1\nsalt = \"00\"\n");
    vec![FILE.into(), locked.into()]
}
