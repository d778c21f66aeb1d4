//! The capacity classifier: a pure function of policy, evidence and time.

mod assessment;
mod budget;
mod classifier;
mod policy;

pub use assessment::{Assessment, Finding, Observation, ObservationSchema};
pub use budget::{Budget, budgets, disk_is_short};
pub use classifier::{Judged, Question, assess};
pub use policy::{CapacityPolicy, RoleKind, RolePolicy, Share};
