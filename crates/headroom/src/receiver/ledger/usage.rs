//! How much a directory holds of its own, which is what a job there has provably written.

use std::ffi::CStr;
use std::io::{self, ErrorKind};
use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use worker_headroom_core::Quantity;

use crate::mutex::lock;
use crate::receiver::walk::{Budget, Footprint, Place, Visitor, Walker, open_resolved};
use crate::sys::tree::{Dir, Facts, Kind, Listing};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub all: Quantity,
    /// The part that was modified in the period asked about.
    pub recent: Quantity,
    /// If not, the figures are lower bounds.
    pub complete: bool,
}

/// Counts allocated blocks, the directory's own included. Mounts, and files that also have a name
/// outside, are left out. It runs in the calling process, so a hung mount blocks it.
pub fn usage(path: &Path, deadline: Instant, maximum_entries: u64, period_ms: RangeInclusive<u64>) -> Usage {
    let Ok((_, dir)) = open_resolved(path) else {
        return Usage::default();
    };
    let counter = Counter {
        top: Arc::new(dir),
        budget: Budget::new(deadline, maximum_entries),
        period_ms,
        footprints: Mutex::default(),
        has_gaps: AtomicBool::new(false),
        is_spent: AtomicBool::new(false),
    };
    Walker::fitted(&counter.top).walk(&counter, 1, &mut || ());
    let [all, recent] = std::mem::take(&mut *lock(&counter.footprints)).map(Footprint::freed);
    Usage { all, recent, complete: !counter.has_gaps.into_inner() && !counter.is_spent.into_inner() }
}

struct Counter {
    top: Arc<Dir>,
    budget: Budget,
    period_ms: RangeInclusive<u64>,
    /// Of all files, and of the recent ones.
    footprints: Mutex<[Footprint; 2]>,
    has_gaps: AtomicBool,
    is_spent: AtomicBool,
}

impl Counter {
    fn count(&self, [all, recent]: &mut [Footprint; 2], facts: &Facts) {
        all.add(facts);
        if self.period_ms.contains(&(facts.modified_ns.max(0) as u64 / 1_000_000)) {
            recent.add(facts);
        }
    }
}

impl Visitor for Counter {
    type Scope = ();

    fn begin(&self, _: usize) -> Option<Place<()>> {
        let facts = self.top.facts();
        let facts = facts.inspect_err(|error| self.fail(&(), error)).ok()?;
        self.count(&mut lock(&self.footprints), &facts);
        Some(Place::top(self.top.clone(), facts.id, ()))
    }

    fn visit(&self, place: &Place<()>, listing: &Listing) {
        let mut footprints = Default::default();
        let paid = self.budget.spend_on(listing, |entry| {
            if entry.kind != Kind::Directory {
                match place.facts_of(entry) {
                    Ok(facts) if facts.is_mount => {}
                    Ok(facts) => self.count(&mut footprints, &facts),
                    Err(error) => self.fail(&(), &error),
                }
            }
        });
        self.is_spent.fetch_or(!paid, Relaxed);
        lock(&self.footprints).iter_mut().zip(footprints).for_each(|(sum, part)| sum.merge(part));
    }

    fn enter(&self, _: &Place<()>, _: &CStr, facts: &Facts) -> Option<()> {
        self.count(&mut lock(&self.footprints), facts);
        Some(())
    }

    fn fail(&self, (): &(), error: &io::Error) {
        if !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::CrossesDevices) {
            self.has_gaps.store(true, Relaxed);
        }
    }

    fn abandons(&self, (): &()) -> bool {
        self.is_spent.load(Relaxed)
    }
}
