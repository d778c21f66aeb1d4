//! Measuring as another user.
//!
//! Each system gives:
//!
//! - `resolve(name, deadline)`: the account of a name or `UID:GID`, if this process may take it on.
//! - `switch_to(&Account)`: takes it on for good. Call it only in a helper.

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

impl From<AccountError> for Failed {
    fn from(error: AccountError) -> Self {
        match error {
            AccountError::Unknown => Self::because(Status::Denied, Fault::UnknownUser),
            AccountError::TimedOut => Status::TimedOut.into(),
            AccountError::LookupFailed => Self::because(Status::Unavailable, Fault::NoProcess),
            AccountError::NotPermitted => Self::because(Status::Denied, Fault::CannotSwitchUser),
            AccountError::Unsupported => Self::because(Status::Unsupported, Fault::CannotSwitchUser),
        }
    }
}
