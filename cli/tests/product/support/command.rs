//! Running the binary to its end.

use std::io::{Read, Seek, Write};
use std::process::{Child, Command, ExitStatus};

use serde_json::Value;

use super::wait_for;

/// The binary under test, without the caller's own deployment.
pub fn corekeep() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_corekeep"));
    command.env_remove("COREKEEP_DIR");
    command
}

/// Runs a command with `input` on its standard input.
#[track_caller]
pub fn run(command: &mut Command, input: impl AsRef<[u8]>) -> Run {
    let [mut stdin, stdout, stderr] = [(); 3].map(|()| tempfile::tempfile().unwrap());
    stdin.write_all(input.as_ref()).unwrap();
    stdin.rewind().unwrap();
    command
        .stdin(stdin)
        .stdout(stdout.try_clone().unwrap())
        .stderr(stderr.try_clone().unwrap());
    let status = Reaped(command.spawn().unwrap()).wait();
    let [stdout, stderr] = [stdout, stderr].map(|mut file| {
        let mut bytes = Vec::new();
        file.rewind().unwrap();
        file.read_to_end(&mut bytes).unwrap();
        String::from_utf8_lossy(&bytes).into_owned()
    });
    Run {
        status: status.code(),
        stdout,
        stderr,
    }
}

/// A child that does not outlive its test.
pub struct Reaped(pub Child);

impl Reaped {
    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        wait_for("the process to end", || self.0.try_wait().unwrap())
    }
}

impl Drop for Reaped {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// What a command did.
#[derive(Debug)]
pub struct Run {
    /// `None` if a signal ended it.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    /// Asserts success.
    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!(self.status, Some(0), "{self:#?}");
        self
    }

    /// Asserts success, and parses standard output.
    #[track_caller]
    pub fn json(self) -> Value {
        let run = self.ok();
        serde_json::from_str(&run.stdout).unwrap_or_else(|error| panic!("{error}: {run:#?}"))
    }

    /// Asserts status 1, with a message that has these words.
    #[track_caller]
    pub fn fails(self, words: &str) -> Self {
        self.ends(1, words)
    }

    /// Asserts status 2, with a message that has these words.
    #[track_caller]
    pub fn misused(self, words: &str) -> Self {
        self.ends(2, words)
    }

    #[track_caller]
    fn ends(self, status: i32, words: &str) -> Self {
        assert!(
            self.status == Some(status) && self.stderr.contains(words),
            "expected status {status} and {words:?}: {self:#?}"
        );
        self
    }
}
