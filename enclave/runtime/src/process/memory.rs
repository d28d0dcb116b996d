//! Maps the memory that holds secrets.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd};
use std::ptr::null_mut;

use super::sys::check;

/// Inaccessible space below each region. A multiple of every page size in use.
const GUARD_LEN: usize = 64 * 1024;

/// Writable memory that is never unmapped, and that nothing else refers to.
pub(super) struct Region {
    start: *mut u8,
    len: usize,
}

// SAFETY: a region is the only reference to its memory.
unsafe impl Send for Region {}

impl Region {
    pub(super) fn into_parts(self) -> (*mut u8, usize) {
        (self.start, self.len)
    }
}

/// Maps a heap and `stacks` stacks. The last value says why some of it is not secret memory.
pub(super) fn map(
    heap_len: usize,
    stack_len: usize,
    stacks: usize,
) -> io::Result<(Region, Vec<Region>, Result<(), String>)> {
    let mut secrecy = Ok(());
    let mut region = |len| {
        let start = reserve(len)?;
        if let Err(reason) = fill_with_secret_pages(start, len) {
            secrecy = Err(reason);
            fill_with_locked_pages(start, len)?;
        }
        for advice in [libc::MADV_DONTFORK, libc::MADV_DONTDUMP] {
            // SAFETY: the range was mapped just above. Neither advice changes its contents.
            unsafe { libc::madvise(start.cast(), len, advice) };
        }
        io::Result::Ok(Region { start, len })
    };
    let heap = region(heap_len)?;
    let stacks = (0..stacks)
        .map(|_| region(stack_len))
        .collect::<io::Result<_>>()?;
    Ok((heap, stacks, secrecy))
}

/// Reserves `len` bytes of address space above a guard.
fn reserve(len: usize) -> io::Result<*mut u8> {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    // SAFETY: a new mapping at an address that the kernel picks replaces nothing.
    let base = unsafe { libc::mmap(null_mut(), GUARD_LEN + len, libc::PROT_NONE, flags, -1, 0) };
    Ok(mapped(base)?.wrapping_add(GUARD_LEN))
}

fn fill_with_secret_pages(start: *mut u8, len: usize) -> Result<(), String> {
    // SAFETY: the call takes only flags.
    let fd = check(unsafe { libc::syscall(libc::SYS_memfd_secret, libc::O_CLOEXEC) })
        .and_then(|fd| i32::try_from(fd).map_err(io::Error::other))
        .map_err(|error| {
            format!("memfd_secret: {error}; it needs Linux 5.14, and secretmem.enable=1 before 6.5")
        })?;
    // SAFETY: the descriptor is new, so nothing else owns it.
    let file = unsafe { File::from_raw_fd(fd) };
    file.set_len(len as u64)
        .and_then(|()| map_over(start, len, libc::MAP_SHARED, file.as_raw_fd()))
        .and_then(|()| touch(start, len))
        .map_err(|error| format!("{error}; raise the locked memory limit (ulimit -l)"))
}

/// The next best thing: pages that stay out of swap, if the limit allows, and out of core dumps.
fn fill_with_locked_pages(start: *mut u8, len: usize) -> io::Result<()> {
    map_over(start, len, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1)?;
    // SAFETY: the range was mapped just above.
    unsafe { libc::mlock(start.cast(), len) };
    Ok(())
}

fn map_over(start: *mut u8, len: usize, flags: i32, fd: i32) -> io::Result<()> {
    let access = libc::PROT_READ | libc::PROT_WRITE;
    // SAFETY: the range is a reservation from `reserve` that nothing uses yet.
    mapped(unsafe { libc::mmap(start.cast(), len, access, flags | libc::MAP_FIXED, fd, 0) })
        .map(drop)
}

/// Faults the pages in through `read`, which reports an error where a store would raise SIGBUS.
fn touch(start: *mut u8, len: usize) -> io::Result<()> {
    let zero = File::open("/dev/zero")?;
    let mut done = 0;
    while done < len {
        // SAFETY: `done..len` lies inside the mapping at `start`.
        let read = unsafe { libc::read(zero.as_raw_fd(), start.add(done).cast(), len - done) };
        match check(read as i64)? {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            read => done += read,
        }
    }
    Ok(())
}

fn mapped(address: *mut libc::c_void) -> io::Result<*mut u8> {
    if address == libc::MAP_FAILED {
        Err(io::Error::last_os_error())
    } else {
        Ok(address.cast())
    }
}
