//! Finds the ledger, and makes it for the first job.

use std::fs::{self, ReadDir};
use std::path::{Path, PathBuf};
use std::{env, fmt, io};

use worker_headroom_core::Status;

use crate::sys::ledger as sys;

const VARIABLE: &str = "HEADROOM_LEASE_DIR";

/// Why the ledger cannot be used. It holds no path.
#[derive(Debug)]
pub struct Unusable(io::Error);

impl Unusable {
    pub(super) fn status(&self) -> Status {
        match self.0.kind() {
            io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem => Status::Denied,
            io::ErrorKind::TimedOut => Status::TimedOut,
            _ => Status::Unavailable,
        }
    }
}

impl From<io::Error> for Unusable {
    fn from(error: io::Error) -> Self {
        Self(error)
    }
}

impl fmt::Display for Unusable {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            out,
            "the reservation ledger cannot be used: {}; set {VARIABLE} to the absolute path of a directory \
             that every user of the worker can write",
            self.0
        )
    }
}

/// Where the ledger is or would be, and its files if it exists.
pub(super) fn find() -> io::Result<(PathBuf, Option<ReadDir>)> {
    let open = |path: PathBuf| match fs::read_dir(&path) {
        Ok(files) => Ok((path, Some(files))),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok((path, None)),
        Err(error) => Err(error),
    };
    match env::var_os(VARIABLE).filter(|path| !path.is_empty()).map(PathBuf::from) {
        // Each working directory would have a ledger of its own.
        Some(path) if path.is_relative() => Err(io::Error::other("its path is relative")),
        Some(path) => open(path),
        None => match open(sys::packaged_location())? {
            (_, None) => open(sys::fallback_location()),
            packaged => Ok(packaged),
        },
    }
}

/// Whether this user could reserve at `path`, without writing anything.
pub(super) fn check_writable(path: &Path, exists: bool) -> io::Result<()> {
    sys::may_add_to(path.parent().filter(|_| !exists).unwrap_or(path))
}

pub(super) fn make(path: &Path) -> io::Result<()> {
    match sys::make_shared(path) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
        _ => Ok(()),
    }
}
