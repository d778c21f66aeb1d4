//! litai's pressure request, response and samples.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::config::PressurePolicy;
use crate::wire::RESPONSE_LIMIT;
use crate::{Identity, Invalid, Metric, Nonce, OsFamily, Status, ensure, ensure_ascending, ensure_range, json};

/// The largest request, in bytes.
pub const REQUEST_LIMIT: usize = 4096;
/// The variable that may carry a request in place of stdin.
pub const REQUEST_VARIABLE: &str = "LITAI_WORKER_PRESSURE_REQUEST";

crate::schema_tag!(
    /// Marks a [`Request`].
    pub RequestSchema = "literate-ai/worker-pressure-request@1"
);
crate::schema_tag!(
    /// Marks a [`Response`].
    pub ResponseSchema = "literate-ai/worker-pressure-response@1"
);

/// How many samples to take, and in how long.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sampling {
    pub samples: u32,
    pub window: Duration,
}

impl Sampling {
    /// Figures outside a policy's ranges are clamped to them.
    pub fn new(samples: u32, interval_ms: u64) -> Self {
        let samples = samples.clamp(2, 32);
        Self { samples, window: Duration::from_millis(interval_ms.min(5000)) * (samples - 1) }
    }
}

impl From<&PressurePolicy> for Sampling {
    fn from(policy: &PressurePolicy) -> Self {
        Self::new(policy.sustained_samples, policy.sample_interval_ms)
    }
}

/// Asks a receiver for a window of samples.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Request {
    pub schema: RequestSchema,
    pub os_family: OsFamily,
    pub sustained_samples: u32,
    pub sample_interval_ms: u64,
    pub nonce: Nonce,
}

impl Request {
    /// The request for the window of `policy`.
    pub fn new(policy: &PressurePolicy, os_family: OsFamily, nonce: Nonce) -> Self {
        let PressurePolicy { sustained_samples, sample_interval_ms, .. } = *policy;
        Self { schema: RequestSchema, os_family, sustained_samples, sample_interval_ms, nonce }
    }

    /// Reads and validates a request addressed to a receiver that runs on `os`.
    pub fn decode(bytes: &[u8], os: OsFamily) -> Result<Self, Invalid> {
        let request: Self = json::decode(bytes, REQUEST_LIMIT)?;
        ensure(request.os_family == os, "os_family", "must be the receiver's own")?;
        ensure_range(request.sustained_samples, 2..=32, "sustained_samples")?;
        ensure_range(request.sample_interval_ms, 0..=5000, "sample_interval_ms")?;
        Ok(request)
    }

    /// What the request asks for.
    pub fn sampling(&self) -> Sampling {
        Sampling::new(self.sustained_samples, self.sample_interval_ms)
    }

    /// How long a controller waits for the response.
    pub fn budget(&self) -> Duration {
        self.sampling().window.saturating_add(Duration::from_secs(5)).min(Duration::from_secs(60))
    }
}

/// A receiver's answer to one [`Request`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Response {
    pub schema: ResponseSchema,
    /// The digest of the request's exact bytes.
    pub request_identity: Identity,
    pub os_family: OsFamily,
    pub samples: Vec<Sample>,
}

impl Response {
    /// The answer to `request`, whose bytes had the digest `received`.
    pub fn new(request: &Request, received: Identity, samples: Vec<Sample>) -> Self {
        Self { schema: ResponseSchema, request_identity: received, os_family: request.os_family, samples }
    }

    /// Reads a response, and checks that it answers `request`, whose bytes had the digest `sent`.
    pub fn decode(bytes: &[u8], request: &Request, sent: Identity) -> Result<Self, Invalid> {
        let response: Self = json::decode(bytes, RESPONSE_LIMIT)?;
        ensure(response.request_identity == sent, "request_identity", "must be the digest of this request")?;
        ensure(response.os_family == request.os_family, "os_family", "must be the worker's")?;
        validate_window(&response.samples, request.sustained_samples)?;
        Ok(response)
    }
}

/// Checks that these are `count` samples, each later than the one before.
pub(super) fn validate_window(samples: &[Sample], count: u32) -> Result<(), Invalid> {
    ensure(samples.len() == count as usize, "samples", "must be as many as were requested")?;
    ensure_ascending(samples.iter().map(|sample| sample.observed_at_ms), "samples.observed_at_ms")
}

/// One reading of CPU, memory, paging and GPUs. litai lets a receiver add keys of its own.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sample {
    /// By the worker's clock, so it only orders the samples.
    pub observed_at_ms: u64,
    pub cpu_utilization_basis_points: Metric,
    pub available_memory_bytes: Metric,
    pub paging_bytes_per_second: Metric,
    /// Any counter that changes as work advances.
    pub progress: Metric,
    pub queue_depth: Metric,
    /// Empty on a machine with no GPU.
    pub gpus: Vec<Gpu>,
}

/// One GPU in one sample.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gpu {
    /// `gpu-` and its index.
    pub device: String,
    pub utilization_basis_points: Metric,
    pub free_memory_bytes: Metric,
    pub allocation_failed: bool,
}

impl Gpu {
    /// Stands for GPUs that could not be listed, since an empty list says that there are none.
    pub fn unobserved(status: Status) -> Self {
        let missing = Metric::missing(status);
        Self {
            device: "gpu-0".to_owned(),
            utilization_basis_points: missing,
            free_memory_bytes: missing,
            allocation_failed: false,
        }
    }
}

/// The samples of a window that could not be measured.
pub fn failed_samples(sampling: impl Into<Sampling>, status: Status) -> Vec<Sample> {
    let missing = Metric::missing(status);
    let sample = |position: u32| Sample {
        observed_at_ms: position.into(),
        cpu_utilization_basis_points: missing,
        available_memory_bytes: missing,
        paging_bytes_per_second: missing,
        progress: missing,
        queue_depth: missing,
        gpus: vec![Gpu::unobserved(status)],
    };
    (1..=sampling.into().samples).map(sample).collect()
}
