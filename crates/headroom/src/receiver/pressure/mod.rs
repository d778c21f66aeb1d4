//! Measures CPU, memory, paging and GPUs.

use std::time::Instant;

use worker_headroom_core::pressure::Sample;
use worker_headroom_core::{Alias, Limit, Status};

pub const TASKS: &[crate::process::TaskEntry] = &[];

/// `--pressure-receive`. Returns the exit status.
pub fn receive() -> u8 {
    super::watchdog::BAD_REQUEST
}

pub fn sample(_samples: u32, _interval_ms: u64, _deadline: Instant) -> Vec<Sample> {
    Vec::new()
}

pub fn memory_limits() -> Vec<Limit> {
    vec![Limit::missing(Alias::known("memory-unobserved"), Status::Unsupported)]
}

pub fn gpu_limits(_deadline: Instant) -> Vec<Limit> {
    vec![Limit::missing(Alias::known("gpu-unobserved"), Status::Unsupported)]
}
