//! A running `serve`.

use std::fs;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use corekeep_launcher::registry::Entry;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::NamedTempFile;

use super::command::Reaped;
use super::{Caller, PATIENCE, wait_for, wait_until};

/// It is stopped when dropped, and prints its log if the test has failed.
pub struct Server {
    child: Reaped,
    entry: PathBuf,
    log: NamedTempFile,
    /// Where the core calls.
    pub address: SocketAddr,
    /// A cleartext caller of that address.
    pub sbi: Caller,
    /// A caller of the admin listener.
    pub admin: Caller,
}

impl Server {
    /// Starts a `serve` command of the deployment in `dir`, and waits until it listens.
    #[track_caller]
    pub fn start(mut command: Command, dir: &Path) -> Self {
        let log = NamedTempFile::new().unwrap();
        let output = || fs::File::options().append(true).open(log.path()).unwrap();
        command
            .stdin(Stdio::null())
            .stdout(output())
            .stderr(output());
        let mut child = Reaped(command.spawn().unwrap());
        let entry = dir.join(format!("run/{}.json", child.0.id()));
        let addresses = wait_for("the server to listen", || {
            if let Some(status) = child.0.try_wait().unwrap() {
                let log = fs::read_to_string(log.path()).unwrap();
                panic!("serve ended with {status}:\n{log}");
            }
            read_entry(&entry)?.addresses
        });
        Self {
            child,
            entry,
            log,
            address: addresses.listen,
            sbi: Caller::new(format!("http://{}", addresses.listen)),
            admin: Caller::new(format!("http://{}", addresses.admin)),
        }
    }

    #[track_caller]
    pub fn wait_ready(&self) {
        wait_until("the server to be ready", || {
            (self.admin.try_send("GET", "/readyz", "")).is_ok_and(|reply| reply.status == 200)
        });
    }

    /// `http://ADDRESS`.
    pub fn url(&self) -> &str {
        &self.sbi.root
    }

    pub fn supervisor(&self) -> u32 {
        self.child.0.id()
    }

    /// The network-facing process's id, once there is one.
    pub fn host(&self) -> u32 {
        wait_for("a host", || read_entry(&self.entry)?.host)
    }

    /// The enclave's process id, once there is one.
    pub fn enclave(&self) -> u32 {
        wait_for("an enclave", || read_entry(&self.entry)?.enclave)
    }

    /// Signals one of this server's processes.
    pub fn signal(&self, process: u32, signal: Signal) {
        let pid = Pid::from_raw(process.try_into().unwrap()).unwrap();
        kill_process(pid, signal).unwrap();
    }

    /// Waits for the supervisor to end, and returns its exit status unless a signal ended it.
    #[track_caller]
    pub fn wait(&mut self) -> Option<i32> {
        self.child.wait().code()
    }

    /// SIGTERM, then [`wait`](Self::wait).
    #[track_caller]
    pub fn stop(&mut self) -> Option<i32> {
        self.signal(self.supervisor(), Signal::TERM);
        self.wait()
    }

    /// All that its processes have written so far.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.log.path()).unwrap()).into()
    }

    #[track_caller]
    pub fn wait_for_log(&self, words: &str) {
        wait_until(&format!("{words:?} in the log"), || {
            self.log().contains(words)
        });
    }

    /// `/status`.
    pub fn status(&self) -> Value {
        self.admin.get("/status").expect(200).json
    }

    /// One series of `/metrics` without its prefix, such as `challenges_total{method="5g-aka"}`.
    /// One that is not there reads as 0.
    pub fn metric(&self, series: &str) -> f64 {
        let text = self.admin.get("/metrics").expect(200).text;
        let start = format!("corekeep_{series} ");
        (text.lines().find_map(|line| line.strip_prefix(&start)))
            .map_or(0.0, |value| value.parse().unwrap())
    }

    /// How many failures have had this cause.
    pub fn failures(&self, cause: &str) -> f64 {
        self.metric(&format!("failures_total{{cause=\"{cause}\"}}"))
    }
}

fn read_entry(path: &Path) -> Option<Entry> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}

impl Drop for Server {
    fn drop(&mut self) {
        let (child, started) = (&mut self.child.0, Instant::now());
        if matches!(child.try_wait(), Ok(None)) {
            let _ = kill_process(Pid::from_child(child), Signal::TERM);
        }
        while matches!(child.try_wait(), Ok(None)) && started.elapsed() < PATIENCE {
            std::thread::sleep(Duration::from_millis(5));
        }
        if std::thread::panicking() {
            eprintln!("The log of {}:\n{}", self.url(), self.log());
        }
    }
}
