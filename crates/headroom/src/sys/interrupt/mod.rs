//! Ctrl-C and other requests to stop.
//!
//! After `install`, such a request kills every supervised child and then ends this process as it would
//! have. After `defer`, the first one only sets a flag, so that a command can finish its step and report.

use std::sync::atomic::{AtomicBool, AtomicI32, Ordering};
use std::time::{Duration, Instant};

#[cfg(unix)]
mod unix;
#[cfg(unix)]
pub use unix::*;

#[cfg(windows)]
mod windows;
#[cfg(windows)]
pub use windows::*;

static DEFERRED: AtomicBool = AtomicBool::new(false);
static REQUESTED: AtomicI32 = AtomicI32::new(0);

/// From now on, the first request to stop only makes [`requested`] true. A second one still ends the process.
pub fn defer() {
    DEFERRED.store(true, Ordering::SeqCst);
}

/// The number of the signal that asked this process to stop, if one has.
pub fn requested() -> Option<u8> {
    u8::try_from(REQUESTED.load(Ordering::Relaxed)).ok().filter(|&signal| signal != 0)
}

/// Sleeps, but no longer than until a request to stop. Returns whether it slept the whole time.
pub fn sleep(duration: Duration) -> bool {
    let end = Instant::now() + duration;
    while requested().is_none() {
        match crate::clock::until(end) {
            Duration::ZERO => return true,
            left => std::thread::sleep(left.min(Duration::from_millis(50))),
        }
    }
    false
}

/// Records a request, and says whether the process may go on. Safe in a signal handler.
fn note(signal: i32) -> bool {
    REQUESTED.swap(signal, Ordering::SeqCst) == 0 && DEFERRED.load(Ordering::SeqCst)
}
