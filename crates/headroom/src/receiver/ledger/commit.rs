//! The step between a job's admission and its start, which settles whose writing a directory's growth is.

use std::fs::File;
use std::io;
use std::time::Instant;

use worker_headroom_core::leases::{Entry, FileName, Ledger, Outset, Reply, State};

use super::book::Book;
use super::location::Unusable;
use super::{READING_TIME, credit, seat};
use crate::sys::pressure::oom_kills;

pub(super) fn commit(baseline_entries: u64) -> Result<Reply, Unusable> {
    let Some(own) = seat::entry().filter(|own| own.state == State::Held) else { return Ok(seat::lost()) };
    let mut lacks_baseline = false;
    if own.record.needs.iter().any(|need| need.directory.is_some()) {
        let alone = mark_shared_directories(&Book::read(Instant::now() + READING_TIME)?, &own)?;
        lacks_baseline = credit::take_baselines(&alone, baseline_entries);
    }
    Ok(Reply::Committed(Outset { lacks_baseline, oom_kills: oom_kills() }))
}

/// Ends the credit of each need whose directory this job writes too. Returns this job's needs that are alone in theirs.
///
/// The mark is a file of its own because it must outlast this job, whose files may stay behind.
fn mark_shared_directories(book: &Book, own: &Entry) -> io::Result<Vec<usize>> {
    // What a nested job writes is part of what the jobs around it write.
    let enclosing = Ledger::new(&book.entries, seat::viewer()).enclosing();
    let mark = |name| match File::create_new(book.path(name)) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
        _ => Ok(()),
    };
    let mut alone = Vec::new();
    for (index, need) in own.record.needs.iter().enumerate().filter(|(_, need)| need.directory.is_some()) {
        let all = book.held().flat_map(|entry| (0..).zip(&entry.record.needs).map(|(at, need)| (entry.id, at, need)));
        let sharers: Vec<_> =
            all.filter(|&(id, at, other)| (id, at) != (own.id, index) && need.overlaps(other)).collect();
        let marks =
            sharers.iter().filter(|(id, ..)| !enclosing.contains(id)).map(|&(id, at, _)| FileName::Shared(id, at));
        marks.filter(|name| !book.names.contains(name)).try_for_each(mark)?;
        alone.extend(sharers.is_empty().then_some(index));
    }
    Ok(alone)
}
