//! Measures directories.

use std::time::Instant;

use worker_headroom_core::Status;
use worker_headroom_core::evidence::Reading;
use worker_headroom_core::wire::exchange::Measure;

pub const TASKS: &[crate::process::TaskEntry] = &[];

/// One reading for each role, in order. A place with no path (`places::directory`) is `Fault::Missing`.
pub fn measure(measure: &Measure, _deadline: Instant) -> Vec<Reading> {
    measure.roles.iter().map(|role| Reading::failed(role.alias.clone(), Status::Unsupported, None)).collect()
}
