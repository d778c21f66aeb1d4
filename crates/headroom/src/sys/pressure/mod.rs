//! Raw CPU and memory counters. `core::pressure` derives every rate from them.
//!
//! Each platform provides:
//!
//! - `Source::open() -> Source` and `Source::read(&self) -> Counters`. A source lives for one
//!   sampling window and is read a few times a second. It never sleeps.
//! - `memory_pools() -> Vec<MemoryPool>`: the pools of `Source::read` alone, as cheaply as possible.
//! - `oom_kills() -> Option<OomKills>`.
//! - `NVIDIA_SMI`: the program's file name, and `NVIDIA_DIRECTORIES`: where drivers put it besides `PATH`.
//! - `has_nvidia_device() -> bool`: whether a GPU is known to be there, whatever `nvidia-smi` says.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "linux")]
pub use linux::*;

#[cfg(target_os = "freebsd")]
mod freebsd;
#[cfg(target_os = "freebsd")]
pub use freebsd::*;

#[cfg(target_os = "macos")]
mod macos;
#[cfg(target_os = "macos")]
pub use macos::*;

#[cfg(windows)]
mod windows;
#[cfg(windows)]
pub use windows::*;
