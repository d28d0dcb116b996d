//! System calls that the standard library does not wrap, or wraps with more than an enclave may do.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, IntoRawFd};

/// Turns a system call's result into an error where it is negative.
pub(crate) fn check(result: impl Into<i64>) -> io::Result<usize> {
    usize::try_from(result.into()).map_err(|_| io::Error::last_os_error())
}

/// Calls the kernel directly: newer C libraries would keep generator state in ordinary memory.
pub(crate) fn fill_random(mut out: &mut [u8]) -> io::Result<()> {
    while !out.is_empty() {
        // SAFETY: the pointer and length describe `out`, which is writable.
        match check(unsafe { libc::syscall(libc::SYS_getrandom, out.as_mut_ptr(), out.len(), 0) }) {
            Ok(filled) => out = &mut out[filled..],
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

pub(super) fn forbid_dumps() -> io::Result<()> {
    let none = libc::rlimit {
        rlim_cur: 0,
        rlim_max: 0,
    };
    // SAFETY: `none` outlives the call, and `prctl` takes only numbers here.
    unsafe {
        check(libc::setrlimit(libc::RLIMIT_CORE, &none))?;
        check(libc::prctl(libc::PR_SET_DUMPABLE, 0, 0, 0, 0)).map(drop)
    }
}

/// The enclave ends when its channel closes, so that a host which is draining can still use it.
/// A fault ends it at once: a handler would copy the registers to a stack in ordinary memory.
pub(super) fn set_signals() {
    let ignored = [libc::SIGTERM, libc::SIGINT, libc::SIGHUP].map(|signal| (signal, libc::SIG_IGN));
    let fatal = [libc::SIGSEGV, libc::SIGBUS].map(|signal| (signal, libc::SIG_DFL));
    for (signal, action) in ignored.into_iter().chain(fatal) {
        // SAFETY: neither action runs any of our code.
        unsafe { libc::signal(signal, action) };
    }
}

/// Standard input and output without their buffers. Every descriptor above 2 is closed.
pub(super) fn take_channel() -> (File, File) {
    // SAFETY: the process has only just started and has one thread, so nothing else uses these
    // descriptors. Where `close_range` is missing, seccomp makes the others useless.
    unsafe {
        libc::syscall(libc::SYS_close_range, 3, libc::c_uint::MAX, 0);
        (File::from_raw_fd(0), File::from_raw_fd(1))
    }
}

/// Moves the channel out of a library's way: what it prints goes to standard error, and a program
/// that it starts does not inherit the channel.
pub(super) fn hide_channel() -> io::Result<(File, File)> {
    let (input, output) = take_channel();
    let (moved, nothing) = (
        (input.try_clone()?, output.try_clone()?),
        File::open("/dev/null")?,
    );
    // SAFETY: both targets are descriptors that this function owns, and leaves open.
    unsafe {
        check(libc::dup2(nothing.as_raw_fd(), input.into_raw_fd()))?;
        check(libc::dup2(libc::STDERR_FILENO, output.into_raw_fd()))?;
    }
    Ok(moved)
}

/// Exits without running handlers, whose system calls the filter would not allow.
pub(super) fn exit(status: i32) -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(status) }
}
