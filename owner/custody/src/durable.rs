//! Writes small private files so that a crash leaves the old contents or the new, whole.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, fchown};
use std::path::{Path, PathBuf};

/// Writes `path`, and fails if it exists.
pub fn create(path: &Path, contents: &[u8]) -> io::Result<()> {
    let draft = draft(path, contents)?;
    let linked = fs::hard_link(&draft, path);
    fs::remove_file(&draft)?;
    linked.and_then(|()| sync_parent(path))
}

/// Writes `path`, whether or not it exists. A symbolic link keeps pointing at the new contents.
pub fn replace(path: &Path, contents: &[u8]) -> io::Result<()> {
    let path = &path.canonicalize().unwrap_or_else(|_| path.into());
    fs::rename(draft(path, contents)?, path)?;
    sync_parent(path)
}

/// Makes the creation or renaming of `path` durable.
pub fn sync_parent(path: &Path) -> io::Result<()> {
    let parent = path
        .parent()
        .filter(|parent| !parent.as_os_str().is_empty());
    File::open(parent.unwrap_or(Path::new(".")))?.sync_all()
}

/// The draft's name is fixed, so that the next write replaces one that a crash left behind.
fn draft(path: &Path, contents: &[u8]) -> io::Result<PathBuf> {
    let mut draft = path.as_os_str().to_owned();
    draft.push(".new");
    let _ = fs::remove_file(&draft);
    let mut file = File::options()
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(&draft)?;
    if let Ok(old) = path.metadata() {
        // A command run with sudo must not lock the deployment's own user out.
        let _ = fchown(&file, Some(old.uid()), Some(old.gid()));
    }
    match file.write_all(contents).and_then(|()| file.sync_all()) {
        Ok(()) => Ok(draft.into()),
        Err(error) => {
            let _ = fs::remove_file(&draft);
            Err(error)
        }
    }
}
