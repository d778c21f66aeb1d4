//! Starts a helper on its parent's processor.
//!
//! The parent is about to wait for it, so that processor is about to be free. Left to itself the scheduler picks
//! another, where on a busy worker the helper waits milliseconds for its turn.

use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

/// Holds the calling thread to one processor. Parent and child each drop their copy.
pub(super) struct Nearby(CpuSet);

impl Nearby {
    pub fn hold() -> Option<Self> {
        let allowed = sched_getaffinity(None).ok()?;
        let mut here = CpuSet::new();
        // SAFETY: it takes no arguments. rustix's own version crashes under emulators that hide the vDSO.
        let current = unsafe { libc::sched_getcpu() };
        here.set(usize::try_from(current).ok().filter(|&cpu| cpu < CpuSet::MAX_CPU)?);
        sched_setaffinity(None, &here).ok().map(|()| Self(allowed))
    }
}

impl Drop for Nearby {
    fn drop(&mut self) {
        let _ = sched_setaffinity(None, &self.0);
    }
}
