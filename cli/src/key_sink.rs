//! Where keys go when the owner exports them in the clear.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;
use zeroize::Zeroizing;

use crate::output;

const BUFFER_LEN: usize = 64 * 1024;

/// A new file that only its owner can read, and that appears whole or not at all; or standard output.
pub struct KeySink {
    file: Option<(NamedTempFile, PathBuf)>,
    buffer: Zeroizing<Vec<u8>>,
}

impl KeySink {
    /// `-` is standard output.
    pub fn create(path: &Path) -> Result<Self> {
        let buffer = Zeroizing::new(Vec::with_capacity(BUFFER_LEN));
        if path == Path::new("-") {
            output::warn(
                "standard output gets keys in the clear; keep them out of logs and scrollback",
            );
            return Ok(Self { file: None, buffer });
        }
        let name = path.display();
        ensure!(
            path.symlink_metadata().is_err(),
            "{name} exists, and an export replaces nothing; choose a new name"
        );
        let draft = (tempfile::Builder::new().prefix("corekeep-export-"))
            .tempfile_in(directory_of(path))
            .with_context(|| format!("cannot create {name}"))?;
        let file = Some((draft, path.into()));
        Ok(Self { file, buffer })
    }

    /// Whether standard output is free for a report.
    pub fn is_file(&self) -> bool {
        self.file.is_some()
    }

    pub fn write(&mut self, text: &str) -> Result<()> {
        if self.buffer.len() + text.len() > BUFFER_LEN {
            self.flush()?;
        }
        self.buffer.extend_from_slice(text.as_bytes());
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        match &mut self.file {
            Some((draft, path)) => (draft.as_file_mut().write_all(&self.buffer))
                .with_context(|| format!("cannot write {}", path.display()))?,
            None => output::written(io::stdout().write_all(&self.buffer))?,
        }
        self.buffer.clear();
        Ok(())
    }

    /// Makes the file durable, and gives it its name.
    pub fn finish(mut self) -> Result<()> {
        self.flush()?;
        let Some((draft, path)) = self.file else {
            return output::written(io::stdout().flush());
        };
        (draft.as_file().sync_all())
            .and_then(|()| Ok(draft.persist_noclobber(&path)?))
            .and_then(|_| File::open(directory_of(&path))?.sync_all())
            .with_context(|| format!("cannot write {}", path.display()))?;
        output::warn(format_args!(
            "{} holds keys in the clear; delete it once it has served",
            path.display()
        ));
        Ok(())
    }
}

fn directory_of(path: &Path) -> &Path {
    let parent = path.parent().filter(|it| !it.as_os_str().is_empty());
    parent.unwrap_or(Path::new("."))
}
