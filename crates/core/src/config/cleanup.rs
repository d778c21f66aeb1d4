//! The cleanup policy.

use serde::{Deserialize, Serialize};

use crate::Alias;

/// Where finished work may be removed, and how far a scan may go.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CleanupPolicy {
    /// Sorted by alias. Never empty.
    pub roots: Vec<CleanupRoot>,
    /// Shared by all roots, as is `maximum_entries`.
    pub deadline_ms: u64,
    pub maximum_entries: u64,
    pub maximum_depth: u64,
    pub minimum_candidate_bytes: u64,
}

impl CleanupPolicy {
    /// A shallower, shorter scan, which adds less to the load.
    #[must_use]
    pub fn for_overloaded_worker(self) -> Self {
        Self { deadline_ms: (self.deadline_ms / 2).max(1), maximum_depth: self.maximum_depth.min(1), ..self }
    }
}

/// A directory whose direct children are task-owned targets.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CleanupRoot {
    pub alias: Alias,
    /// As written. Only the worker can tell whether it really lies in a role's directory.
    pub path: String,
    /// What it costs to get a removed target back.
    pub recovery: String,
    /// Sorted base names, disjoint from `completed_markers`.
    pub active_markers: Vec<String>,
    pub completed_markers: Vec<String>,
    /// A tool's argv with one whole `{target}` argument; `None` for the built-in remover.
    pub command: Option<Vec<String>>,
}
