//! Carries an operation to a worker's receiver, and its answer back.

use std::time::{Duration, Instant};

use worker_headroom_core::Status;
use worker_headroom_core::config::{Route, Worker};
use worker_headroom_core::wire::exchange::{Operation, Part};

/// Something that happens during an exchange.
#[allow(clippy::large_enum_variant, reason = "one is alive at a time")]
pub enum Event {
    /// The exchange starts afresh, and so does its budget. Earlier parts are void.
    Started,
    Part(Part),
}

/// Why an exchange ended early.
#[derive(Clone, Debug)]
pub struct Failure {
    pub status: Status,
    /// What happened, in our own words.
    pub cause: String,
    pub next_step: String,
    /// What the transport program wrote to stderr. Only `--verbose` shows it.
    pub said: Vec<u8>,
}

/// The way to one worker.
pub struct Connection {
    route: Route,
}

impl Connection {
    pub fn new(worker: &Worker) -> Self {
        Self { route: worker.route.clone() }
    }

    pub fn ask(&mut self, operation: &Operation, _budget: Duration, on: &mut dyn FnMut(Event)) -> Result<(), Failure> {
        if self.route != Route::Local {
            let (cause, next_step) = ("this route is not supported".into(), "Use a local worker.".into());
            return Err(Failure { status: Status::Unsupported, cause, next_step, said: Vec::new() });
        }
        crate::receiver::serve(operation, Instant::now(), &mut |part| on(Event::Part(part)));
        Ok(())
    }
}
