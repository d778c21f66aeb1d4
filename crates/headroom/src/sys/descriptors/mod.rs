//! How many files and pipes this process may hold.

/// The soft limit on open descriptors, if there is one.
#[cfg(unix)]
pub fn limit() -> Option<u64> {
    rustix::process::getrlimit(rustix::process::Resource::Nofile).current
}

/// Windows allows millions of handles.
#[cfg(windows)]
pub fn limit() -> Option<u64> {
    None
}
