//! Child processes that can be killed as a tree and are never waited for without a bound.
//!
//! Each system gives:
//!
//! - `spawn(Command) -> Child`, with three pipes, no terminal, and a process tree of its own;
//! - `spawn_helper(name, input, body) -> Child`: `body` in a child that holds none of our descriptors, or, where
//!   `fork` will not do, this program again with [`HELPER_FLAG`] and `name`, reading `input()` on stdin;
//! - `Child::{send, is_sending, close_input, next_event, exit_status}`, and a tree kill on drop;
//! - `kill_children`, `reap` and `exit_now`.

#[cfg(unix)]
mod children;
#[cfg(unix)]
mod unix;
#[cfg(unix)]
pub use {
    children::{kill_children, reap},
    unix::*,
};

#[cfg(any(target_os = "linux", target_os = "freebsd"))]
mod fork;
#[cfg(any(target_os = "linux", target_os = "freebsd"))]
pub use fork::spawn_helper;

#[cfg(target_os = "linux")]
mod nearby;

#[cfg(any(target_os = "macos", windows))]
mod again;
#[cfg(any(target_os = "macos", windows))]
pub use again::spawn_helper;

#[cfg(target_os = "macos")]
mod macos;
#[cfg(target_os = "macos")]
use macos::spawn_bare;

#[cfg(windows)]
mod windows;
#[cfg(windows)]
pub use windows::*;

/// The first argument of a helper that was started by running this program again.
pub const HELPER_FLAG: &str = "--helper";

/// Something that a child did.
#[derive(Debug, PartialEq, Eq)]
pub enum Event {
    Stdout(Vec<u8>),
    Stderr(Vec<u8>),
    /// Nothing more will come on stdout. It happens once.
    StdoutClosed,
    /// It closed its stdin with input still to be written.
    InputRefused,
    /// Nothing happened in the time given.
    Quiet,
}

/// How a child ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Code(i32),
    /// By a signal, or in a way that could not be learned.
    Killed,
}
