//! The pure half of `headroom`: formats, identities and decisions.
//!
//! Nothing here reads a file, a clock or the environment. Evidence and time are arguments.
//!
//! Programs should use `worker-headroom`. What that crate does not hand out from this one may change in any release.

#![forbid(unsafe_code)]

pub mod alerts;
pub mod capacity;
pub mod cleanup;
pub mod config;
pub mod evidence;
pub mod framing;
pub mod json;
pub mod leases;
pub mod native;
pub mod pressure;
pub mod slurm;
pub mod spelling;
pub mod storage;
pub mod units;
pub mod verdict;
pub mod wire;

mod alias;
mod file_id;
mod health;
mod identity;
mod invalid;
mod limit;
mod metric;
mod os;
mod quantity;
mod text_types;

pub use alias::Alias;
pub use file_id::FileId;
pub use health::{Cause, Decision, Health, Resource};
pub use identity::{ContentIdentity, Identity, Nonce};
pub use invalid::Invalid;
pub(crate) use invalid::{ensure, ensure_ascending, ensure_range};
pub use limit::{Limit, LimitKind, Size};
pub use metric::{LARGEST, Metric, Status};
pub use os::OsFamily;
pub use quantity::Quantity;
pub(crate) use text_types::{json_schema, schema_tag, serde_as_text, word_enum};
