use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;

use super::unix::{Child, inherited_descriptors, spawn};

/// Starts a helper that holds nothing which our own caller left open to us.
pub(super) fn spawn_bare(mut command: Command) -> io::Result<Child> {
    let descriptors = inherited_descriptors();
    // SAFETY: `fcntl` is async-signal-safe, and only fails on a descriptor that is not open.
    unsafe {
        command.pre_exec(move || {
            for descriptor in descriptors.clone() {
                libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC);
            }
            Ok(())
        });
    }
    spawn(command)
}
