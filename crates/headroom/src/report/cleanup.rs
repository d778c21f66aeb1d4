//! Cleanup for a person.

use worker_headroom_core::cleanup::Investigation;

/// The lines that `check` prints about its automatic scan, without indent or newline.
pub fn investigation_lines(_investigation: &Investigation) -> Vec<String> {
    Vec::new()
}
