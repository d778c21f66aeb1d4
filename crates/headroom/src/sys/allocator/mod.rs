//! The program's allocator. musl's own maps and unmaps pages so often that it costs a check a fifth of its time.

#[cfg(not(target_env = "musl"))]
pub use std::alloc::System as Allocator;

#[cfg(target_env = "musl")]
pub use dlmalloc::GlobalDlmalloc as Allocator;

/// Keeps the allocator usable in a helper that is forked while other threads run. Call it before there are any.
pub fn prepare_for_fork() {
    #[cfg(target_env = "musl")]
    // SAFETY: it only registers handlers that hold the allocator's lock across `fork`.
    unsafe {
        dlmalloc::enable_alloc_after_fork();
    }
}
