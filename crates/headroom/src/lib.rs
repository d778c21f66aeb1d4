//! Tells whether a job will fit on a worker.

#![allow(dead_code, unused_imports)]

mod cli;
mod clock;
mod configuration;
mod ops;
mod process;
mod receiver;
mod refusal;
mod report;
#[allow(unsafe_code)]
mod sys;
mod transport;

#[doc(hidden)]
pub use cli::{command, main};
pub use refusal::Refusal;
