//! Measuring as another user.
//!
//! Each system gives:
//!
//! - `resolve(name, deadline)`: the account of a name or `UID:GID`, if this process may take it on.
//! - `switch_to(&Account)`: takes it on for good. Call it only in a helper.

use std::fmt;

use worker_headroom_core::Status;
use worker_headroom_core::evidence::Fault;
use worker_headroom_core::storage::Failed;

#[cfg(unix)]
mod unix;
#[cfg(unix)]
pub use unix::{resolve, switch_to};

#[cfg(windows)]
mod unsupported;
#[cfg(windows)]
pub use unsupported::{resolve, switch_to};

/// Why nothing can be measured for a user.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AccountError {
    Unknown,
    /// The directory service did not answer.
    TimedOut,
    LookupFailed,
    NotPermitted,
    Unsupported,
}

impl fmt::Display for AccountError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Unknown => "must be a user of this machine, or UID:GID",
            Self::TimedOut => "could not be looked up in time; give UID:GID or a longer --timeout",
            Self::LookupFailed => "could not be looked up with id(1); give UID:GID",
            Self::NotPermitted => "needs root, which alone may become another user",
            Self::Unsupported => "is not supported on this system",
        })
    }
}

impl From<AccountError> for Failed {
    fn from(error: AccountError) -> Self {
        match error {
            AccountError::Unknown => Self::because(Status::Denied, Fault::UnknownUser),
            AccountError::TimedOut => Self::because(Status::TimedOut, Fault::CannotSwitchUser),
            AccountError::LookupFailed => Self::because(Status::Unavailable, Fault::CannotSwitchUser),
            AccountError::NotPermitted => Self::because(Status::Denied, Fault::CannotSwitchUser),
            AccountError::Unsupported => Self::because(Status::Unsupported, Fault::CannotSwitchUser),
        }
    }
}
