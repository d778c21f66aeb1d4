//! This machine's conventions.
//!
//! Each system gives `OS`, `user_cache_directory`, `user_config_directory`,
//! `system_config_directory` and `open_regular`.

#[cfg(unix)]
mod unix;
#[cfg(unix)]
pub use unix::*;

#[cfg(windows)]
#[rustfmt::skip]
mod windows;
#[cfg(windows)]
pub use windows::*;
