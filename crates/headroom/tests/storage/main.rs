//! What a job can really write: pools, quotas, writability and hung mounts, on real filesystems.

#[path = "../support/mod.rs"]
mod support;

mod directories;
mod report;

#[cfg(target_os = "linux")]
mod linux;
