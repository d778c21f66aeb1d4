//! What a controller and a receiver say to each other.

pub mod exchange;
pub mod storage;

/// The most that a receiver may write to stdout in reply to one of litai's requests.
pub const RESPONSE_LIMIT: usize = 64 << 10;
/// The most that a receiver may write to stderr.
pub const STDERR_LIMIT: usize = 4 << 10;
