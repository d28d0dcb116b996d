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
    /// An SGX enclave under Gramine.
    Gramine,
    /// Gramine without SGX, which isolates nothing.
    GramineDirect,
    /// An SEV-SNP or TDX guest that runs only the enclave.
    Cvm,
    /// That guest in an ordinary virtual machine, which isolates nothing.
    PlainVm,
    /// A hardened process in an SEV-SNP or TDX guest that runs all of Corekeep.
    InCvm,
    /// Its evidence led to a test root.
    Simulated,
}

impl Backend {
    /// Whether hardware isolates the enclave and vouches for it.
    pub fn is_hardware(self) -> bool {
        matches!(self, Self::Gramine | Self::Cvm | Self::InCvm)
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Process => "process",
            Self::Unprotected => "unprotected",
            Self::Gramine => "gramine",
            Self::GramineDirect => "gramine-direct",
            Self::Cvm => "cvm",
            Self::PlainVm => "plain-vm",
            Self::InCvm => "in-cvm",
            Self::Simulated => "simulated",
        })
    }
}

/// A feature of the kernel or the hardware on which a back end relies.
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
    /// The hardware keeps debuggers out.
    NotDebuggable,
}

impl fmt::Display for Safeguard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::SecretMemory => "secret memory",
            Self::NotDumpable => "the ban on core dumps",
            Self::Landlock => "Landlock",
            Self::Seccomp => "seccomp",
            Self::HostSandbox => "the sandbox of the network-facing process",
            Self::NotDebuggable => "the hardware's ban on debugging",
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
        write!(
            f,
            "{} is unavailable: {}",
            self.safeguard,
            crate::remote::quote(&self.reason)
        )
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
    /// It is 0 where all of its memory is protected, or none.
    pub secret_bytes: u64,
    /// Whether `owner.key` is on another machine. Only the owner sets it.
    pub remote_owner: bool,
}

impl Protection {
    /// No protection: the service shares the host's process.
    pub fn none() -> Self {
        Self::of(Backend::Unprotected)
    }

    /// That of a back end with nothing missing.
    pub fn of(backend: Backend) -> Self {
        Self {
            backend,
            missing: Vec::new(),
            secret_bytes: 0,
            remote_owner: false,
        }
    }

    /// Every threat, and whether the keys are safe from it.
    fn threats(&self) -> [(&'static str, bool); 7] {
        let has = |safeguard| {
            (self.backend == Backend::Process || self.backend.is_hardware())
                && !self
                    .missing
                    .iter()
                    .any(|missing| missing.safeguard == safeguard)
        };
        let hardware = self.backend.is_hardware() && has(Safeguard::NotDebuggable);
        let in_process = matches!(self.backend, Backend::Process | Backend::InCvm);
        let enclosed = hardware && !in_process;
        let hidden = enclosed || in_process && has(Safeguard::SecretMemory);
        // Whoever controls a machine that holds owner.key does not need the enclave.
        let isolated = enclosed && self.remote_owner;
        [
            ("theft of the database or a backup", true),
            (
                "core dumps",
                hidden || in_process && has(Safeguard::NotDumpable),
            ),
            ("memory reads, root's too", hidden),
            (
                "a bug in the network-facing process",
                isolated || has(Safeguard::HostSandbox),
            ),
            (
                "theft of owner.key, with its passphrase if it has one",
                false,
            ),
            ("an active root", isolated),
            ("the hypervisor", isolated || hardware && in_process),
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
