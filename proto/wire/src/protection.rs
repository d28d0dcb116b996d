//! Exact claims: which back end holds the keys, and against whom it protects them.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Where an enclave runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Backend {
    /// A hardened Linux process.
    Process,
    /// The host's own process. Only tests and the benchmark's baseline use it.
    Unprotected,
}

impl Backend {
    /// Whether hardware isolates the enclave and vouches for it.
    pub fn is_hardware(self) -> bool {
        match self {
            Self::Process | Self::Unprotected => false,
        }
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Process => "process",
            Self::Unprotected => "unprotected",
        })
    }
}

/// A kernel feature on which the `process` back end relies.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Safeguard {
    /// The heap and stacks are `memfd_secret` pages, which the kernel itself does not map.
    SecretMemory,
    /// No core dumps, and no tracing by the same user.
    NotDumpable,
    /// The enclave can open no file.
    Landlock,
    /// The enclave can make only a handful of system calls.
    Seccomp,
    /// The network-facing process can open nothing but its store.
    HostSandbox,
}

impl fmt::Display for Safeguard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::SecretMemory => "secret memory",
            Self::NotDumpable => "the ban on core dumps",
            Self::Landlock => "Landlock",
            Self::Seccomp => "seccomp",
            Self::HostSandbox => "the sandbox of the network-facing process",
        })
    }
}

/// A safeguard that could not be switched on.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Missing {
    /// Which one.
    pub safeguard: Safeguard,
    /// What the kernel said.
    pub reason: String,
}

impl Missing {
    /// Notes that `safeguard` is off.
    pub fn new(safeguard: Safeguard, reason: impl fmt::Display) -> Self {
        Self {
            safeguard,
            reason: reason.to_string(),
        }
    }
}

impl fmt::Display for Missing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} is unavailable: {}", self.safeguard, self.reason)
    }
}

/// What an enclave says of itself.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Protection {
    /// Where it runs.
    pub backend: Backend,
    /// The safeguards of that back end that it runs without.
    pub missing: Vec<Missing>,
    /// The fixed size of its heap and stacks, which is all the room that it has for secrets.
    pub secret_bytes: u64,
}

impl Protection {
    /// No protection: the service shares the host's process.
    pub fn none() -> Self {
        Self {
            backend: Backend::Unprotected,
            missing: Vec::new(),
            secret_bytes: 0,
        }
    }

    /// Every threat, and whether the keys are safe from it.
    fn threats(&self) -> [(&'static str, bool); 7] {
        let has = |safeguard| {
            self.backend == Backend::Process
                && !self
                    .missing
                    .iter()
                    .any(|missing| missing.safeguard == safeguard)
        };
        let hidden = has(Safeguard::SecretMemory);
        [
            ("theft of the database or a backup", true),
            ("core dumps", hidden || has(Safeguard::NotDumpable)),
            ("memory reads, root's too", hidden),
            (
                "a bug in the network-facing process",
                has(Safeguard::HostSandbox),
            ),
            (
                "theft of owner.key, with its passphrase if it has one",
                false,
            ),
            ("an active root", false),
            ("the hypervisor", false),
        ]
    }

    /// The threats from which the keys are safe.
    pub fn protects_from(&self) -> Vec<&'static str> {
        self.threats()
            .iter()
            .filter(|threat| threat.1)
            .map(|threat| threat.0)
            .collect()
    }

    /// The threats from which they are not.
    pub fn exposed_to(&self) -> Vec<&'static str> {
        self.threats()
            .iter()
            .filter(|threat| !threat.1)
            .map(|threat| threat.0)
            .collect()
    }
}
