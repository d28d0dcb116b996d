//! Hosts whose owner is in another directory, and that owner's `keyd`.

use std::fs;
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::NamedTempFile;

use super::{Deployment, Reaped, Server, wait_for};

/// A running `keyd`. It is killed when dropped.
pub struct Keyd {
    _child: Reaped,
    log: NamedTempFile,
    pub address: String,
    pub url: String,
}

impl Deployment {
    /// Enrols a host, and gives its directory.
    #[track_caller]
    pub fn enrol(&self, name: &str, arguments: &[&str]) -> Self {
        let host = Self::empty();
        let enrol = ["host", "enrol", name, "--out", host.dir.to_str().unwrap()];
        self.run(&[&enrol, arguments].concat()).ok();
        host
    }

    /// Has this host use the owner's store, as replicas share PostgreSQL.
    pub fn sharing_the_store_of(self, owner: &Self) -> Self {
        self.configure(&format!(
            "store = 'sqlite:{}'",
            owner.dir.join("store").display()
        ));
        self
    }

    /// Starts `serve`, and waits only until it listens.
    #[track_caller]
    pub fn serve_locked(&self, arguments: &[&str]) -> Server {
        Server::start(self.serve_command(arguments), &self.dir)
    }

    pub fn keyd(&self) -> Keyd {
        Keyd::start(self.command(&["keyd", "--listen", "127.0.0.1:0"]))
    }
}

impl Keyd {
    pub fn start(mut command: Command) -> Self {
        let log = NamedTempFile::new().unwrap();
        let output = fs::File::options().append(true).open(log.path()).unwrap();
        let mut child = Reaped(command.stdin(Stdio::null()).stderr(output).spawn().unwrap());
        let address: String = wait_for("keyd to listen", || {
            let text = fs::read_to_string(log.path()).unwrap();
            assert!(child.0.try_wait().unwrap().is_none(), "keyd ended: {text}");
            let ready: Value = serde_json::from_str(text.lines().next()?).ok()?;
            ready["listen"].as_str().map(String::from)
        });
        Self {
            _child: child,
            log,
            url: format!("https://{address}"),
            address,
        }
    }

    /// The lines of its log with this message, `granted` or `refused`.
    pub fn decisions(&self, message: &str) -> Vec<Value> {
        let text = fs::read_to_string(self.log.path()).unwrap();
        let lines = text
            .lines()
            .filter_map(|line| serde_json::from_str::<Value>(line).ok());
        lines.filter(|line| line["message"] == message).collect()
    }
}

impl Server {
    /// Waits until `/readyz` gives a reason with these words.
    #[track_caller]
    pub fn wait_not_ready(&self, words: &str) {
        wait_for(&format!("{words:?} at /readyz"), || {
            let reply = self.admin.try_send("GET", "/readyz", "").ok()?;
            (reply.status == 503 && reply.text.contains(words)).then_some(())
        });
    }
}
