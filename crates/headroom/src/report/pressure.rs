//! Pressure findings for a person.

use worker_headroom_core::pressure::Finding;

/// The lines that `check` prints beneath its limits, without indent or newline.
pub fn lines(_findings: &[Finding]) -> Vec<String> {
    Vec::new()
}

/// What to do about a finding that is not healthy.
pub fn next_action(_finding: &Finding) -> &'static str {
    "Check the worker's load."
}
