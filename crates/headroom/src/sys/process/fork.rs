//! Helpers by `fork`, which saves a whole program start.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::panic::{AssertUnwindSafe, catch_unwind};

use rustix::process::Pid;

use super::children::{self, Slot};
use super::unix::{Child, inherited_descriptors};

/// Runs `body` in a child whose only descriptors lead to a pipe of its own.
pub fn spawn_helper(
    _name: &str,
    _input: impl FnOnce() -> Vec<u8>,
    body: impl FnOnce(&mut dyn Write),
) -> io::Result<Child> {
    let slot = Slot::take()?;
    let (reader, writer) = io::pipe()?;
    let forked = {
        #[cfg(target_os = "linux")]
        let _nearby = super::nearby::Nearby::hold();
        // SAFETY: the child never returns into the caller. It uses the allocator, which stays consistent across
        // `fork`. If it meets a lock that another thread held, it stalls, and its supervisor's deadline ends it.
        unsafe { libc::fork() }
    };
    match forked {
        -1 => Err(io::Error::last_os_error()),
        0 => {
            let finished = catch_unwind(AssertUnwindSafe(|| body(&mut detach(writer.into()))));
            // SAFETY: `_exit` runs none of the parent's destructors or exit handlers.
            unsafe { libc::_exit(finished.map_or(101, |()| 0)) }
        }
        pid => {
            let pid = Pid::from_raw(pid).ok_or(io::ErrorKind::Other)?;
            slot.fill(pid);
            Ok(Child::new(pid, slot, None, reader.into(), None))
        }
    }
}

/// Lets go of everything inherited, so that a helper stuck in the kernel keeps no caller waiting on a pipe or lock.
fn detach(pipe: OwnedFd) -> File {
    children::forget_all();
    crate::sys::interrupt::forget_deferral();
    let _ = rustix::process::setpgid(None, None);
    let _ = rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL));
    let pipe = std::mem::ManuallyDrop::new(pipe);
    // SAFETY: the owners of the closed descriptors belong to the parent's frames, which this process never
    // returns to. Descriptor 1 has just been made a copy of the pipe.
    unsafe {
        for standard in 0..3 {
            libc::dup2(pipe.as_raw_fd(), standard);
        }
        close_inherited();
        File::from_raw_fd(1)
    }
}

/// # Safety
/// Nothing may use a descriptor from 3 up afterwards.
unsafe fn close_inherited() {
    #[cfg(target_os = "linux")]
    // SAFETY: the caller's promise.
    if unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0) } == 0 {
        return;
    }
    for descriptor in inherited_descriptors() {
        // SAFETY: the caller's promise.
        unsafe { libc::close(descriptor) };
    }
}
