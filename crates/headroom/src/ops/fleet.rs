//! Visits many workers, a bounded number at a time.

use std::sync::{Mutex, PoisonError, mpsc};
use std::thread;

use super::check::Checker;
use crate::sys;

/// For stdio, state files and whatever the caller inherited.
const SPARE_DESCRIPTORS: usize = 32;
/// Three pipes and the one that reports a failed `exec`, with both ends open while a child starts.
const DESCRIPTORS_TO_START: usize = 8;
const DESCRIPTORS_TO_KEEP: usize = 3;

/// What becomes of a worker's connection after its turn.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sessions {
    Close,
    /// For the next sweep, as many as the descriptor limit allows.
    Keep,
}

impl AsMut<Checker> for Checker {
    fn as_mut(&mut self) -> &mut Self {
        self
    }
}

/// Does `work` on each worker, at most `parallel` at once, so a worker's deadline starts with its turn. `each`
/// gets the worker's index and outcome as it arrives, on the caller's thread. With one worker, or no threads to
/// be had, the work is done there too.
pub fn sweep<W: AsMut<Checker> + Send, T: Send>(
    workers: &mut [W],
    parallel: usize,
    sessions: Sessions,
    work: impl Fn(&mut W) -> T + Sync,
    each: &mut dyn FnMut(usize, T),
) {
    let limit = (workers.len() > 1).then(sys::descriptors::limit).flatten();
    let (lanes, kept) = share_descriptors(limit, parallel.min(workers.len()));
    let turns = Mutex::new(workers.iter_mut().enumerate());
    let take_turn = || {
        let (index, worker) = turns.lock().unwrap_or_else(PoisonError::into_inner).next()?;
        let outcome = work(worker);
        if sessions == Sessions::Close || index >= kept {
            worker.as_mut().connection.close();
        }
        Some((index, outcome))
    };
    if lanes > 1 {
        thread::scope(|scope| {
            let (sender, arrivals) = mpsc::sync_channel(lanes);
            for sender in std::iter::repeat_n(sender, lanes) {
                let lane = move || std::iter::from_fn(take_turn).try_for_each(|arrival| sender.send(arrival));
                if thread::Builder::new().spawn_scoped(scope, lane).is_err() {
                    break;
                }
            }
            arrivals.iter().for_each(|(index, outcome)| each(index, outcome));
        });
    }
    std::iter::from_fn(take_turn).for_each(|(index, outcome)| each(index, outcome));
}

/// How many workers may have their turn at once, and how many sessions may then stay open.
fn share_descriptors(limit: Option<u64>, parallel: usize) -> (usize, usize) {
    let usable = limit.and_then(|limit| usize::try_from(limit).ok()).unwrap_or(usize::MAX).saturating_sub(SPARE_DESCRIPTORS);
    let lanes = parallel.min(usable / DESCRIPTORS_TO_START).max(1);
    (lanes, usable.saturating_sub(lanes * DESCRIPTORS_TO_START) / DESCRIPTORS_TO_KEEP)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn turns_come_before_kept_sessions() {
        assert_eq!(share_descriptors(Some(1024), 64), (64, 160));
        assert_eq!(share_descriptors(Some(1024), 1000), (124, 0));
        assert_eq!(share_descriptors(Some(16), 64), (1, 0));
        assert_eq!(share_descriptors(None, 64).0, 64);
    }
}
