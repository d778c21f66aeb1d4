//! Pressure samples and their classifier.

use serde::{Deserialize, Serialize};

use crate::config::PressurePolicy;
use crate::{Health, Resource, Status};

/// One reading of CPU, memory, paging and GPUs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sample {}

/// One judged resource.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    pub resource: Resource,
    pub health: Health,
    pub reason: String,
    pub required: bool,
    pub measured: Option<u64>,
    pub threshold: Option<u64>,
}

/// The samples of a failed exchange.
pub fn failed_samples(_policy: &PressurePolicy, _status: Status) -> Vec<Sample> {
    Vec::new()
}

/// Judges a window of samples, however many arrived.
pub fn classify(_policy: &PressurePolicy, _samples: &[Sample]) -> Vec<Finding> {
    let reason = Status::Unsupported.probe_reason();
    vec![Finding {
        resource: Resource::Cpu,
        health: Health::Unknown,
        reason,
        required: true,
        measured: None,
        threshold: None,
    }]
}
