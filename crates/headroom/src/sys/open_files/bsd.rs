//! Goes through the processes of macOS or FreeBSD.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use super::unix::{SESSION_KEEPERS, is_in_reach, sight};
use super::{Held, Survey};
use crate::sys::bsd::{self, Process};

/// `inspect` adds what one process holds. It is told whether to include numbered descriptors.
pub(super) fn survey_with(
    inspect: impl Fn(libc::pid_t, &Process, bool, &mut Vec<Held>) -> io::Result<()>,
) -> io::Result<Survey> {
    let (mut held, mut hidden) = (Vec::new(), Vec::new());
    // The kernel and init are no jobs.
    for pid in bsd::pids()?.into_iter().filter(|&pid| pid > 1) {
        let process = match bsd::process(pid) {
            Err(error) if bsd::has_ended(&error) => continue,
            found => found?,
        };
        if is_in_reach(process.owner)
            && inspect(pid, &process, pid.cast_unsigned() != std::process::id(), &mut held).is_err()
            && !SESSION_KEEPERS.contains(&&*process.name)
            && !bsd::process(pid).is_err_and(|error| bsd::has_ended(&error))
        {
            hidden.push(process.owner);
        }
    }
    Ok(Survey { held, sight: sight(hidden), ..Survey::default() })
}

/// A kernel that has lost a file's name gives an empty one.
pub(super) fn known_path(path: &[u8]) -> Option<PathBuf> {
    path.starts_with(b"/").then(|| OsStr::from_bytes(path).into())
}
