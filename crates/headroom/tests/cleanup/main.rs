//! Scans, plans, deletions and `why`. Every test that deletes does so on a mount of its own.

#[cfg(target_os = "linux")]
#[path = "../support/sshd.rs"]
mod sshd;
#[path = "../support/mod.rs"]
mod support;

mod investigation;
mod plan;
mod receiver;
mod site;
mod why;

#[cfg(target_os = "linux")]
mod system;
