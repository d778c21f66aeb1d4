//! Measures what running jobs have used already, so that it is not charged twice. What is not proven is not credited.

use std::path::Path;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use worker_headroom_core::evidence::Evidence;
use worker_headroom_core::leases::{Baseline, Credits, Directory, Entry, Fate, FileName, Kind, LeaseId, Need, Note};
use worker_headroom_core::units::millis;
use worker_headroom_core::{LimitKind, Quantity};

use super::book::Book;
use super::seat;
use crate::process::{Helper, Task};
use crate::{clock, sys};

/// The longest that a job's start waits for a baseline.
const EARLY_TIME: Duration = Duration::from_secs(2);
/// File times come from a clock that may be a tick behind.
const CLOCK_TICK_MS: u64 = 20;
/// The longest that a baseline is measured for beside a running job.
pub const LATE_BASELINE_TIME: Duration = Duration::from_secs(5);

/// What each of `needs` has used since its job was admitted.
///
/// What the `enclosing` job has used counts against the viewer, so there a doubt is settled the other way.
pub(super) fn measure(
    book: &Book,
    needs: &[(&Entry, usize)],
    enclosing: Option<LeaseId>,
    evidence: &Evidence,
    deadline: Instant,
) -> Credits {
    let provable = needs.iter().filter_map(|&(entry, index)| {
        let (need, encloses) = (&entry.record.needs[index], enclosing == Some(entry.id));
        let (subject, start, ceiling) = match &need.directory {
            Some(_) if !encloses && book.names.contains(&FileName::Shared(entry.id, index)) => return None,
            Some(directory) => {
                let baseline = entry.notes.baselines.iter().find(|baseline| baseline.need == index)?;
                // Clones grow a directory and take no space, so there the pool must have shrunk as well.
                let shrunk = |then: u64| then.saturating_sub(pool_available(need, evidence).unwrap_or(u64::MAX));
                let ceiling = baseline.pool_available.filter(|_| !encloses).map_or(u64::MAX, shrunk);
                let since_ms = if encloses { 0 } else { baseline.taken_at_ms.saturating_sub(CLOCK_TICK_MS) };
                (Subject::Directory(directory.clone(), since_ms), baseline.usage, ceiling)
            }
            None => (Subject::Memory(memory_user(entry, need)?), Quantity::default(), u64::MAX),
        };
        Some((subject, ((entry.id, index), start, Quantity { bytes: ceiling, inodes: u64::MAX })))
    });
    let (subjects, terms): (Vec<_>, Vec<_>) = provable.unzip();
    let credits = weigh(subjects, u64::MAX, true, deadline).into_iter().zip(terms);
    let credits = credits.filter_map(|(now, (key, start, ceiling))| {
        Some((key, now?.usage.minus(start).with(now?.recent, u64::min).with(ceiling, u64::min)))
    });
    credits.filter(|(_, credit)| !credit.is_zero()).collect()
}

/// The process whose memory a need stands for. A lease's process had memory before the lease.
fn memory_user(entry: &Entry, need: &Need) -> Option<u32> {
    let is_memory = need.limits.iter().all(|limit| LimitKind::of(limit) == LimitKind::Memory);
    let process = entry.notes.process.as_ref().filter(|_| is_memory && entry.notes.kind() == Kind::Job)?;
    (sys::job::fate(process, entry.owner) == Fate::Running).then_some(process.pid)
}

fn pool_available(need: &Need, evidence: &Evidence) -> Option<u64> {
    let mut samples = evidence.readings.iter().map(|reading| &reading.sample);
    samples.find(|sample| sample.volume.as_ref() == need.limits.first())?.available_bytes.value()
}

/// Each of `needs` that is a directory, with the room in its pool.
pub(super) fn pools(needs: &[Need], evidence: &Evidence) -> Vec<(usize, u64)> {
    let directories = needs.iter().enumerate().filter(|(_, need)| need.directory.is_some());
    directories.filter_map(|(index, need)| Some((index, pool_available(need, evidence)?))).collect()
}

/// Records what the directories of our `needs` hold now. Returns whether any has more than `most_entries`.
pub(super) fn take_baselines(needs: &[usize], most_entries: u64) -> bool {
    if let Some(own) = &mut seat::lock().own {
        own.unmeasured.retain(|(need, _)| needs.contains(need));
    }
    record_baselines(most_entries, Instant::now() + EARLY_TIME) > 0
}

/// Records the baselines that admission had no time for. What the job wrote meanwhile is never credited.
pub(super) fn take_late_baselines(started: Instant) {
    record_baselines(u64::MAX, started + LATE_BASELINE_TIME);
}

/// Returns how many are still missing.
fn record_baselines(most_entries: u64, deadline: Instant) -> usize {
    let taken = seat::lock().own.as_mut().map(|own| (own.entry.clone(), std::mem::take(&mut own.unmeasured)));
    let Some((entry, pending)) = taken else { return 0 };
    let subjects = pending.iter().filter_map(|&(need, _)| entry.record.needs[need].directory.clone());
    let taken_at_ms = clock::now_ms();
    let usages = weigh(
        subjects.map(|directory| Subject::Directory(directory, taken_at_ms)).collect(),
        most_entries,
        false,
        deadline,
    );
    let mut seat = seat::lock();
    let Some(own) = seat.own.as_mut().filter(|own| own.entry.id == entry.id) else { return 0 };
    for ((need, pool_available), usage) in pending.into_iter().zip(usages) {
        match usage {
            // Without its baseline a job is only charged in full.
            Some(Weight { usage, may_share_blocks, .. }) => {
                let baseline =
                    Baseline { need, usage, taken_at_ms, pool_available: may_share_blocks.then_some(pool_available) };
                let _ = seat::append(&own.published.file, &[Note::Baseline(baseline)]);
            }
            None => own.unmeasured.push((need, pool_available)),
        }
    }
    own.unmeasured.len()
}

/// The use of each subject that could be measured. A part of a directory is enough for a credit, never for a baseline.
fn weigh(subjects: Vec<Subject>, most_entries: u64, part_will_do: bool, deadline: Instant) -> Vec<Option<Weight>> {
    let mut usages = vec![None; subjects.len()];
    let task = Weigh { subjects, most_entries, part_will_do, time_ms: millis(clock::until(deadline)) / 10 * 9 };
    if let Some(Ok(mut helper)) = (!usages.is_empty()).then(|| Helper::start(&task)) {
        usages.fill_with(|| helper.next(deadline).ok().flatten().flatten());
    }
    usages
}

#[derive(Serialize, Deserialize)]
enum Subject {
    /// With the time from which its files count as recent.
    Directory(Directory, u64),
    /// Of this process and its descendants.
    Memory(u32),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Weight {
    usage: Quantity,
    recent: Quantity,
    may_share_blocks: bool,
}

/// Gives the use of each subject in turn.
#[derive(Serialize, Deserialize)]
pub(super) struct Weigh {
    subjects: Vec<Subject>,
    most_entries: u64,
    part_will_do: bool,
    time_ms: u64,
}

impl Task for Weigh {
    const NAME: &'static str = "ledger-weigh";
    type Output = Option<Weight>;

    fn run(&self, emit: &mut dyn FnMut(Self::Output)) {
        let deadline = Instant::now() + Duration::from_millis(self.time_ms);
        let usage = |directory: &Directory, since_ms: u64| {
            let path = Path::new(&directory.path);
            // The path may lead elsewhere now, or from this container.
            sys::ledger::directory_id(path).ok().filter(|&id| Some(id) == directory.lineage.ids().next())?;
            let period_ms = since_ms..=clock::now_ms() + self.time_ms;
            let usage = super::usage::usage(path, deadline, self.most_entries, period_ms);
            (usage.complete || self.part_will_do).then(|| Weight {
                usage: usage.all,
                recent: usage.recent,
                may_share_blocks: sys::ledger::may_share_blocks(path),
            })
        };
        for subject in &self.subjects {
            emit(match subject {
                Subject::Directory(directory, since_ms) => usage(directory, *since_ms),
                Subject::Memory(pid) => {
                    let usage = Quantity { bytes: sys::job::private_memory(*pid), inodes: 0 };
                    Some(Weight { usage, recent: usage, may_share_blocks: false })
                }
            });
        }
    }
}
