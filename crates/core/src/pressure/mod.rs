//! Pressure: kernel counters become samples, and a window of samples becomes findings.

pub mod cgroup;
pub mod gpu;
pub mod procfs;
pub mod series;

mod classifier;
mod counters;
mod memory;
mod wire;

pub use classifier::{Finding, classify};
pub use counters::{
    Count, Counters, CpuQuota, CpuTime, MemoryActivity, MemoryPool, MemoryScope, MemorySpace, OomKills, RunQueue,
};
pub use memory::memory_limits;
pub use wire::{Gpu, REQUEST_LIMIT, REQUEST_VARIABLE, Request, Response, Sample, Sampling, failed_samples};

#[cfg(test)]
mod tests;
