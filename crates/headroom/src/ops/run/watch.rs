//! Checks the worker while a job runs. Whatever a poll finds, the job is left alone.

use std::collections::VecDeque;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use worker_headroom_core::config::Worker;
use worker_headroom_core::leases::{Ending, LeaseId, Reply, Request, Sightings};
use worker_headroom_core::{Cause, Health, Identity};

use super::{Admission, Narrator, Plan};
use crate::ops::check::{Checked, Checker};
use crate::ops::lease::ask;
use crate::sys::job::{Event, Job};
use crate::transport::Connection;
use crate::{Refusal, clock};

/// A job that ends sooner than this never pays for a baseline of a large directory.
const BASELINE_DELAY: Duration = Duration::from_millis(100);
const MOST_POLLS_KEPT: usize = 1000;

/// What the polls of one run found.
#[derive(Clone)]
pub struct Polls {
    /// The most recent.
    pub kept: VecDeque<Result<Checked, Refusal>>,
    pub count: u64,
    pub sightings: Sightings,
    /// `None` after a poll that failed.
    conclusion: Option<(Option<Cause>, Health)>,
}

fn conclusion(checked: &Checked) -> (Option<Cause>, Health) {
    (checked.verdict.cause, checked.verdict.health())
}

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// What a poll needs, on whichever thread it runs.
#[derive(Clone)]
struct Poller {
    checker: Arc<Mutex<Checker>>,
    narrator: Arc<dyn Narrator>,
    job: Identity,
    /// The flag is set when the job is over, after which a poll is of no interest.
    polls: Arc<Mutex<(Polls, bool)>>,
}

impl Poller {
    fn poll(&self) {
        let mut checker = lock(&self.checker);
        let poll = checker.check(Some(self.job), 0);
        let (polls, is_over) = &mut *lock(&self.polls);
        if *is_over {
            return;
        }
        let before = std::mem::replace(&mut polls.conclusion, poll.as_ref().ok().map(conclusion));
        self.narrator.polled(&checker.worker, &poll, polls.conclusion != before);
        poll.iter().for_each(|checked| polls.sightings.see(&checked.verdict.budgets));
        if polls.kept.len() == MOST_POLLS_KEPT {
            polls.kept.pop_front();
        }
        polls.kept.push_back(poll);
        polls.count += 1;
    }

    fn take_baseline(&self) {
        let Checker { worker, connection } = &mut *lock(&self.checker);
        // Without it the job is only charged in full.
        let _ = ask(connection, worker, Request::Baseline);
    }
}

pub(super) struct Watch {
    poller: Poller,
    interval: Duration,
    lacks_baseline: bool,
    in_flight: Option<JoinHandle<()>>,
}

impl Watch {
    pub fn new(checker: &Arc<Mutex<Checker>>, narrator: Arc<dyn Narrator>, admission: &Admission, plan: &Plan) -> Self {
        let polls = Polls {
            kept: VecDeque::new(),
            count: 0,
            sightings: Sightings::new(&admission.checked.verdict.budgets),
            conclusion: Some(conclusion(&admission.checked)),
        };
        let polls = Arc::new(Mutex::new((polls, false)));
        Self {
            poller: Poller { checker: checker.clone(), narrator, job: plan.terms.job, polls },
            interval: plan.poll_interval,
            lacks_baseline: admission.outset.lacks_baseline,
            in_flight: None,
        }
    }

    /// Waits for the job. Returns how it ended, and whether we were asked to stop.
    ///
    /// With `remote`, the process is only a carrier, and signals go to that reservation's job.
    pub fn until_end(&mut self, mut job: Job, remote: Option<(&Worker, LeaseId)>) -> io::Result<(Ending, bool)> {
        let mut due = Instant::now() + if self.lacks_baseline { BASELINE_DELAY } else { self.interval };
        let mut cancelled = false;
        loop {
            match job.wait(clock::until(due))? {
                Event::Ended(ending) => return Ok((ending, cancelled)),
                Event::Signal(signal) => {
                    cancelled |= signal.cancels();
                    // On a connection of its own, because a poll may be using the other.
                    let send = |(worker, id)| ask(&mut Connection::new(worker), worker, Request::Signal(id, signal));
                    if remote.is_some_and(|remote| !matches!(send(remote), Ok(Reply::Done(1)))) && signal.cancels() {
                        job.kill();
                    }
                }
                Event::TimedOut => {
                    let is_baseline = std::mem::take(&mut self.lacks_baseline);
                    self.beside_job(if is_baseline { Poller::take_baseline } else { Poller::poll });
                    due = Instant::now() + self.interval;
                }
            }
        }
    }

    /// Works on a thread, so that signals and the job's end are seen at once. Skips a turn if the last is not over.
    fn beside_job(&mut self, work: fn(&Poller)) {
        if self.in_flight.as_ref().is_none_or(JoinHandle::is_finished) {
            let poller = self.poller.clone();
            self.in_flight = thread::Builder::new().spawn(move || work(&poller)).ok();
            if self.in_flight.is_none() {
                work(&self.poller);
            }
        }
    }

    /// What the polls found. One that is still running is abandoned.
    pub fn stop(self) -> Polls {
        let (polls, is_over) = &mut *lock(&self.poller.polls);
        *is_over = true;
        Polls { kept: std::mem::take(&mut polls.kept), ..polls.clone() }
    }
}
