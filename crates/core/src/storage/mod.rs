//! From what the kernel says about directories to the limits on writing there.

pub mod account;
pub mod mount_text;
pub mod qgroup;
pub mod quota;

mod pools;
mod survey;

pub use pools::readings;
pub use survey::{Failed, Space, Survey};
