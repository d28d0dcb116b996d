//! Takes away the enclave's files and system calls.

use std::collections::BTreeMap;

use landlock::{ABI, Access, AccessFs, AccessNet, Ruleset, RulesetAttr, RulesetStatus};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition,
    SeccompFilter, SeccompRule,
};

/// Handles every kind of access and allows none. It binds the threads that start afterwards too.
pub(super) fn give_up_files() -> Result<(), String> {
    let status = Ruleset::default()
        .handle_access(AccessFs::from_all(ABI::V5))
        .and_then(|rules| rules.handle_access(AccessNet::from_all(ABI::V5)))
        .and_then(Ruleset::create)
        .and_then(|rules| rules.restrict_self())
        .map_err(|error| error.to_string())?;
    match status.ruleset {
        RulesetStatus::NotEnforced => Err("it needs Linux 5.13 with landlock in lsm=".into()),
        _ => Ok(()),
    }
}

/// The allow-list. Any other system call kills the enclave.
pub(super) fn system_call_filter() -> Result<BpfProgram, String> {
    let build = || -> Result<BpfProgram, BackendError> {
        let on_descriptor = |fd| {
            let is_fd = SeccompCondition::new(0, SeccompCmpArgLen::Dword, SeccompCmpOp::Eq, fd)?;
            SeccompRule::new(vec![is_fd])
        };
        let allowed = BTreeMap::from([
            // Frames from the host.
            (libc::SYS_read, vec![on_descriptor(0)?]),
            // Frames to the host, and the reason for an exit.
            (libc::SYS_write, vec![on_descriptor(1)?, on_descriptor(2)?]),
            // The workers' locks.
            (libc::SYS_futex, vec![]),
            // RAND, nonces and the instance's keys.
            (libc::SYS_getrandom, vec![]),
            // A wait that a stop signal interrupted.
            (libc::SYS_restart_syscall, vec![]),
            // The host hung up.
            (libc::SYS_exit_group, vec![]),
        ]);
        let arch = std::env::consts::ARCH.try_into()?;
        SeccompFilter::new(
            allowed,
            SeccompAction::KillProcess,
            SeccompAction::Allow,
            arch,
        )?
        .try_into()
    };
    build().map_err(|error| error.to_string())
}

pub(super) fn apply(filter: &BpfProgram) -> Result<(), String> {
    seccompiler::apply_filter_all_threads(filter).map_err(|error| error.to_string())
}
