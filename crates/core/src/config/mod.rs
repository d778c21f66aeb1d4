//! The one validated configuration, and the front ends that produce it.

mod cleanup;
mod need;
mod pressure;
mod route;
mod worker;

pub use cleanup::{CleanupPolicy, CleanupRoot};
pub use need::{Amount, Need};
pub use pressure::PressurePolicy;
pub use route::{EnvironmentMapping, Exec, HealthCommand, Receiver, Route, Ssh};
pub use worker::{HookPolicy, MOST_ROLES, Place, Role, Worker};
