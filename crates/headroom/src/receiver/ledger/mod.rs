//! The worker's reservations.

use std::time::Instant;

use worker_headroom_core::Status;
use worker_headroom_core::capacity::CapacityPolicy;
use worker_headroom_core::evidence::Evidence;
use worker_headroom_core::leases::{Reply, Request};
use worker_headroom_core::wire::exchange::Measure;

pub const TASKS: &[crate::process::TaskEntry] = &[];

/// Measures every role, with the room that reservations leave.
pub fn observe(measure: &Measure, _policy: Option<&CapacityPolicy>, deadline: Instant) -> Evidence {
    let readings = super::measure_roles(measure, deadline);
    Evidence { os_family: crate::sys::host::OS, readings, ledger: Status::NotApplicable }
}

pub fn serve(_request: &Request, _started: Instant, _emit: &mut dyn FnMut(Reply)) {}
