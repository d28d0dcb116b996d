//! The system calls that the standard library does not wrap.

#![allow(unsafe_code)]

use std::ffi::CStr;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

/// `_IOWR('S', 1, struct snp_guest_request_ioctl)`, from the kernel's `uapi/linux/sev-guest.h`.
const SNP_GET_DERIVED_KEY: libc::Ioctl = libc::_IOWR::<GuestRequest>(b'S' as u32, 1);

/// `struct snp_guest_request_ioctl`.
#[repr(C)]
struct GuestRequest {
    message_version: u8,
    request: u64,
    response: u64,
    /// The hypervisor's error in the high half, and the firmware's in the low.
    errors: u64,
}

/// `struct snp_derived_key_req`.
#[repr(C)]
#[derive(Default)]
pub(crate) struct KeyRequest {
    pub(crate) root_key_select: u32,
    pub(crate) reserved: u32,
    pub(crate) guest_field_select: u64,
    pub(crate) vmpl: u32,
    pub(crate) guest_svn: u32,
    pub(crate) tcb_version: u64,
}

fn check(result: impl Into<i64>) -> io::Result<()> {
    match result.into() {
        0.. => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// Mounts one of the kernel's own file systems.
pub(crate) fn mount(kind: &CStr, place: &CStr) -> io::Result<()> {
    let (kind, flags) = (kind.as_ptr(), libc::MS_NOEXEC | libc::MS_NOSUID);
    // SAFETY: the strings outlive the call, and these file systems take no data.
    check(unsafe { libc::mount(kind, place.as_ptr(), kind, flags, std::ptr::null()) })
}

pub(crate) fn load_module(module: &File) -> io::Result<()> {
    // SAFETY: the descriptor is open, and the parameters are an empty string.
    check(unsafe { libc::syscall(libc::SYS_finit_module, module.as_raw_fd(), c"".as_ptr(), 0) })
}

/// Whether the host has connected its end of a virtio port.
pub(crate) fn is_connected(port: &File) -> io::Result<bool> {
    let mut state = libc::pollfd {
        fd: port.as_raw_fd(),
        events: 0,
        revents: 0,
    };
    // SAFETY: `state` is one valid entry.
    check(unsafe { libc::poll(&mut state, 1, 0) })?;
    Ok(state.revents & libc::POLLHUP == 0)
}

/// Sends MSG_KEY_REQ to the secure processor, and gets MSG_KEY_RSP.
pub(crate) fn derive_key(
    device: &File,
    request: &KeyRequest,
    response: &mut [u8; 64],
) -> io::Result<()> {
    let mut call = GuestRequest {
        message_version: 1,
        request: std::ptr::from_ref(request).expose_provenance() as u64,
        response: response.as_mut_ptr().expose_provenance() as u64,
        errors: 0,
    };
    // SAFETY: the driver reads `request`, and writes `call` and the 64 bytes of `response`.
    check(unsafe { libc::ioctl(device.as_raw_fd(), SNP_GET_DERIVED_KEY, &raw mut call) })
        .map_err(|error| io::Error::other(format!("{error}, with the code {:#x}", call.errors)))
}
