//! Scans for what could be removed.

use std::time::Instant;

use worker_headroom_core::Status;
use worker_headroom_core::cleanup::{Investigation, Reply, Request};
use worker_headroom_core::config::{CleanupPolicy, Role};

pub const TASKS: &[crate::process::TaskEntry] = &[];

/// `--cleanup-investigate`. Returns the exit status.
pub fn receive() -> u8 {
    super::watchdog::BAD_REQUEST
}

pub fn serve(_request: &Request, _started: Instant, _emit: &mut dyn FnMut(Reply)) {}

/// The automatic scan, which must answer by `deadline`. `policy` is already cut down to fit.
pub fn investigate(_policy: &CleanupPolicy, _roles: &[Role], _deadline: Instant) -> Investigation {
    Investigation::failed(Status::Unsupported)
}
