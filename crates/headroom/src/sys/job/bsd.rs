//! Processes on macOS and FreeBSD, known only by their ids. Locks decide what an id cannot.

use rustix::process::Pid;
use worker_headroom_core::leases::{Fate, Process};

pub fn identify(pid: u32) -> Option<Process> {
    let found = rustix::process::test_kill_process(Pid::from_raw(i32::try_from(pid).ok()?)?);
    (found != Err(rustix::io::Errno::SRCH)).then(|| Process { pid, started: 0, scope: String::new() })
}

pub fn fate(process: &Process, _owner: u32) -> Fate {
    match identify(process.pid) {
        // The id may have passed to another process.
        Some(_) => Fate::Unseen,
        None => Fate::Ended,
    }
}

pub fn ancestors() -> Vec<u32> {
    vec![std::os::unix::process::parent_id()]
}

pub fn private_memory(_pid: u32) -> u64 {
    0
}
