//! Cleanup records and decisions.

use serde::{Deserialize, Serialize};

use crate::Status;

/// A scan for a receiver.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {}

/// A part of its answer.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reply {}

/// The outcome of a scan. It serialises as the result's `cleanup_investigation`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Investigation {
    status: String,
}

impl Investigation {
    /// Storage is not short.
    pub fn not_required() -> Self {
        Self { status: "not-required".into() }
    }

    /// Storage is short, and there is no cleanup policy.
    pub fn not_configured() -> Self {
        Self { status: "not-configured".into() }
    }

    /// The exchange failed with `status` before the scan's answer arrived.
    pub fn failed(status: Status) -> Self {
        Self { status: status.to_string() }
    }
}
