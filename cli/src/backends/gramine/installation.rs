//! An installed Gramine, and running its tools.

use std::fs;
use std::io::{Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use super::Loader;

/// Names the prefix where the configuration does not.
const PREFIX_VARIABLE: &str = "COREKEEP_GRAMINE";
const ADVICE: &str = "install Gramine 1.9 (https://gramine.readthedocs.io/en/stable/installation.html), or name the prefix of an installation in gramine.prefix or COREKEEP_GRAMINE";
/// How long a tool may run. Measuring an enclave takes a few seconds for each GiB.
const TOOL_WAIT: Duration = Duration::from_secs(600);
/// The most bytes of a tool's output that are read.
const MAX_OUTPUT: u64 = 64 * 1024;

pub struct Installation {
    bin: PathBuf,
}

/// How a tool ended.
pub(super) struct Ended {
    pub(super) status: ExitStatus,
    pub(super) stdout: Vec<u8>,
    pub(super) stderr: Vec<u8>,
}

impl Installation {
    /// The one under `prefix`, or else under `$COREKEEP_GRAMINE`, or else on the `PATH`.
    pub fn find(prefix: Option<PathBuf>) -> Result<Self> {
        let has_loader = |bin: &PathBuf| {
            [Loader::Sgx, Loader::Direct].map(|loader| bin.join(loader.name()).is_file())
                != [false; 2]
        };
        let from_environment = std::env::var_os(PREFIX_VARIABLE).filter(|path| !path.is_empty());
        let bin = match prefix.or(from_environment.map(PathBuf::from)) {
            Some(prefix) => (Some(prefix.join("bin")).filter(has_loader))
                .with_context(|| format!("{}/bin has no Gramine; {ADVICE}", prefix.display()))?,
            None => std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default())
                .find(has_loader)
                .with_context(|| format!("Gramine is not on the PATH; {ADVICE}"))?,
        };
        Ok(Self {
            bin: std::path::absolute(bin)?,
        })
    }

    pub(super) fn tool(&self, name: &str) -> Result<PathBuf> {
        let path = self.bin.join(name);
        ensure!(path.is_file(), "{} is missing; {ADVICE}", path.display());
        Ok(path)
    }

    /// Such as `Gramine 1.9 (0d1a4b76…)`.
    pub(super) fn version(&self, loader: Loader) -> Result<String> {
        self.run(loader.name(), &["--version"], &self.bin)
    }

    /// Runs a tool in `folder`, and gives what it printed.
    pub(super) fn run(&self, name: &str, arguments: &[&str], folder: &Path) -> Result<String> {
        let mut command = Command::new(self.tool(name)?);
        command.args(arguments).current_dir(folder);
        if let Some(modules) = self.python_modules() {
            command.env("PYTHONPATH", modules);
        }
        let ended = finish(&mut command, &[]).with_context(|| format!("cannot run {name}"))?;
        ensure!(ended.status.success(), "{name} failed: {}", ended.reason());
        Ok(String::from_utf8_lossy(&ended.stdout).trim().into())
    }

    /// Python does not look under a prefix of the user's own.
    fn python_modules(&self) -> Option<PathBuf> {
        let prefix = self.bin.parent()?;
        let versions = ["lib", "lib64"].into_iter();
        (versions.filter_map(|lib| fs::read_dir(prefix.join(lib)).ok()))
            .flat_map(|entries| entries.flatten())
            .flat_map(|entry| ["site-packages", "dist-packages"].map(|to| entry.path().join(to)))
            .find(|modules| modules.join("graminelibos").is_dir())
    }
}

/// Runs `command` on `input`, for at most [`TOOL_WAIT`].
pub(super) fn finish(command: &mut Command, input: &[u8]) -> Result<Ended> {
    let file = || tempfile::tempfile().context("cannot make a temporary file");
    let (mut stdin, stdout, stderr) = (file()?, file()?, file()?);
    stdin.write_all(input)?;
    stdin.rewind()?;
    let mut child = (command.stdin(stdin))
        .stdout(stdout.try_clone()?)
        .stderr(stderr.try_clone()?)
        .spawn()?;
    let started = Instant::now();
    let status = loop {
        match child.try_wait()? {
            Some(status) => break status,
            None if started.elapsed() < TOOL_WAIT => std::thread::sleep(Duration::from_millis(2)),
            None => {
                let _ = child.kill().and_then(|()| child.wait());
                bail!("it ran for over {TOOL_WAIT:?}");
            }
        }
    };
    let read = |mut file: fs::File| {
        let mut bytes = Vec::new();
        file.rewind()?;
        file.take(MAX_OUTPUT).read_to_end(&mut bytes).map(|_| bytes)
    };
    Ok(Ended {
        status,
        stdout: read(stdout)?,
        stderr: read(stderr)?,
    })
}

impl Ended {
    /// Its last words, which is where Python and Gramine put the cause.
    pub(super) fn reason(&self) -> String {
        let last_line = |bytes: &[u8]| {
            let text = String::from_utf8_lossy(bytes).replace(char::is_control, "\n");
            let line = text.lines().rfind(|line| !line.trim().is_empty())?;
            Some(line.trim().chars().take(300).collect())
        };
        (last_line(&self.stderr).or_else(|| last_line(&self.stdout)))
            .unwrap_or_else(|| self.status.to_string())
    }
}
